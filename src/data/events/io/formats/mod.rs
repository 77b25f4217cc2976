//! One decoder for each format of event file, and the choice between them.

mod aedat2;
mod aedat4;
mod aedat4_header;
mod aerdat;
mod blosc;
mod conversion;
mod dat;
mod evt;
mod flatbuffer;
mod hdf5;
mod hdf5_array;
mod hdf5_chunks;
mod lines;
mod npy;
mod npz;
mod raw_header;
mod read_ahead;
mod signatures;
mod source;
mod table;
mod text;
mod words;

use std::path::Path;

pub(super) use conversion::Number;
pub(super) use source::Source;

use super::packet::Packet;
use super::{EventFormat, ReadOptions};
use crate::data::events::Sensor;
use crate::data::files::Problem;

/// Turns the bytes of one format into events.
pub(super) trait Decoder {
    /// Adds a bounded number of events to the packet, perhaps none, and says whether more may follow. It never waits
    /// for input once it has added one.
    fn decode(&mut self, packet: &mut Packet) -> Result<bool, Problem>;
}

/// The file or stream that is being read.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub(super) path: &'a Path,
    /// Whether `path` is a file that can be opened again and read in any order.
    pub(super) seekable: bool,
}

/// An input whose header has been read.
pub(super) struct OpenedInput {
    pub(super) decoder: Box<dyn Decoder>,
    pub(super) sensor: Sensor,
    /// The number of events, if the header states it.
    pub(super) count: Option<u64>,
    /// What the header says is to be added to the decoder's times.
    pub(super) offset_us: i64,
}

impl OpenedInput {
    fn new(decoder: Box<dyn Decoder>, sensor: Sensor) -> Self {
        Self { decoder, sensor, count: None, offset_us: 0 }
    }
}

pub(super) fn open(
    mut source: Source,
    origin: Origin,
    options: &ReadOptions,
) -> Result<OpenedInput, Problem> {
    if !source.wait_for(1)? {
        return Err("it is empty".into());
    }
    let format = match options.format {
        Some(format) => format,
        None => signatures::recognise(&mut source, origin.path)?,
    };
    match format {
        EventFormat::Hdf5 => hdf5::open(origin, options),
        EventFormat::Aedat4 => aedat4::open(source, options),
        EventFormat::Aedat2 => aedat2::open(source, options),
        EventFormat::Aerdat => aerdat::open(source, options),
        EventFormat::Evt2 | EventFormat::Evt21 | EventFormat::Evt3 => evt::open(source, format, options),
        EventFormat::Dat => dat::open(source, options),
        EventFormat::Npy => npy::open(source, origin, options),
        EventFormat::Npz => npz::open(origin, options),
        EventFormat::Text => text::open(source, origin.path, options),
    }
}
