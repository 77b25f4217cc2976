//! The synthetic data sets that the programs train on when they are given no data.
//!
//! Each is always the same, whatever a run's seed, so that scores on it can be compared.

use crate::data::events::EventDataset;
use crate::data::eyes::EyeDataset;
use crate::data::synthetic;
use crate::{Result, Rng};

const SEED: u64 = 0xE7E;

/// 64 event recordings to train on and 8 to validate, of 3 seconds each.
pub fn recordings() -> Result<EventDataset> {
    synthetic::event_dataset(64, 8, 3000, &mut Rng::new(SEED))
}

/// 600 labelled images to train on and 60 to validate.
pub fn images() -> EyeDataset {
    synthetic::eye_dataset(600, 60, &mut Rng::new(SEED))
}
