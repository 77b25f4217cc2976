//! AEDAT 4.0, with its two FlatBuffers laid out byte by byte.

use std::io::Write;

use oculograd::data::events::Event;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

pub const PLAIN: u32 = 0;
pub const LZ4: u32 = 1;
pub const ZSTD: u32 = 3;
/// The position of the index in a recording that has none.
pub const NO_INDEX: i64 = -1;

/// Events in stream 1, between the packets of an IMU in stream 0, and then an index.
pub fn file(events: &[Event], compression: u32) -> Vec<u8> {
    let pair = |events| [packet(0, b"imu"), event_packet(1, events, compression)].concat();
    let packets: Vec<u8> = events.chunks(25).flat_map(pair).collect();
    let header_for = |index_position| header(compression, index_position, &["IMUS", "EVTS"]);
    let index_position = header_for(0).len() + packets.len();
    [header_for(index_position as i64), packets, b"FTAB".into()].concat()
}

/// The streams are numbered from 0.
pub fn header(compression: u32, index_position: i64, stream_types: &[&str]) -> Vec<u8> {
    let size = r#"<node name="info"><attr key="sizeX">346</attr><attr key="sizeY">260</attr></node>"#;
    let node =
        |(id, kind)| format!(r#"<node name="{id}"><attr key="typeIdentifier">{kind}</attr>{size}</node>"#);
    let nodes: String = stream_types.iter().enumerate().map(node).collect();
    let xml = format!(r#"<dv version="2.0"><node name="outInfo">{nodes}</node></dv>"#);

    let vtable = [10u16, 20, 4, 12, 8, 0].map(u16::to_le_bytes).concat();
    let table =
        [[12, compression, 12].map(u32::to_le_bytes).as_flattened(), &index_position.to_le_bytes()].concat();
    let buffer = [&20u32.to_le_bytes()[..], b"IOHE", &vtable, &table, &sized(xml.as_bytes()), &[0]].concat();
    [&b"#!AER-DAT4.0\r\n"[..], &sized(&buffer)].concat()
}

pub fn event_packet(stream: u32, events: &[Event], compression: u32) -> Vec<u8> {
    let vtable = [6u16, 8, 4, 0].map(u16::to_le_bytes).concat();
    let table_and_count = [8, 4, events.len() as u32].map(u32::to_le_bytes).concat();
    let mut buffer = [&16u32.to_le_bytes()[..], b"EVTS", &vtable, &table_and_count].concat();
    for event in events {
        buffer.extend(event.t.to_le_bytes());
        buffer.extend([event.x, event.y, event.polarity.into(), 0].map(u16::to_le_bytes).concat());
    }
    packet(stream, &compress(&sized(&buffer), compression))
}

pub fn packet(stream: u32, stored: &[u8]) -> Vec<u8> {
    [&stream.to_le_bytes()[..], &sized(stored)].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

fn compress(bytes: &[u8], compression: u32) -> Vec<u8> {
    match compression {
        LZ4 => {
            let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
            encoder.write_all(bytes).unwrap();
            encoder.finish().unwrap()
        }
        ZSTD => compress_to_vec(bytes, CompressionLevel::Fastest),
        _ => bytes.into(),
    }
}
