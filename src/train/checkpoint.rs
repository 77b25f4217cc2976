//! The one file that holds a whole run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::settings::Settings;
use super::{FileFormat, Goal, History, Task};
use crate::nn::Weights;
use crate::{Result, Tensor};

const FORMAT: FileFormat = FileFormat { kind: "training checkpoint", version: 1 };
const STATE_PREFIX: &str = "state.";
const BEST_PREFIX: &str = "best.";

/// The state of a run, apart from the tensors that the task holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub settings: Settings,
    pub history: History,
    /// Stored in the checkpoint as well as in `best.safetensors`, so that they always match the history.
    #[serde(skip)]
    pub best_weights: BTreeMap<String, Tensor>,
}

impl Checkpoint {
    /// The state before the first step.
    pub fn new(settings: Settings) -> Self {
        Self { settings, history: History::default(), best_weights: BTreeMap::new() }
    }

    /// Parses the settings and the history from the metadata of `file`. The best weights are left empty.
    pub fn from_metadata(file: &Weights) -> Result<Self> {
        FORMAT.content(file)
    }

    pub fn write(&self, task: &dyn Task, path: &Path) -> Result<()> {
        // From the list and not from `weights`, so that two parameters with one key are refused and not lost.
        let state =
            task.state().into_iter().map(|(key, param)| (format!("{STATE_PREFIX}{key}"), param.tensor()));
        let best =
            self.best_weights.iter().map(|(key, tensor)| (format!("{BEST_PREFIX}{key}"), tensor.clone()));
        let tensors = state.chain(best);
        FORMAT.stamp(tensors.collect(), self)?.write(path)
    }

    /// Loads this state and `task` from the checkpoint at `path`. Fails if its settings differ from these.
    pub fn restore(&mut self, task: &dyn Task, path: &Path, other_data_hint: Option<&str>) -> Result<()> {
        let mut file = Weights::read(path)?;
        let saved = Self::from_metadata(&file)?;
        self.settings
            .check_against(&saved.settings, other_data_hint)
            .map_err(|problem| file.refuse(problem))?;
        *self = Self { best_weights: tensors_with_prefix(BEST_PREFIX, &file)?.tensors, ..saved };
        file.tensors.retain(|key, _| !key.starts_with(BEST_PREFIX));
        task.load(&file.strip_prefix(STATE_PREFIX)?)
    }
}

/// Whether `file` is a run's checkpoint, and not a model file.
pub fn is_checkpoint(file: &Weights) -> bool {
    FORMAT.is_kind_of(file)
}

/// The latest weights of one `part` of the task in a checkpoint, such as `model`, for a new run to start from.
/// Fails if the checkpoint's scores show that it is from a task with another `goal`.
pub fn weights_in_checkpoint(checkpoint: &Weights, part: &str, goal: Goal) -> Result<Weights> {
    let history = Checkpoint::from_metadata(checkpoint)?.history;
    let metric = goal.metric();
    if history.latest_metrics().is_some_and(|metrics| !metrics.contains_key(metric)) {
        return Err(checkpoint.refuse(format!("it is from a run of another kind, which has no {metric}")));
    }
    tensors_with_prefix(&format!("{STATE_PREFIX}{part}."), checkpoint)
}

/// The tensors whose keys start with `prefix`, with that removed from the keys.
fn tensors_with_prefix(prefix: &str, file: &Weights) -> Result<Weights> {
    let mut part = file.clone();
    part.metadata.clear();
    part.tensors.retain(|key, _| key.starts_with(prefix));
    part.strip_prefix(prefix)
}
