//! Writes the HDF5 files of 3ET+: one dataset, `events`, of records with the fields `t`, `x`, `y` and `p`.

use std::path::Path;

use hdf5_pure::{AttrValue, CompoundTypeBuilder, DeflateLevel, FileBuilder};

use crate::Result;
use crate::data::events::{Recording, Sensor};
use crate::data::files::{self, InFile, Problem};

const CHUNK_RECORDS: u64 = 4096;

impl Recording {
    /// Writes the events in the format of 3ET+, but with a signed `t`. A sensor other than [`Sensor::THREE_ET`]
    /// goes into the attributes `width` and `height`.
    pub fn write_hdf5(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        files::write(path, encode(self).in_file(path)?)
    }
}

fn encode(recording: &Recording) -> Result<Vec<u8>, Problem> {
    let events = recording.events();
    let sensor = recording.sensor();
    let record =
        CompoundTypeBuilder::new().i64_field("t").u64_field("x").u64_field("y").u64_field("p").build()?;
    let values =
        events.iter().flat_map(|event| [event.t, event.x.into(), event.y.into(), event.polarity.into()]);
    let count = events.len() as u64;

    let mut file = FileBuilder::new();
    if sensor != Sensor::THREE_ET {
        file.set_attr("width", AttrValue::U16(sensor.width));
        file.set_attr("height", AttrValue::U16(sensor.height));
    }
    file.create_dataset("events")
        .with_compound_data(record, values.flat_map(i64::to_le_bytes).collect(), count)
        .with_chunks(&[count.min(CHUNK_RECORDS)])
        .with_deflate(DeflateLevel::One);
    Ok(file.finish()?)
}
