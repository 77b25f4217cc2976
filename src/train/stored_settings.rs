//! Reading a run's settings back from its checkpoint.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Plan;
use super::checkpoint::Checkpoint;
use super::plan::ResolvedPlan;
use crate::nn::Weights;
use crate::{Precision, Result};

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
    /// The checkpoint without its tensors, kept so that errors can name the file.
    file: Weights,
}

impl StoredSettings {
    /// Reads them from a checkpoint's header.
    pub fn read(checkpoint: impl AsRef<Path>) -> Result<Self> {
        Self::of(&Weights::read_metadata(checkpoint)?)
    }

    /// Takes them from a checkpoint that has already been read.
    pub fn of(checkpoint: &Weights) -> Result<Self> {
        let object = Checkpoint::from_metadata(checkpoint)?.settings.nested();
        let mut file = checkpoint.clone();
        file.tensors.clear();
        Ok(Self { object, file })
    }

    /// The run's plan, with its lengths in steps. A [custom schedule](super::RunOptions::schedule) must be given again.
    pub fn plan(&self) -> Result<Plan> {
        self.parse().map(ResolvedPlan::to_plan)
    }

    /// The precision that it was trained at.
    pub fn precision(&self) -> Result<Precision> {
        let name = self.object["precision"].as_str().unwrap_or_default();
        name.parse().map_err(|error| self.file.refuse(format!("damaged settings: {error}")))
    }

    /// The task's own [settings](super::Task::settings). Those that `T` has no field for are ignored.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.object)
            .map_err(|error| self.file.refuse(format!("its settings are not those of this model: {error}")))
    }
}
