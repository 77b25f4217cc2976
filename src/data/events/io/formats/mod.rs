//! One decoder for each format of event file, and the choice between them.

mod aedat4;
mod aedat4_header;
mod conversion;
mod evt;
mod flatbuffer;
mod hdf5;
mod hdf5_array;
mod lines;
mod npy;
mod raw_header;
mod source;
mod table;
mod text;

use std::path::Path;

use raw_header::RawHeader;
pub(super) use source::Source;

use super::{EventFormat, ReadOptions};
use crate::data::events::recording::EventValidator;
use crate::data::events::{Event, Sensor};
use crate::data::files::{self, Problem};

const SIGNATURES: [(&[u8], EventFormat); 3] = [
    (b"\x89HDF", EventFormat::Hdf5),
    (b"#!AER-DAT", EventFormat::Aedat4),
    (npy::SIGNATURE, EventFormat::Npy),
];
const ARCHIVES: [(&[u8], &str); 2] =
    [(b"PK\x03\x04", "a ZIP archive, such as NPZ or XLSX"), (b"\x1f\x8b", "gzipped")];

/// Turns the bytes of one format into events.
pub(super) trait Decoder {
    /// Adds a bounded number of events to the packet, perhaps none, and says whether more may follow. It never waits
    /// for input once it has added one.
    fn decode(&mut self, packet: &mut Packet) -> Result<bool, Problem>;
}

/// The events of one call to a decoder, and the validator that each must pass to be added.
pub(super) struct Packet {
    pub(super) events: Vec<Event>,
    pub(super) validator: EventValidator,
}

impl Packet {
    pub(super) fn new(sensor: Sensor) -> Self {
        Self { events: Vec::new(), validator: EventValidator::new(sensor) }
    }

    fn push(&mut self, t: i64, x: i64, y: i64, polarity: i64) -> Result<(), String> {
        self.events.push(self.validator.validate(t, x, y, polarity)?);
        Ok(())
    }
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
        None => recognise(&mut source, origin.path)?,
    };
    match format {
        EventFormat::Hdf5 => hdf5::open(origin, options),
        EventFormat::Aedat4 => aedat4::open(source, options),
        EventFormat::Evt2 | EventFormat::Evt3 => evt::open(source, format, options),
        EventFormat::Npy => npy::open(source, origin, options),
        EventFormat::Text => text::open(source, origin.path, options),
    }
}

/// The format by the first bytes, or else by the extension. Text is the fallback.
fn recognise(source: &mut Source, path: &Path) -> Result<EventFormat, Problem> {
    for (signature, format) in SIGNATURES {
        if source.starts_with(signature)? {
            return Ok(format);
        }
    }
    for (signature, kind) in ARCHIVES {
        if source.starts_with(signature)? {
            return Err(format!("it is {kind}; unpack it, or save the events as HDF5, NPY or text").into());
        }
    }
    if let Some(format) = RawHeader::peek(source)?.format()? {
        return Ok(format);
    }
    match files::extension(path).as_str() {
        "raw" => Err("no header states its encoding; give it with the option --format: evt2 or evt3".into()),
        extension => Ok(extension.parse().unwrap_or(EventFormat::Text)),
    }
}
