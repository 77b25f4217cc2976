//! The settings of a run, as its checkpoint stores them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The two keys that have a special meaning in [`Task::settings`](super::Task::settings).
const DATA: &str = "data";
pub(super) const INIT: &str = "init";
/// Beside `init` in a task's settings, and then in a run's summary: how many of the validation samples the weights
/// that it starts from were trained on. In the summary it is null if that is not known.
pub const INIT_SAW_VALIDATION: &str = "init_saw_validation";
/// In the metadata of a model file from a run that began with trained weights: their fingerprint.
pub const INIT_METADATA: &str = "oculograd.init";

/// Everything that decides a run's result, by dotted name, such as `network.hidden`.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Settings(pub BTreeMap<String, Value>);

impl Settings {
    /// Flattens and merges JSON objects. Of two values with one name, the later is kept.
    pub fn new(objects: &[Value]) -> Self {
        let mut leaves = BTreeMap::new();
        objects.iter().for_each(|object| flatten("", object, &mut leaves));
        Self(leaves)
    }

    /// Fails, with the reason, unless a run that has the `stored` settings can be resumed with these.
    pub fn check_against(&self, stored: &Self, other_data_hint: Option<&str>) -> Result<(), String> {
        let mut differences = Vec::new();
        let mut data_differs = false;
        for name in BTreeSet::from_iter(stored.0.keys().chain(self.0.keys())) {
            let [old, new] = [stored, self].map(|side| side.0.get(name).unwrap_or(&Value::Null));
            if old != new && !(name == INIT && new.is_null()) && name != INIT_SAW_VALIDATION {
                differences.push(format!("{name} was {old} and is now {new}"));
                data_differs |= name.split('.').next() == Some(DATA);
            }
        }
        let listed = differences.join("; ");
        if data_differs {
            let hint = other_data_hint.map(|hint| format!(". {hint}")).unwrap_or_default();
            return Err(format!(
                "cannot be resumed on other data: {listed}. Give the data that the run began with{hint}"
            ));
        }
        if differences.is_empty() {
            Ok(())
        } else {
            Err(format!("cannot be resumed with other settings: {listed}"))
        }
    }

    /// The inverse of flattening: one nested JSON object.
    pub fn nested(&self) -> Value {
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
