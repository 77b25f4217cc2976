//! The settings of a run, as its checkpoint stores them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Plan;
use super::checkpoint::Checkpoint;
use super::plan::Timetable;
use crate::nn::Weights;
use crate::{Precision, Result};

/// The names that [`Task::settings`](super::Task::settings) gives a meaning.
const DATA: &str = "data";
const INIT: &str = "init";

/// All that decides a run's result, by dotted name, such as `network.hidden`.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Settings(pub BTreeMap<String, Value>);

impl Settings {
    /// The fields of some JSON objects together.
    pub fn new(objects: &[Value]) -> Self {
        let mut leaves = BTreeMap::new();
        objects.iter().for_each(|object| flatten("", object, &mut leaves));
        Self(leaves)
    }

    /// Fails, with the reason, unless a run that has the `stored` settings can go on under these.
    pub fn check_against(&self, stored: &Self) -> Result<(), String> {
        let mut differences = Vec::new();
        let mut data_differs = false;
        for name in BTreeSet::from_iter(stored.0.keys().chain(self.0.keys())) {
            let [old, new] = [stored, self].map(|side| side.0.get(name).unwrap_or(&Value::Null));
            if old != new && !(name == INIT && new.is_null()) {
                differences.push(format!("{name} was {old} and is now {new}"));
                data_differs |= name.split('.').next() == Some(DATA);
            }
        }
        let listed = differences.join("; ");
        if data_differs {
            return Err(format!(
                "cannot be resumed on other data: {listed}. Give the data that the run began with. If that can no \
                 longer be made, as when a release changes the synthetic eye, start a new run from this file's \
                 weights with --init"
            ));
        }
        if differences.is_empty() {
            Ok(())
        } else {
            Err(format!("cannot be resumed with other settings: {listed}"))
        }
    }

    /// As one JSON object again.
    fn nested(&self) -> Value {
        let mut root = Value::Null;
        for (name, leaf) in &self.0 {
            let mut place = &mut root;
            for field in name.split('.') {
                // Only in a damaged file is a name both a leaf and an object.
                if !place.is_object() {
                    *place = Value::Null;
                }
                place = &mut place[field];
            }
            place.clone_from(leaf);
        }
        root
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

/// The settings in a checkpoint. A task and a plan that are made from them resume its run, whatever the defaults
/// have become since.
///
/// ```no_run
/// # use oculograd::train::StoredSettings;
/// #[derive(serde::Deserialize)]
/// struct MySettings {
///     hidden: usize,
/// }
///
/// let stored = StoredSettings::read("runs/a/checkpoint.safetensors")?;
/// let plan = stored.plan()?;
/// let MySettings { hidden } = stored.parse()?;
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StoredSettings {
    object: Value,
    /// Without its tensors. Errors name it.
    file: Weights,
}

impl StoredSettings {
    /// Reads them from a checkpoint's header.
    pub fn read(checkpoint: impl AsRef<Path>) -> Result<Self> {
        Self::of(&Weights::read_metadata(checkpoint)?)
    }

    /// Those of a checkpoint that has been read.
    pub fn of(checkpoint: &Weights) -> Result<Self> {
        let object = Checkpoint::described_by(checkpoint)?.settings.nested();
        let mut file = checkpoint.clone();
        file.tensors.clear();
        Ok(Self { object, file })
    }

    /// The run's plan, with its lengths in steps.
    pub fn plan(&self) -> Result<Plan> {
        self.parse().map(Timetable::plan)
    }

    /// The precision that it was trained at.
    pub fn precision(&self) -> Result<Precision> {
        let name = self.object["precision"].as_str().unwrap_or_default();
        name.parse().map_err(|error| self.file.refuse(format!("damaged settings: {error}")))
    }

    /// The task's own [settings](super::Task::settings). Those that `T` has no field for are passed over.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.object)
            .map_err(|error| self.file.refuse(format!("its settings are not those of this model: {error}")))
    }
}
