//! Telling a file's format by its first bytes.

use std::path::Path;

use super::raw_header::RawHeader;
use super::{Source, aedat2, dat, npy};
use crate::data::events::EventFormat;
use crate::data::files::{self, Problem};

const READABLE: [(&[u8], EventFormat); 5] = [
    (b"\x89HDF", EventFormat::Hdf5),
    (b"#!AER-DAT4", EventFormat::Aedat4),
    (aedat2::SIGNATURE, EventFormat::Aedat2),
    (npy::SIGNATURE, EventFormat::Npy),
    (b"PK\x03\x04", EventFormat::Npz),
];

const PACKED: [(&[u8], &str); 5] = [
    (b"\x1f\x8b", "gzipped"),
    (b"BZh", "packed with bzip2"),
    (b"\xfd7zXZ", "packed with xz"),
    (b"\x28\xb5\x2f\xfd", "packed with Zstandard"),
    (b"7z\xbc\xaf", "a 7-Zip archive"),
];

const UNREADABLE: [(&[u8], &str); 15] = [
    (b"#!AER-DAT1", "AEDAT 1"),
    (b"#!AER-DAT3", "AEDAT 3"),
    (b"#ROSBAG", "a ROS bag"),
    (b"\x89MCAP", "an MCAP file, as ROS 2 records"),
    (b"SQLite format", "an SQLite database, as ROS 2 records"),
    (b"MATLAB", "a MATLAB file"),
    (b"Event Stream", "an Event Stream (.es) file"),
    (b"PAR1", "a Parquet table"),
    (b"\x80\x04\x95", "a Python pickle"),
    (b"\x80\x05\x95", "a Python pickle"),
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"RIFF", "an AVI video"),
    (b"\x1a\x45\xdf\xa3", "a Matroska video"),
    (b"\0\0\0\x20ftyp", "an MP4 video"),
];

/// The format by the first bytes, or else by the extension. Text is the fallback.
pub(super) fn recognise(source: &mut Source, path: &Path) -> Result<EventFormat, Problem> {
    if let Some(format) = find(&READABLE, source)? {
        return Ok(format);
    }
    if let Some(kind) = find(&PACKED, source)? {
        return Err(format!("it is {kind}; unpack it first").into());
    }
    if let Some(kind) = find(&UNREADABLE, source)? {
        return Err(
            format!("it is {kind}, which cannot be read; save the events as HDF5, NPY or text").into()
        );
    }
    let header = RawHeader::peek(source)?;
    if dat::follows(&header, source)? {
        return Ok(EventFormat::Dat);
    }
    if let Some(format) = header.stated_format()?.or(header.default_format()) {
        return Ok(format);
    }
    match files::extension(path).as_str() {
        "raw" => {
            Err("no header states its encoding; give it with the option --format: evt2, evt2.1 or evt3"
                .into())
        }
        // Text is saved under this extension too.
        "dat" => Ok(EventFormat::Text),
        extension => Ok(extension.parse().unwrap_or(EventFormat::Text)),
    }
}

fn find<T: Copy>(table: &[(&[u8], T)], source: &mut Source) -> Result<Option<T>, Problem> {
    for &(signature, meaning) in table {
        if source.starts_with(signature)? {
            return Ok(Some(meaning));
        }
    }
    Ok(None)
}
