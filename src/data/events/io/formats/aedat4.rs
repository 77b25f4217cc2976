//! iniVation's AEDAT 4.0: packets of several streams, each a FlatBuffer that is compressed on its own.

use std::io::Read;

use super::aedat4_header::{Compression, Header, read_u32};
use super::flatbuffer::RootTable;
use super::{Decoder, OpenedInput, Packet, Source};
use crate::data::events::ReadOptions;
use crate::data::files::Problem;

/// The limit both before and after decompression. It allows 8 million events; a typical packet spans 10 ms.
const MAX_PACKET_BYTES: usize = 128 << 20;
const EVENT_BYTES: usize = 16;

pub(super) fn open(mut source: Source, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    let header = Header::read(&mut source)?;
    let stream = header.event_stream(options.stream.as_deref())?;
    let sensor = options.resolve_camera(stream.sensor, None)?;
    let stream = stream.id;
    Ok(OpenedInput::new(Box::new(Aedat4Decoder { source, header, stream }), sensor))
}

struct Aedat4Decoder {
    source: Source,
    header: Header,
    stream: u32,
}

impl Decoder for Aedat4Decoder {
    fn decode(&mut self, packet: &mut Packet) -> Result<bool, Problem> {
        let start = self.source.position();
        let more = match self.header.packets_end {
            Some(end) => start != end,
            None => self.source.wait_for(1)?,
        };
        if more {
            self.read_packet(packet)
                .map_err(|problem| format!("in the packet at byte {start}, {problem}"))?;
        }
        Ok(more)
    }
}

impl Aedat4Decoder {
    fn read_packet(&mut self, packet: &mut Packet) -> Result<(), Problem> {
        let stream = read_u32(&mut self.source, "the packets")?;
        let length = read_u32(&mut self.source, "the packets")? as usize;
        if !self.header.streams.iter().any(|known| known.id == stream) {
            return Err(format!("the stream is {stream}, which the header does not have").into());
        }
        if length > MAX_PACKET_BYTES {
            return Err(too_large());
        }
        if self.header.packets_end.is_some_and(|end| self.source.position() + length as u64 > end) {
            return Err("the data runs past the end that the header states".into());
        }
        let stored = self.source.take_bytes(length, "the packets")?;
        if stream != self.stream {
            return Ok(());
        }
        let buffer = decompress(stored, self.header.compression)?;
        for event in event_records(&buffer).ok_or("the events are damaged")?.as_chunks::<EVENT_BYTES>().0 {
            let [t @ .., x_low, x_high, y_low, y_high, polarity, _, _, _] = *event;
            let x = i16::from_le_bytes([x_low, x_high]);
            let y = i16::from_le_bytes([y_low, y_high]);
            packet.push_numbers(i64::from_le_bytes(t), x.into(), y.into(), polarity.into())?;
        }
        Ok(())
    }
}

fn decompress(stored: &[u8], compression: Compression) -> Result<Vec<u8>, Problem> {
    match compression {
        Compression::None => Ok(stored.to_vec()),
        Compression::Lz4 => read_bounded(lz4_flex::frame::FrameDecoder::new(stored)),
        Compression::Zstd => {
            let mut frame = ruzstd::decoding::StreamingDecoder::new(stored).map_err(damaged)?;
            let buffer = read_bounded(&mut frame)?;
            // ruzstd leaves this comparison to its caller.
            let stated = frame.decoder.get_checksum_from_data();
            if stated.is_some() && stated != frame.decoder.get_calculated_checksum() {
                return Err(damaged("its checksum is wrong"));
            }
            Ok(buffer)
        }
    }
}

fn read_bounded(frame: impl Read) -> Result<Vec<u8>, Problem> {
    let mut buffer = Vec::new();
    frame.take(MAX_PACKET_BYTES as u64 + 1).read_to_end(&mut buffer).map_err(damaged)?;
    if buffer.len() > MAX_PACKET_BYTES { Err(too_large()) } else { Ok(buffer) }
}

fn damaged(cause: impl std::fmt::Display) -> Problem {
    format!("the compressed data is damaged: {cause}").into()
}

fn too_large() -> Problem {
    format!("the data is larger than the limit of {} MiB", MAX_PACKET_BYTES >> 20).into()
}

/// The events in a FlatBuffer that has its length in front.
fn event_records(buffer: &[u8]) -> Option<&[u8]> {
    let (length, rest) = buffer.split_first_chunk()?;
    if u32::from_le_bytes(*length) as usize != rest.len() {
        return None;
    }
    RootTable::new(rest, b"EVTS")?.vector(0, EVENT_BYTES)
}
