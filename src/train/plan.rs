//! How long and how fast to train.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::optim::{CosineWarmRestarts, RateSchedule};

const MOST_STEPS: u64 = 1 << 40;
/// The log has about this many rows, however long the run.
const LOG_ROWS: u64 = 200;
const FEWEST_EVALUATIONS: u64 = 10;
const MOST_STEPS_BETWEEN_EVALUATIONS: u64 = 500;
/// What a cosine falls to, as a share of its peak: 1e-6 from 0.002.
const FLOOR_SHARE: f64 = 5e-4;

/// A stretch of training.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// Optimizer steps.
    Steps(u64),
    /// Passes over the samples.
    Epochs(u64),
}

/// How the learning rate moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// Not at all.
    Constant,
    /// Down one cosine over the whole run.
    Cosine,
    /// Down a cosine again and again, each twice as long as the one before.
    WarmRestarts {
        /// The length of the first.
        epochs: u32,
    },
}

/// The settings of a run that are the same in kind for every model.
///
/// ```
/// # use oculograd::train::{Length, Plan, Schedule};
/// let plan = Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Epochs(40), 32, 1e-3) };
/// assert_eq!(plan.for_fine_tuning().length, Length::Epochs(10));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    /// Decides the order of samples, their augmentation, and dropout.
    pub seed: u64,
    /// The samples in a step. The last batch of an epoch may be smaller.
    pub batch: usize,
    /// The whole run.
    pub length: Length,
    /// The rate of the first step.
    pub learning_rate: f64,
    /// The rates after it.
    pub schedule: Schedule,
    /// By default a tenth of the run, and at most 500 steps. The last step is always evaluated.
    pub evaluate_every: Option<Length>,
    /// By default at each evaluation, but one of more than 10 MB at most every 30 seconds. It has no effect on the
    /// result.
    pub checkpoint_every: Option<Length>,
}

impl Plan {
    /// A plan with seed 0, a constant rate and the default intervals.
    pub fn new(length: Length, batch: usize, learning_rate: f64) -> Self {
        let schedule = Schedule::Constant;
        Self { seed: 0, batch, length, learning_rate, schedule, evaluate_every: None, checkpoint_every: None }
    }

    /// The same at a quarter of the rate and of the length, for going on from trained weights.
    pub fn for_fine_tuning(self) -> Self {
        let length = match self.length {
            Length::Steps(steps) => Length::Steps(steps.div_ceil(4)),
            Length::Epochs(epochs) => Length::Epochs(epochs.div_ceil(4)),
        };
        Self { length, learning_rate: self.learning_rate / 4.0, ..self }
    }

    pub(super) fn timetable(&self, samples: usize) -> Result<Timetable> {
        let Self { seed, batch, learning_rate, schedule, .. } = *self;
        ensure!(samples > 0 && batch > 0, "train", "cannot make batches of {batch} from {samples} samples");
        ensure!(
            learning_rate.is_finite() && learning_rate > 0.0,
            "train",
            "{learning_rate} is not a learning rate"
        );
        let steps_per_epoch = samples.div_ceil(batch) as u64;
        let in_steps = |length| {
            let steps = match length {
                Length::Steps(steps) => steps,
                Length::Epochs(epochs) => epochs.saturating_mul(steps_per_epoch),
            };
            ensure!(
                (1..=MOST_STEPS).contains(&steps),
                "train",
                "lengths are 1 to {MOST_STEPS} steps, not {steps}"
            );
            Ok(steps)
        };
        let steps = in_steps(self.length)?;
        let usual = steps.div_ceil(FEWEST_EVALUATIONS).min(MOST_STEPS_BETWEEN_EVALUATIONS);
        let evaluate_every = self.evaluate_every.map_or(Ok(usual), in_steps)?;
        let checkpoint_every = self.checkpoint_every.map(in_steps).transpose()?;
        Ok(Timetable {
            seed,
            batch,
            steps,
            learning_rate,
            schedule,
            evaluate_every,
            checkpoint_every,
            steps_per_epoch,
        })
    }
}

/// A plan counted in steps. What it serializes is what must not change when a run is resumed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Timetable {
    pub seed: u64,
    pub batch: usize,
    pub steps: u64,
    learning_rate: f64,
    schedule: Schedule,
    evaluate_every: u64,
    #[serde(skip)]
    pub checkpoint_every: Option<u64>,
    #[serde(skip)]
    steps_per_epoch: u64,
}

impl Timetable {
    /// A plan that has this timetable.
    pub fn plan(self) -> Plan {
        Plan {
            seed: self.seed,
            batch: self.batch,
            length: Length::Steps(self.steps),
            learning_rate: self.learning_rate,
            schedule: self.schedule,
            evaluate_every: Some(Length::Steps(self.evaluate_every)),
            checkpoint_every: self.checkpoint_every.map(Length::Steps),
        }
    }

    /// The rate of the step that follows `done` others.
    pub fn rate(&self, done: u64) -> f64 {
        let peak = self.learning_rate;
        let cosine =
            |first_period| CosineWarmRestarts { peak, floor: peak * FLOOR_SHARE, first_period, growth: 2 };
        match self.schedule {
            Schedule::Constant => peak,
            Schedule::Cosine => cosine(self.steps as f64).rate(done as f64),
            Schedule::WarmRestarts { epochs } => cosine(epochs.into()).rate(self.epochs(done)),
        }
    }

    pub fn epochs(&self, done: u64) -> f64 {
        done as f64 / self.steps_per_epoch as f64
    }

    pub fn logs_after(&self, done: u64) -> bool {
        self.evaluates_after(done) || done.is_multiple_of(self.steps.div_ceil(LOG_ROWS))
    }

    pub fn evaluates_after(&self, done: u64) -> bool {
        done == self.steps || done.is_multiple_of(self.evaluate_every)
    }
}
