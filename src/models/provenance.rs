//! Which samples a model was trained on, so that a run that starts from it can tell whether its own validation
//! data is among them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::nn::Weights;
use crate::train::{INIT_METADATA, INIT_SAW_VALIDATION};

const METADATA: &str = "oculograd.trained_on";

/// The identities of samples. Each is a checksum, from which nothing of the sample can be told.
#[derive(Clone, Debug, Default)]
pub(super) struct Provenance {
    samples: BTreeSet<u64>,
    /// If not, the model may have seen others too.
    is_complete: bool,
}

impl Provenance {
    pub fn of(samples: impl IntoIterator<Item = u64>) -> Self {
        Self { samples: samples.into_iter().collect(), is_complete: true }
    }

    /// A checkpoint has no list, nor has a file of release 0.1.0. One that was fine-tuned lists its last data alone.
    pub fn in_file(file: &Weights) -> Self {
        let Some(list) = file.metadata.get(METADATA) else { return Self::default() };
        let samples = list.split(' ').filter_map(|sample| u64::from_str_radix(sample, 16).ok()).collect();
        Self { samples, is_complete: !file.metadata.contains_key(INIT_METADATA) }
    }

    pub fn stamp(&self, mut file: Weights) -> Weights {
        let list = Vec::from_iter(self.samples.iter().map(|sample| format!("{sample:x}")));
        file.metadata.insert(METADATA.into(), list.join(" "));
        file
    }

    /// Notes in a task's settings how many of its `validation` samples are among these, if that can be told.
    pub fn note_overlap(&self, validation: &[u64], settings: &mut Value) {
        let count = validation.iter().filter(|sample| self.samples.contains(sample)).count();
        if count > 0 || self.is_complete {
            settings[INIT_SAW_VALIDATION] = count.into();
        }
    }
}
