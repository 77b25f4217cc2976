//! What the training loop needs of a model.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Dataset;
use crate::error::ensure;
use crate::nn::{Module, Weights};
use crate::{Device, Result, Rng, Tensor};

/// Scores by name. `None` stands for one that the data cannot give.
pub type Metrics = BTreeMap<String, Option<f64>>;

/// A model with its optimizers and its data. As a [`Module`] it holds all the state that a checkpoint must save.
pub trait Task: Module {
    /// The samples to train on.
    fn dataset(&self) -> Arc<dyn Dataset>;

    /// Where the model is, and where batches go.
    fn device(&self) -> Device;

    /// All that decides the result besides the [`Plan`](super::Plan), as a JSON object. A checkpoint is only
    /// resumed under the same settings.
    ///
    /// Fingerprints of the data go under `data`. One of the weights that the run started from goes under `init`,
    /// which a task that resumes may leave out.
    fn settings(&self) -> serde_json::Value;

    /// The names of the losses that [`step`](Self::step) gives.
    fn loss_names(&self) -> &'static [&'static str];

    /// Sets the rate of the next step.
    fn set_learning_rate(&mut self, rate: f64) -> Result<()>;

    /// Takes one optimizer step, and gives its losses as scalars. `rng` is this step's own.
    fn step(&mut self, batch: &[Tensor], rng: Rng) -> Result<Vec<Tensor>>;

    /// Whether [`step`](Self::step) keeps the rules of a [`CapturedStep`](crate::nn::CapturedStep), so that a GPU
    /// may replay it as one graph. A replay repeats every host value of the step that was recorded, such as a
    /// counter or a branch, so by default `step` is called each time.
    fn is_capturable(&self) -> bool {
        false
    }

    /// Scores the current weights on validation data.
    fn evaluate(&self) -> Result<Metrics>;

    /// The metric that selects the best weights.
    fn goal(&self) -> Goal;

    /// The content of a model file with the current weights.
    fn model(&self) -> Result<Weights>;
}

/// The metric that decides which weights are best.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Lower is better, as for an error.
    Lowest(&'static str),
    /// Higher is better, as for an accuracy.
    Highest(&'static str),
}

impl Goal {
    /// The name of the metric.
    pub fn metric(self) -> &'static str {
        let (Self::Lowest(name) | Self::Highest(name)) = self;
        name
    }

    /// Refuses scores that lack the metric, which could never choose the best weights.
    pub(super) fn check(self, metrics: &Metrics) -> Result<()> {
        let name = self.metric();
        let known = Vec::from_iter(metrics.keys());
        ensure!(
            known.is_empty() || metrics.contains_key(name),
            "train",
            "the goal {name:?} is none of the task's metrics, {known:?}"
        );
        Ok(())
    }

    /// Whether `new` is strictly better than `old`. NaN is no score, and until there is one the latest is the best.
    pub(super) fn prefers(self, new: &Metrics, old: &Metrics) -> bool {
        let sign = if matches!(self, Self::Highest(_)) { 1.0 } else { -1.0 };
        let signed_score = |metrics: &Metrics| {
            let score = (*metrics.get(self.metric())?)?;
            (!score.is_nan()).then_some(sign * score)
        };
        signed_score(old).is_none() || signed_score(new) > signed_score(old)
    }
}
