//! Event recordings: the flags that supply what a file's format leaves out, and the data set to train on.

use std::fmt::Display;

use anyhow::Result;
use clap::{Args, value_parser};
use oculograd::data::events::{
    ColumnOrder, EventDataset, EventFaults, EventFormat, ReadOptions, Sensor, TimeUnit,
};
use oculograd::models::demo;

use crate::console::say;
use crate::training::TrainingFlags;

#[derive(Args)]
#[command(next_help_heading = "Event files (needed only where a file does not say)")]
pub struct EventFileFlags {
    /// The size of the camera's sensor, such as 346x260
    #[arg(long, value_name = "WIDTHxHEIGHT")]
    sensor: Option<Sensor>,
    /// What the timestamps count
    #[arg(long, value_name = "s|ms|us|ns")]
    time_unit: Option<TimeUnit>,
    /// The order of the columns, such as x,y,p,t; _ is a column to pass over
    #[arg(long, value_name = "ORDER")]
    columns: Option<ColumnOrder>,
    /// hdf5, aedat4, aedat2, aerdat, evt2, evt2.1, evt3, dat, npy, npz or text [default: by the first bytes]
    #[arg(long, value_name = "FORMAT")]
    format: Option<EventFormat>,
    /// The width of the counter, if timestamps in text, NPY, NPZ or HDF5 wrap
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=63))]
    time_bits: Option<u32>,
    /// Which events of several: the number of an AEDAT4 stream, or a path inside an HDF5 or NPZ file
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,
}

impl EventFileFlags {
    pub fn options(&self) -> ReadOptions {
        let Self { sensor, time_unit, columns, format, time_bits, ref stream } = *self;
        ReadOptions { sensor, time_unit, columns, format, time_bits, stream: stream.clone() }
    }
}

/// The recordings in `--data`, or else the synthetic eye's.
pub fn open(training: &TrainingFlags, files: &EventFileFlags) -> Result<EventDataset> {
    let data = match &training.data {
        Some(folder) => EventDataset::open(folder, &files.options())?,
        None => demo::recordings()?,
    };
    for recording in data.train.iter().chain(&data.val).map(|labelled| labelled.recording()) {
        say_faults(&recording.name(), recording.faults());
    }
    Ok(data)
}

/// Tells the user what was mended in a recording, if anything.
pub fn say_faults(name: &dyn Display, faults: &EventFaults) {
    if faults.any() {
        say(format_args!("{name}: {faults}"));
    }
}

/// A line that describes the recordings to the user.
pub fn describe(data: &EventDataset, training: &TrainingFlags) -> String {
    format!(
        "Data: {}; {} recordings to train on and {} to validate; {}",
        training.source(),
        data.train.len(),
        data.val.len(),
        data.split
    )
}
