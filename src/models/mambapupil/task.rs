//! The training task of the tracker.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::dataset::TrainingWindows;
use super::network::{RecurrentState, time_distributed};
use super::region::TrainedRegion;
use super::scores::mean_position;
use super::{TrackScores, Tracker, TrackerConfig, TrackingLoss, TrackingRecipe};
use crate::data::events::{EventDataset, LabelledRecording, Recording, Sequence, Target};
use crate::data::synthetic;
use crate::error::ensure;
use crate::models::fingerprint::{fingerprint, weights_fingerprint};
use crate::models::provenance::Provenance;
use crate::models::scoring::to_metrics;
use crate::nn::{Mode, Module, Visitor, Weights};
use crate::optim::{Adam, AdamConfig};
use crate::train::{Dataset, Goal, Metrics, StoredSettings, Task, is_checkpoint, weights_in_checkpoint};
use crate::{Device, Result, Rng, Tensor};

/// The network's name in a checkpoint.
const MODEL_PART: &str = "model";
const GOAL: Goal = Goal::Lowest("p_error");
/// The synthetic subjects that a recipe mixes in, and the length of each one's recording.
const SYNTHETIC_SUBJECTS: usize = 128;
const SYNTHETIC_MS: u32 = 3000;
/// Distinct from the random streams that a run draws from the same seed.
const SYNTHETIC_STREAM: u64 = 0x5E7;

/// A [`Tracker`] with its optimizer and its data, for a [`Run`](crate::train::Run).
///
/// ```
/// use std::ops::ControlFlow;
///
/// use oculograd::data::synthetic;
/// use oculograd::models::mambapupil::{TrackingRecipe, TrackingTask};
/// use oculograd::train::{Existing, Length, Plan, Run};
/// use oculograd::{Device, Rng};
///
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// let data = synthetic::event_dataset(1, 1, 2500, &mut Rng::new(0))?;
/// let recipe = TrackingRecipe::small();
/// let mut task = TrackingTask::new(&data, &recipe, Device::Cpu)?;
/// let brief = Plan { length: Length::Steps(2), ..recipe.plan };
/// Run::new(&mut task, &brief, folder, Existing::Resume)?.train(&mut |_| ControlFlow::Continue(()))?;
/// assert!(!task.tracker().track(data.val[0].recording())?.is_empty());
/// # Ok::<(), oculograd::Error>(())
/// ```
pub struct TrackingTask {
    tracker: Tracker,
    optimizer: Adam,
    loss: TrackingLoss,
    train: Arc<TrainingWindows>,
    /// Whether some steps may have no label. Which they are is read on the host, so no step is then captured.
    has_gaps: bool,
    val: Vec<Sequence>,
    settings: Value,
}

impl Module for TrackingTask {
    fn visit(&self, visitor: &mut Visitor) {
        visitor.part(MODEL_PART, &self.tracker.network);
        visitor.part("optimizer", &self.optimizer);
    }
}

impl TrackingTask {
    /// Makes a network with random weights, and records the synthetic eye if the recipe mixes it in.
    pub fn new(data: &EventDataset, recipe: &TrackingRecipe, device: Device) -> Result<Self> {
        let sides = [&data.train, &data.val];
        ensure!(
            sides.iter().all(|side| !side.is_empty()),
            "MambaPupil",
            "training and validation each need a recording"
        );
        let share = recipe.synthetic_share;
        let frames = &recipe.tracker.frames;
        ensure!(
            (0.0..=1.0).contains(&share),
            "MambaPupil",
            "the synthetic share must be 0 to 1, not {share}"
        );
        let to_sequences = |recordings: &[LabelledRecording], region| {
            recordings.iter().map(|one| Sequence::labelled(one, frames, region)).collect::<Result<Vec<_>>>()
        };
        let train = to_sequences(&data.train, recipe.region)?;
        let val = to_sequences(&data.val, recipe.region)?;

        let training_mean = mean_position(train.iter().flat_map(Sequence::targets).filter(Target::is_known));
        ensure!(training_mean.is_some(), "MambaPupil", "no label for training lies within its recording");
        let config = TrackerConfig { training_mean, ..recipe.tracker };
        let mut tracker = Tracker::new(config, device, &mut Rng::new(recipe.plan.seed))?;
        let sensors = sides.into_iter().flatten().map(|labelled| labelled.recording().sensor());
        tracker.region = recipe.region.map(|region| TrainedRegion::new(region, sensors));
        tracker.trained_on = Provenance::of(data.train.iter().map(|labelled| identity(labelled.recording())));
        let subjects = if share > 0.0 { SYNTHETIC_SUBJECTS } else { 0 };
        let rng = &mut Rng::new(recipe.plan.seed).fork(SYNTHETIC_STREAM);
        let synthetic_sequences =
            to_sequences(&synthetic::event_dataset(subjects, 0, SYNTHETIC_MS, rng)?.train, None)?;
        let mut settings = json!(recipe);
        settings["data"] =
            json!({ "train": data_fingerprint(&data.train), "val": data_fingerprint(&data.val) });
        Ok(Self {
            optimizer: Adam::new(tracker.network.parameters(), AdamConfig::default())?,
            tracker,
            loss: recipe.loss,
            has_gaps: train.iter().any(Sequence::may_have_gaps),
            train: Arc::new(TrainingWindows::new(train, synthetic_sequences, recipe)?),
            val,
            settings,
        })
    }

    /// Starts from the weights of another tracker, which must have the same layers, to fine-tune it.
    pub fn start_from(&mut self, trained: &Tracker) -> Result<()> {
        let weights = trained.network.weights();
        let own = self.tracker.config().network;
        let given = trained.config().network;
        ensure!(own == given, "fine-tuning", "the trained network is {}, not {}", json!(given), json!(own));
        self.tracker.network.load(&weights)?;
        self.settings["init"] = json!(weights_fingerprint(&weights)?);
        let validation = Vec::from_iter(self.val.iter().map(|sequence| identity(sequence.recording())));
        trained.trained_on.note_overlap(&validation, &mut self.settings);
        Ok(())
    }

    /// The tracker, with the current weights.
    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// The recordings that it is scored on.
    pub fn validation(&self) -> &[Sequence] {
        &self.val
    }

    /// The loss over all steps of a batch, which has frames and targets for each length of window.
    fn loss(&self, batch: &[Tensor], mode: &mut Mode) -> Result<Tensor> {
        let network = &self.tracker.network;
        let mut groups = Vec::new();
        for [frames, targets] in batch.as_chunks().0 {
            let features =
                time_distributed(&self.train.dequantize(frames)?, |frames| network.encode(frames, mode))?;
            let output = network.decode(&features, &mut RecurrentState::default(), mode)?;
            groups.push(if self.has_gaps { output.where_known(targets)? } else { (output, targets.clone()) });
        }
        // Augmentation may move a window off its only labels.
        if groups.iter().all(|(_, targets)| targets.numel() == 0) {
            return groups[0].0.positions.sum();
        }
        groups.retain(|(_, targets)| targets.numel() > 0);
        self.loss.of(&groups)
    }
}

impl Tracker {
    /// Reads a model file, or the latest weights in the checkpoint of a [`TrackingTask`].
    pub fn load_model_or_checkpoint(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        if !is_checkpoint(&Weights::read_metadata(&path)?) {
            return Self::load(path, device);
        }
        let checkpoint = Weights::read(path)?;
        let weights = weights_in_checkpoint(&checkpoint, MODEL_PART, GOAL)?;
        Self::with_weights(StoredSettings::of(&checkpoint)?.parse()?, &weights, device)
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

    fn is_capturable(&self) -> bool {
        !self.has_gaps
    }

    fn evaluate(&self) -> Result<Metrics> {
        let tracks = self.val.iter().map(|sequence| self.tracker.track_sequence(sequence, 1, &mut |_| {}));
        let tracks = tracks.collect::<Result<Vec<_>>>()?;
        to_metrics(&TrackScores::of(&self.val, &tracks, self.tracker.config().training_mean)?)
    }

    fn goal(&self) -> Goal {
        GOAL
    }

    fn model(&self) -> Result<Weights> {
        Ok(self.tracker.trained_on.stamp(self.tracker.model_file()?))
    }
}

/// The same for the same events, on any clock.
fn identity(recording: &Recording) -> u64 {
    let mut checksum = crc32fast::Hasher::new();
    recording.events().iter().for_each(|event| checksum.update(bytemuck::cast_slice(&[event.x, event.y])));
    (recording.events().len() as u64) << 32 | u64::from(checksum.finalize())
}

fn data_fingerprint(recordings: &[LabelledRecording]) -> String {
    fingerprint(recordings, "recordings", |labelled, checksum| {
        for event in labelled.recording().events() {
            let words = [event.t, event.x.into(), event.y.into(), event.polarity.into()];
            checksum.update(bytemuck::cast_slice(&words));
        }
        for label in labelled.labels() {
            checksum.update(bytemuck::cast_slice(&[label.x, label.y, label.closed.into()]));
        }
        checksum.update(bytemuck::cast_slice(labelled.times_us().unwrap_or_default()));
    })
}
