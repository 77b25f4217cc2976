//! The tracker as something to train.

use std::sync::Arc;

use serde_json::{Value, json};

use super::scores::mean_position;
use super::windows::TrainingWindows;
use super::{TrackScores, Tracker, TrackerConfig, TrackingLoss, TrackingRecipe};
use crate::data::events::{EventDataset, LabelledRecording, Sequence};
use crate::error::ensure;
use crate::models::fingerprint::fingerprint;
use crate::models::scoring::by_name;
use crate::nn::{Mode, Module, Visitor, Weights};
use crate::optim::{Adam, AdamConfig};
use crate::train::{Dataset, Goal, Metrics, Task};
use crate::{Device, Result, Rng, Tensor};

/// Keeps the root's gradient finite at a perfect answer.
const UNDER_THE_ROOT: f64 = 1e-12;

/// A [`Tracker`] with its optimizer and its data, for a [`Run`](crate::train::Run).
pub struct TrackingTask {
    tracker: Tracker,
    optimizer: Adam,
    loss: TrackingLoss,
    train: Arc<TrainingWindows>,
    val: Vec<Sequence>,
    settings: Value,
}

impl Module for TrackingTask {
    fn visit(&self, visitor: &mut Visitor) {
        visitor.part("model", &self.tracker.network);
        visitor.part("optimizer", &self.optimizer);
    }
}

impl TrackingTask {
    /// Encodes the recordings, and makes a network with random weights.
    pub fn new(data: &EventDataset, recipe: &TrackingRecipe, device: Device) -> Result<Self> {
        let sides = [&data.train, &data.val];
        ensure!(
            sides.iter().all(|side| !side.is_empty()),
            "MambaPupil",
            "training and validation each need a recording"
        );
        let encode = |recording| Sequence::labelled(recording, &recipe.tracker.frames);
        let [train, val] = sides.map(|side| side.iter().map(encode).collect::<Result<Vec<_>>>());
        let (train, val) = (train?, val?);

        let training_mean = mean_position(train.iter().flat_map(Sequence::targets));
        let config = TrackerConfig { training_mean, ..recipe.tracker };
        let tracker = Tracker::new(config, device, &mut Rng::new(recipe.plan.seed))?;
        let mut settings = json!(recipe);
        settings["data"] = json!({ "train": describe(&data.train), "val": describe(&data.val) });
        Ok(Self {
            optimizer: Adam::new(tracker.network.parameters(), AdamConfig::default())?,
            tracker,
            loss: recipe.loss,
            train: Arc::new(TrainingWindows::new(train, config.window, recipe.stride, recipe.augmentation)?),
            val,
            settings,
        })
    }

    /// The tracker, with the weights of the moment.
    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// The recordings that it is scored on.
    pub fn validation(&self) -> &[Sequence] {
        &self.val
    }

    /// The loss over all steps of a batch, which has frames and targets for each length of window.
    fn loss(&self, batch: &[Tensor], mode: &mut Mode) -> Result<Tensor> {
        let (mut answers, mut targets) = (Vec::new(), Vec::new());
        for [frames, target] in batch.as_chunks().0 {
            answers.push(self.tracker.network.forward(frames, mode)?.flatten(0, 1)?);
            targets.push(target.flatten(0, 1)?);
        }
        let (answers, targets) = (Tensor::cat(&answers, 0)?, Tensor::cat(&targets, 0)?);
        match self.loss {
            TrackingLoss::MeanDistance => answers.distance_loss(&targets),
            // A squared distance is the sum over x and y, and so twice their mean.
            TrackingLoss::RootMeanSquare => answers.mse_loss(&targets)?.mul(2.0)?.add(UNDER_THE_ROOT)?.sqrt(),
        }
    }
}

impl Task for TrackingTask {
    fn dataset(&self) -> Arc<dyn Dataset> {
        self.train.clone()
    }

    fn device(&self) -> Device {
        self.tracker.device
    }

    fn settings(&self) -> Value {
        self.settings.clone()
    }

    fn loss_names(&self) -> &'static [&'static str] {
        &["loss"]
    }

    fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        self.optimizer.set_learning_rate(rate)
    }

    fn step(&mut self, batch: &[Tensor], rng: Rng) -> Result<Vec<Tensor>> {
        let loss = self.loss(batch, &mut Mode::Train(rng))?;
        self.optimizer.step(&loss.backward()?)?;
        Ok(vec![loss])
    }

    fn evaluate(&self) -> Result<Metrics> {
        let tracks = self.val.iter().map(|sequence| self.tracker.track_sequence(sequence, &mut |_| {}));
        let tracks = tracks.collect::<Result<Vec<_>>>()?;
        by_name(&TrackScores::of(&self.val, &tracks, self.tracker.config().training_mean)?)
    }

    fn goal(&self) -> Goal {
        Goal::Lowest("p_error")
    }

    fn model(&self) -> Result<Weights> {
        self.tracker.model_file()
    }
}

fn describe(recordings: &[LabelledRecording]) -> String {
    fingerprint(recordings, "recordings", |labelled, checksum| {
        for event in labelled.recording().events() {
            let words = [event.t, event.x.into(), event.y.into(), event.polarity.into()];
            checksum.update(bytemuck::cast_slice(&words));
        }
        for label in labelled.labels() {
            checksum.update(bytemuck::cast_slice(&[label.x, label.y, label.closed.into()]));
        }
    })
}
