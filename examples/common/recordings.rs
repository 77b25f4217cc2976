//! The recordings that a tracker is trained and scored on.

use anyhow::Result;
use oculograd::data::events::EventDataset;
use oculograd::data::synthetic;

use super::event_files::EventFileFlags;
use super::training::{TrainingFlags, synthetic_rng};

/// Those in `--data`, or else the synthetic eye's.
pub fn open(training: &TrainingFlags, files: &EventFileFlags) -> Result<EventDataset> {
    Ok(match &training.data {
        Some(folder) => EventDataset::open(folder, &files.options())?,
        None => synthetic::event_dataset(64, 8, 3000, &mut synthetic_rng())?,
    })
}

/// A line about them, for people.
pub fn describe(data: &EventDataset, training: &TrainingFlags) -> String {
    let (source, train, val) = (training.source(), data.train.len(), data.val.len());
    format!("Data: {source}; {train} recordings to train on and {val} to validate; {}", data.split)
}
