//! The header of an AEDAT4 file: a version line, then a FlatBuffer with an XML description of the streams.

use roxmltree::{Document, Node, ParsingOptions};

use super::Source;
use super::flatbuffer::RootTable;
use crate::data::events::Sensor;
use crate::data::files::Problem;

const VERSION_LINE: &[u8] = b"#!AER-DAT4.0\r\n";
const MAX_BYTES: usize = 1 << 20;
/// The description of one stream has about 40 nodes.
const MAX_XML_NODES: u32 = 2000;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    None,
    Lz4,
    Zstd,
}

pub(super) struct Stream {
    pub(super) id: u32,
    /// Others hold frames, IMU samples or triggers.
    holds_events: bool,
    pub(super) sensor: Option<Sensor>,
}

pub(super) struct Header {
    pub(super) compression: Compression,
    /// Where the packets end and their index starts. A live or interrupted recording has none.
    pub(super) packets_end: Option<u64>,
    pub(super) streams: Vec<Stream>,
}

impl Header {
    pub(super) fn read(source: &mut Source) -> Result<Self, Problem> {
        if source.take_bytes(VERSION_LINE.len(), "the header")? != VERSION_LINE {
            return Err("it does not start with #!AER-DAT4.0".into());
        }
        let length = read_u32(source, "the header")? as usize;
        if length > MAX_BYTES {
            return Err(format!("its header claims {length} bytes, and the limit is {MAX_BYTES}").into());
        }
        let (compression, packets_end, description) =
            header_fields(source.take_bytes(length, "the header")?).ok_or("its header is damaged")?;
        let compression = match compression {
            0 => Compression::None,
            1 | 2 => Compression::Lz4,
            3 | 4 => Compression::Zstd,
            other => return Err(format!("its header states the unknown compression {other}").into()),
        };
        let limits = ParsingOptions { nodes_limit: MAX_XML_NODES, ..ParsingOptions::default() };
        let description = Document::parse_with_options(description, limits)
            .map_err(|cause| format!("the description of its streams is damaged: {cause}"))?;
        let streams = description.descendants().filter_map(parse_stream).collect();
        Ok(Self { compression, packets_end: packets_end.try_into().ok(), streams })
    }

    /// The stream of events with the number `wanted`, or else the only one.
    pub(super) fn event_stream(&self, wanted: Option<&str>) -> Result<&Stream, String> {
        let event_streams = || self.streams.iter().filter(|stream| stream.holds_events);
        let mut matching =
            event_streams().filter(|stream| wanted.is_none_or(|id| id.parse() == Ok(stream.id)));
        matching.next().filter(|_| matching.next().is_none()).ok_or_else(|| {
            match Vec::from_iter(event_streams().map(|stream| stream.id)) {
                ids if ids.is_empty() => "none of its streams holds events".into(),
                ids => format!("its streams of events are {ids:?}; choose one with the option --stream"),
            }
        })
    }
}

pub(super) fn read_u32(source: &mut Source, what: &str) -> Result<u32, Problem> {
    Ok(u32::from_le_bytes(source.take_bytes(4, what)?.try_into()?))
}

fn header_fields(buffer: &[u8]) -> Option<(i32, i64, &str)> {
    let table = RootTable::new(buffer, b"IOHE")?;
    let compression = i32::from_le_bytes(table.scalar(0, [0; 4])?);
    let packets_end = i64::from_le_bytes(table.scalar(1, (-1i64).to_le_bytes())?);
    Some((compression, packets_end, str::from_utf8(table.vector(2, 1)?).ok()?))
}

/// The stream that a node describes, if it is one of the numbered nodes in `outInfo`.
fn parse_stream(node: Node) -> Option<Stream> {
    node.parent().filter(|parent| parent.attribute("name") == Some("outInfo"))?;
    let id = node.attribute("name")?.parse().ok()?;
    let value = |key| node.descendants().find(|entry| entry.attribute("key") == Some(key))?.text();
    let sensor =
        value("sizeX").zip(value("sizeY")).and_then(|(width, height)| Sensor::from_sides(width, height));
    Some(Stream { id, holds_events: value("typeIdentifier") == Some("EVTS"), sensor })
}
