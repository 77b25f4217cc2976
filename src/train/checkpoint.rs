//! The one file that holds a whole run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FileFormat, History, Task};
use crate::nn::Weights;
use crate::{Result, Tensor};

const FORMAT: FileFormat = FileFormat { kind: "training checkpoint", version: 1 };
const STATE_PREFIX: &str = "state.";
const BEST_PREFIX: &str = "best.";

/// All of a run but the task's own tensors.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// By dotted name, such as `network.hidden`.
    pub settings: BTreeMap<String, Value>,
    pub history: History,
    /// Kept here too, so that they can never be out of step with the history.
    #[serde(skip)]
    pub best_weights: BTreeMap<String, Tensor>,
}

impl Checkpoint {
    /// That of a run that has not begun, under the settings in some JSON objects.
    pub fn new(objects: &[Value]) -> Self {
        let mut settings = BTreeMap::new();
        objects.iter().for_each(|object| flatten("", object, &mut settings));
        Self { settings, history: History::default(), best_weights: BTreeMap::new() }
    }

    pub fn write(&self, task: &dyn Task, path: &Path) -> Result<()> {
        let state = task.weights().tensors;
        let parts = [(STATE_PREFIX, &state), (BEST_PREFIX, &self.best_weights)];
        let tensors = parts.into_iter().flat_map(|(prefix, tensors)| {
            tensors.iter().map(move |(key, tensor)| (format!("{prefix}{key}"), tensor.clone()))
        });
        FORMAT.stamp(tensors.collect(), self)?.write(path)
    }

    /// Takes over the checkpoint at `path`, and loads `task` from it, if its settings are the same.
    pub fn restore(&mut self, task: &dyn Task, path: &Path) -> Result<()> {
        let mut file = Weights::read(path)?;
        let saved: Self = FORMAT.content(&file)?;
        let differences = self.differences_from(&saved);
        if !differences.is_empty() {
            return Err(
                file.refuse(format!("cannot be resumed with other settings: {}", differences.join("; ")))
            );
        }
        let best = file.tensors.iter();
        let best =
            best.filter_map(|(key, tensor)| Some((key.strip_prefix(BEST_PREFIX)?.into(), tensor.clone())));
        *self = Self { best_weights: best.collect(), ..saved };
        file.tensors.retain(|key, _| !key.starts_with(BEST_PREFIX));
        task.load(&file.strip_prefix(STATE_PREFIX)?)
    }

    fn differences_from(&self, saved: &Self) -> Vec<String> {
        let difference = |name: &String| {
            let [old, new] = [saved, self].map(|side| side.settings.get(name).unwrap_or(&Value::Null));
            (old != new).then(|| format!("{name} was {old} and is now {new}"))
        };
        let names: BTreeSet<_> = saved.settings.keys().chain(self.settings.keys()).collect();
        names.into_iter().filter_map(difference).collect()
    }
}

fn flatten(name: &str, value: &Value, leaves: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(fields) => {
            let dot = if name.is_empty() { "" } else { "." };
            fields.iter().for_each(|(field, value)| flatten(&format!("{name}{dot}{field}"), value, leaves));
        }
        leaf => drop(leaves.insert(name.into(), leaf.clone())),
    }
}
