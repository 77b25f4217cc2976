//! NumPy's archives: one array each for t, x, y and p, or one array that is like an NPY file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};

use super::npy::{self, number_type};
use super::read_ahead::ReadAhead;
use super::table::{Array, Column, Table, read_scalar};
use super::{Number, OpenedInput, Origin, Source};
use crate::data::events::io::read_options::Stated;
use crate::data::events::{ColumnOrder, ReadOptions, Sensor};
use crate::data::files::Problem;
use crate::npy_header::{self, ElementType};

const MAX_ENTRIES: u64 = 10_000;
/// What the one array of events is called, where there are others.
const USUAL_NAMES: [&str; 3] = ["events", "event_data", "arr_0"];

pub(super) fn open(origin: Origin, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    if !origin.seekable {
        return Err("a ZIP archive, such as NPZ, cannot be read from a stream; give the file's path".into());
    }
    let entries = list(origin.path).map_err(|cause| format!("not a readable ZIP archive: {cause}"))?;
    let names = Vec::from_iter(entries.iter().map(|entry| entry.name.as_str()));
    let find = |name: &str| entries.iter().find(|entry| entry.name == name);
    let scalar = |name: &str| find(name).map(Entry::scalar).transpose();
    let sides = scalar("width")?.zip(scalar("height")?);
    let stated = Stated {
        sensor: sides.and_then(|(width, height)| Sensor::from_sides(&width.to_string(), &height.to_string())),
        offset: scalar("t_offset")?,
        ..Stated::default()
    };

    let single = match (&options.stream, &entries[..]) {
        (_, []) => {
            return Err("it is a ZIP archive without NumPy's arrays, as XLSX is; save a sheet as CSV".into());
        }
        (Some(name), _) => find(name),
        (None, [only]) => Some(only),
        (None, _) => match ColumnOrder::named(&names) {
            Some(order) => return open_columns(order.indices.map(|index| &entries[index]), stated, options),
            None => USUAL_NAMES.into_iter().find_map(find),
        },
    };
    let entry = single.ok_or(format!(
        "it has the arrays {names:?}; expected t, x, y and p, or the name of the events in the option --stream"
    ))?;
    let reopen = |start| {
        let mut reader = entry.open()?;
        io::copy(&mut reader.by_ref().take(start), &mut io::sink())?;
        Ok(Box::new(reader) as Box<dyn Read>)
    };
    npy::open_array(Source::new(ReadAhead::of(entry.open()?)?), Some((entry.len, &reopen)), stated, options)
}

fn open_columns(entries: [&Entry; 4], stated: Stated, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    let mut arrays = Vec::new();
    let mut columns = Vec::new();
    let mut rows = None;
    for entry in entries {
        let mut source = Source::new(ReadAhead::of(entry.open()?)?);
        let header = npy_header::read(&mut source)?;
        let name = entry.name.clone();
        let scalar = match (&header.element, &header.shape[..]) {
            (ElementType::Scalar(scalar), &[len] | &[len, 1]) if len == *rows.get_or_insert(len) => scalar,
            (_, shape) => {
                return Err(
                    format!("`{name}` has shape {shape:?}; expected one number for each event").into()
                );
            }
        };
        columns.push(Column { name, array_index: arrays.len(), offset: 0, number_type: number_type(scalar) });
        arrays.push(Array { source, row_bytes: scalar.bytes });
    }
    Table { arrays, columns, rows: rows.unwrap_or(0) }
        .open(stated, &ReadOptions { columns: None, ..options.clone() })
}

/// An NPY file in the archive.
struct Entry {
    /// Without its extension.
    name: String,
    archive: PathBuf,
    /// Where its stored bytes start and end.
    range: (u64, u64),
    method: CompressionMethod,
    len: u64,
    checksum: u32,
}

fn list(path: &Path) -> Result<Vec<Entry>, Problem> {
    let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(File::open(path)?, &mut buffer)?;
    if archive.entries_hint() > MAX_ENTRIES {
        return Err(format!("it has more than the limit of {MAX_ENTRIES} files").into());
    }
    let mut entries = Vec::new();
    let mut records = archive.entries(&mut buffer);
    while let Some(record) = records.next_entry()? {
        let name = String::from_utf8_lossy(record.file_path().as_ref()).into_owned();
        let Some(name) = name.strip_suffix(".npy") else { continue };
        entries.push(Entry {
            name: name.into(),
            archive: path.into(),
            range: archive.get_entry(record.wayfinder())?.compressed_data_range(),
            method: record.compression_method(),
            len: record.uncompressed_size_hint(),
            checksum: record.crc32(),
        });
    }
    Ok(entries)
}

impl Entry {
    /// Each reader has a file handle of its own, since the columns are read side by side.
    fn open(&self) -> io::Result<Checked> {
        let (start, end) = self.range;
        let mut file = File::open(&self.archive)?;
        file.seek(SeekFrom::Start(start))?;
        let stored = file.take(end - start);
        let reader: Box<dyn Read + Send> = match self.method {
            CompressionMethod::STORE => Box::new(stored),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
            other => {
                return Err(io::Error::other(format!(
                    "`{}` is packed with {other}, which NumPy does not use",
                    self.name
                )));
            }
        };
        Ok(Checked { reader: CrcReader::new(reader), checksum: self.checksum })
    }

    fn scalar(&self) -> Result<Number, Problem> {
        let mut source = Source::new(self.open()?);
        let header = npy_header::read(&mut source)?;
        let value = match &header.element {
            ElementType::Scalar(scalar) if header.shape.iter().all(|&len| len == 1) => {
                read_scalar(number_type(scalar), source.take_bytes(scalar.bytes.min(8), "a number")?)
            }
            _ => None,
        };
        Ok(value.ok_or(format!("`{}` is not one number", self.name))?)
    }
}

/// Fails at its end if the bytes do not have the checksum.
struct Checked {
    reader: CrcReader<Box<dyn Read + Send>>,
    checksum: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.reader.read(buffer)? {
            0 if !buffer.is_empty() && self.reader.crc().sum() != self.checksum => {
                Err(io::Error::other("it is damaged: an array does not match its checksum"))
            }
            count => Ok(count),
        }
    }
}
