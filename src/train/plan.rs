//! How long and how fast to train.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::optim::{CosineWarmRestarts, RateSchedule};

const MAX_STEPS: u64 = 1 << 40;
/// The log has about this many rows, however long the run.
const LOG_ROWS: u64 = 200;
const MIN_EVALUATIONS: u64 = 10;
const MAX_STEPS_BETWEEN_EVALUATIONS: u64 = 500;
/// A custom schedule is sampled at even intervals in a run that has more steps than this.
const MAX_FINGERPRINTED_RATES: u64 = 1 << 20;
/// Checkpoints store [`Plan::min_rate_ratio`] only if it differs from this, so this cannot change.
const DEFAULT_MIN_RATE_RATIO: f64 = 5e-4;

/// A length of training.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// Optimizer steps.
    Steps(u64),
    /// Passes over the samples.
    Epochs(u64),
}

/// The built-in learning-rate schedules, which fit themselves to a run's length and can be read back from its
/// checkpoint. [`RunOptions::schedule`](super::RunOptions::schedule) takes any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// The rate stays as it is.
    Constant,
    /// Cosine annealing over the whole run.
    Cosine,
    /// Cosine annealing with warm restarts. Each period is twice as long as the one before.
    WarmRestarts {
        /// The length of the first period.
        epochs: u32,
    },
}

/// The hyperparameters that every model has: length, batch size, learning rates and seed.
///
/// ```
/// # use oculograd::train::{Length, Plan, Schedule};
/// let plan = Plan {
///     schedule: Schedule::Cosine,
///     warmup: Some(Length::Epochs(4)),
///     ..Plan::new(Length::Epochs(40), 32, 1e-3)
/// };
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
    /// The peak learning rate: that of the first step, or of the first after the warm-up.
    pub learning_rate: f64,
    /// How the rate changes from there on.
    pub schedule: Schedule,
    /// The rate that a cosine anneals toward, divided by the peak rate: from 0 to 1, and 0.0005 by default.
    pub min_rate_ratio: f64,
    /// A [linear warm-up](RateSchedule::with_warmup) before the schedule starts. It is part of `length`.
    pub warmup: Option<Length>,
    /// By default a tenth of the run, and at most 500 steps. The last step is always evaluated.
    pub evaluate_every: Option<Length>,
    /// By default at each evaluation, but one of more than 10 MB at most every 30 seconds. It has no effect on the
    /// result.
    pub checkpoint_every: Option<Length>,
}

impl Plan {
    /// A plan with seed 0, a constant rate, no warm-up and the default intervals.
    pub fn new(length: Length, batch: usize, learning_rate: f64) -> Self {
        Self {
            seed: 0,
            batch,
            length,
            learning_rate,
            schedule: Schedule::Constant,
            min_rate_ratio: DEFAULT_MIN_RATE_RATIO,
            warmup: None,
            evaluate_every: None,
            checkpoint_every: None,
        }
    }

    /// The same plan at a quarter of the rate, the length and the warm-up, for starting from trained weights.
    pub fn for_fine_tuning(self) -> Self {
        let quarter = |length| match length {
            Length::Steps(steps) => Length::Steps(steps.div_ceil(4)),
            Length::Epochs(epochs) => Length::Epochs(epochs.div_ceil(4)),
        };
        Self {
            length: quarter(self.length),
            warmup: self.warmup.map(quarter),
            learning_rate: self.learning_rate / 4.0,
            ..self
        }
    }

    /// Checks the plan, and converts its lengths to steps for a data set of this many samples.
    pub(super) fn resolve(&self, samples: usize) -> Result<ResolvedPlan> {
        let Self { seed, batch, learning_rate, schedule, min_rate_ratio, .. } = *self;
        ensure!(samples > 0 && batch > 0, "train", "cannot make batches of {batch} from {samples} samples");
        ensure!(
            learning_rate.is_finite() && learning_rate > 0.0,
            "train",
            "{learning_rate} is not a learning rate"
        );
        ensure!(
            (0.0..=1.0).contains(&min_rate_ratio),
            "train",
            "min_rate_ratio must be 0 to 1, not {min_rate_ratio}"
        );
        let steps_per_epoch = samples.div_ceil(batch) as u64;
        let in_steps = |length| {
            let steps = match length {
                Length::Steps(steps) => steps,
                Length::Epochs(epochs) => epochs.saturating_mul(steps_per_epoch),
            };
            ensure!(
                (1..=MAX_STEPS).contains(&steps),
                "train",
                "lengths are 1 to {MAX_STEPS} steps, not {steps}"
            );
            Ok(steps)
        };
        let steps = in_steps(self.length)?;
        let warmup_steps = self.warmup.map(in_steps).transpose()?;
        if let Some(warmup) = warmup_steps {
            ensure!(warmup <= steps, "train", "a warm-up of {warmup} steps is longer than the run's {steps}");
        }
        let default_interval = steps.div_ceil(MIN_EVALUATIONS).min(MAX_STEPS_BETWEEN_EVALUATIONS);
        Ok(ResolvedPlan {
            seed,
            batch,
            steps,
            learning_rate,
            schedule,
            min_rate_ratio: Some(min_rate_ratio).filter(|&ratio| ratio != DEFAULT_MIN_RATE_RATIO),
            warmup_steps,
            evaluate_every: self.evaluate_every.map_or(Ok(default_interval), in_steps)?,
            checkpoint_every: self.checkpoint_every.map(in_steps).transpose()?,
            steps_per_epoch,
        })
    }
}

/// A [`Plan`] with its lengths in steps. The fields that it serializes must not change when a run is resumed.
///
/// They share one namespace with a task's own settings, which may well have a `warmup`: hence the longer keys.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct ResolvedPlan {
    pub seed: u64,
    pub batch: usize,
    pub steps: u64,
    learning_rate: f64,
    schedule: Schedule,
    /// `None` for the default.
    #[serde(rename = "schedule_min_rate_ratio", skip_serializing_if = "Option::is_none")]
    min_rate_ratio: Option<f64>,
    #[serde(rename = "schedule_warmup_steps", skip_serializing_if = "Option::is_none")]
    warmup_steps: Option<u64>,
    evaluate_every: u64,
    #[serde(skip)]
    pub checkpoint_every: Option<u64>,
    #[serde(skip)]
    steps_per_epoch: u64,
}

impl ResolvedPlan {
    /// A plan that resolves to this one.
    pub fn to_plan(self) -> Plan {
        Plan {
            seed: self.seed,
            batch: self.batch,
            length: Length::Steps(self.steps),
            learning_rate: self.learning_rate,
            schedule: self.schedule,
            min_rate_ratio: self.min_rate_ratio.unwrap_or(DEFAULT_MIN_RATE_RATIO),
            warmup: self.warmup_steps.map(Length::Steps),
            evaluate_every: Some(Length::Steps(self.evaluate_every)),
            checkpoint_every: self.checkpoint_every.map(Length::Steps),
        }
    }

    /// The learning rate of a step, counted from 0. A `custom` schedule takes the place of the built-in one.
    pub fn rate(&self, step: u64, custom: Option<&dyn RateSchedule>) -> f64 {
        let schedule = ScheduleFn(|step| match custom {
            Some(custom) => custom.rate(step),
            None => self.built_in_rate(step),
        });
        match self.warmup_steps {
            Some(warmup) => schedule.with_warmup(warmup as f64).rate(step as f64),
            None => schedule.rate(step as f64),
        }
    }

    /// `step` is counted from the end of the warm-up.
    fn built_in_rate(&self, step: f64) -> f64 {
        let peak = self.learning_rate;
        let floor = peak * self.min_rate_ratio.unwrap_or(DEFAULT_MIN_RATE_RATIO);
        let cosine = |first_period| CosineWarmRestarts { peak, floor, first_period, growth: 2 };
        match self.schedule {
            Schedule::Constant => peak,
            Schedule::Cosine => {
                // A warm-up that fills the whole run still needs the cosine's first rate.
                let remaining_steps = (self.steps - self.warmup_steps.unwrap_or(0)).max(1);
                cosine(remaining_steps as f64).rate(step)
            }
            Schedule::WarmRestarts { epochs } => {
                cosine(epochs.into()).rate(step / self.steps_per_epoch as f64)
            }
        }
    }

    /// What a checkpoint stores of a `custom` schedule, which is code and cannot be serialized: a checksum of the
    /// rates that it gives in this run. Fails if one of them is not a learning rate.
    pub fn fingerprint(&self, custom: &dyn RateSchedule) -> Result<String> {
        // FNV-1a.
        let mut checksum: u32 = 0x811c_9dc5;
        let stride = self.steps.div_ceil(MAX_FINGERPRINTED_RATES) as usize;
        for step in (0..self.steps).step_by(stride) {
            let rate = self.rate(step, Some(custom));
            ensure!(rate.is_finite() && rate >= 0.0, "train", "the schedule gives {rate} for step {step}");
            // As `f32`, so that the last bit of another machine's `cos` or `powf` does not count.
            for byte in (rate as f32).to_le_bytes() {
                checksum = (checksum ^ u32::from(byte)).wrapping_mul(0x0100_0193);
            }
        }
        let [first, last] = [0, self.steps - 1].map(|step| self.rate(step, Some(custom)) as f32);
        Ok(format!("rates from {first} to {last} with checksum {checksum:08x}"))
    }

    pub fn epochs(&self, steps_done: u64) -> f64 {
        steps_done as f64 / self.steps_per_epoch as f64
    }

    pub fn logs_after(&self, steps_done: u64) -> bool {
        self.evaluates_after(steps_done) || steps_done.is_multiple_of(self.steps.div_ceil(LOG_ROWS))
    }

    pub fn evaluates_after(&self, steps_done: u64) -> bool {
        steps_done == self.steps || steps_done.is_multiple_of(self.evaluate_every)
    }
}

/// A closure as a schedule.
struct ScheduleFn<F>(F);

impl<F: Fn(f64) -> f64> RateSchedule for ScheduleFn<F> {
    fn rate(&self, position: f64) -> f64 {
        self.0(position)
    }
}
