//! The HDF5 files of 3ET+: one dataset, `events`, of records with the integer fields `t`, `x`, `y` and `p`.

use std::fs;
use std::ops::Range;
use std::path::Path;

use hdf5_pure::{
    CompoundMember, CompoundTypeBuilder, Dataset, Datatype, DatatypeByteOrder, DeflateLevel, File,
    FileBuilder,
};

use super::recording::{Event, Recording, RecordingBuilder, Sensor};
use crate::Result;
use crate::data::files::{self, InFile, Problem};

const DATASET: &str = "events";
const FIELDS: [&str; 4] = ["t", "x", "y", "p"];
/// Records are read this many bytes at a time, so memory follows what a file holds and not what it claims.
const BLOCK_BYTES: u64 = 1 << 24;
/// Deflate cannot pack data tighter than this.
const MAX_COMPRESSION: u64 = 1032;
const WRITTEN_CHUNK_RECORDS: u64 = 4096;

impl Recording {
    /// Reads an HDF5 file in the format of 3ET+, which does not state its sensor: see [`Sensor::THREE_ET`].
    pub fn read_hdf5(path: impl AsRef<Path>, sensor: Sensor) -> Result<Self> {
        read(path.as_ref(), sensor).in_file(path.as_ref())
    }

    /// Writes the events as they are, in the format of 3ET+ but with a signed `t`.
    pub fn write_hdf5(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        files::write(path, encode(self.events()).in_file(path)?)
    }
}

fn read(path: &Path, sensor: Sensor) -> Result<Recording, Problem> {
    let file_bytes = fs::metadata(path)?.len();
    let file = File::open_streaming(path)?;
    let dataset =
        file.dataset(DATASET).map_err(|cause| format!("cannot open the dataset `{DATASET}`: {cause}"))?;
    let Datatype::Compound { size, members } = dataset.datatype()? else {
        return Err(format!("`{DATASET}` does not hold records with the fields t, x, y and p").into());
    };
    let [t, x, y, p] = FIELDS.map(|name| Field::find(&members, name));
    let (t, x, y, p) = (t?, x?, y?, p?);
    let count = record_count(&dataset, size.into(), file_bytes)?;

    let mut builder = RecordingBuilder::new(sensor);
    let block_records = BLOCK_BYTES.div_ceil(size.into());
    for start in (0..count).step_by(block_records as usize) {
        let block = dataset.read_raw_rows(start, block_records.min(count - start))?;
        for record in block.chunks_exact(size as usize) {
            builder.push(t.value(record)?, x.value(record)?, y.value(record)?, p.value(record)?)?;
        }
    }
    Ok(builder.finish(files::stem(path))?)
}

/// The number of records that the header claims, if that can be true and is within the limit.
fn record_count(dataset: &Dataset, record_bytes: u64, file_bytes: u64) -> Result<u64, Problem> {
    let shape = dataset.shape()?;
    let [count] = shape[..] else {
        return Err(format!("`{DATASET}` has shape {shape:?}; expected one axis").into());
    };
    if count > Recording::MAX_EVENTS {
        return Err(format!("it claims {count} events, and the limit is {}", Recording::MAX_EVENTS).into());
    }
    // A chunk is unpacked whole, however few of its records are in use.
    let claimed = dataset.chunk_shape()?.into_iter().flatten().fold(count, u64::max);
    if claimed.saturating_mul(record_bytes) / MAX_COMPRESSION > file_bytes {
        return Err(format!("it claims {claimed} events, more than its {file_bytes} bytes can hold").into());
    }
    Ok(count)
}

/// Where an integer lies in a record, and how it is stored.
struct Field {
    name: &'static str,
    bytes: Range<usize>,
    signed: bool,
    big_endian: bool,
}

impl Field {
    fn find(members: &[CompoundMember], name: &'static str) -> Result<Self, Problem> {
        let Some(member) = members.iter().find(|member| member.name.eq_ignore_ascii_case(name)) else {
            let found: Vec<&str> = members.iter().map(|member| member.name.as_str()).collect();
            return Err(format!("the events have no field `{name}`, only {found:?}").into());
        };
        let stored = match &member.datatype {
            // NumPy's booleans are stored as an enumeration.
            Datatype::Enumeration { base_type, .. } => base_type,
            other => other,
        };
        match stored {
            Datatype::FixedPoint(integer)
                if integer.size().get() <= 8 && integer.layout().bit_offset() == 0 =>
            {
                let start = member.byte_offset as usize;
                Ok(Self {
                    name,
                    bytes: start..start + integer.size().get() as usize,
                    signed: integer.layout().signed(),
                    big_endian: integer.byte_order() == DatatypeByteOrder::BigEndian,
                })
            }
            _ => Err(format!("the field `{name}` is not an integer of up to 64 bits").into()),
        }
    }

    fn value(&self, record: &[u8]) -> Result<i64, Problem> {
        let bytes = record[self.bytes.clone()].iter();
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) };
        if self.signed {
            let unused = 64 - 8 * self.bytes.len();
            return Ok((bits << unused) as i64 >> unused);
        }
        i64::try_from(bits)
            .map_err(|_| format!("an event has {} = {bits}, which is too large", self.name).into())
    }
}

fn encode(events: &[Event]) -> Result<Vec<u8>, Problem> {
    let [t, x, y, p] = FIELDS;
    let record = CompoundTypeBuilder::new().i64_field(t).u64_field(x).u64_field(y).u64_field(p).build()?;
    let values =
        events.iter().flat_map(|event| [event.t, event.x.into(), event.y.into(), event.polarity.into()]);
    let count = events.len() as u64;

    let mut file = FileBuilder::new();
    file.create_dataset(DATASET)
        .with_compound_data(record, values.flat_map(i64::to_le_bytes).collect(), count)
        .with_chunks(&[count.min(WRITTEN_CHUNK_RECORDS)])
        .with_deflate(DeflateLevel::One);
    Ok(file.finish()?)
}
