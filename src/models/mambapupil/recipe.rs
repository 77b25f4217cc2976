//! The hyperparameters of training a tracker, and their presets.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Architecture, Head, MambaPupilConfig, Tracker, TrackerConfig, TrackingLoss};
use crate::Result;
use crate::data::events::{Augment, Region};
use crate::train::{Length, Plan, Schedule, StoredSettings};

/// A network and how to train it. The default learns from a few recordings on a CPU: the paper's network with a
/// heat-map head, on warped events mixed with those of the synthetic eye.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackingRecipe {
    /// The length, the batch and the rates. Its seed also decides the first weights.
    #[serde(skip, default = "default_plan")]
    pub plan: Plan,
    /// The network and its preprocessing.
    #[serde(flatten)]
    pub tracker: TrackerConfig,
    /// Where the eye is in the recordings; by default the whole sensor.
    pub region: Option<Region>,
    /// The steps from one training window to the next.
    pub stride: usize,
    /// The augmentations of training windows.
    pub augment: BTreeSet<Augment>,
    /// The probability that a window of the synthetic eye takes the place of one of the data's.
    pub synthetic_share: f64,
    /// The loss on the positions. A heat-map head adds cross-entropies to it.
    pub loss: TrackingLoss,
}

impl Default for TrackingRecipe {
    fn default() -> Self {
        use Augment::{Affine, Cutout, Decoy, Noise, Phase, Reverse, Speed};
        Self {
            plan: default_plan(),
            tracker: with_heat_map(MambaPupilConfig::default()),
            augment: [Phase, Speed, Reverse, Affine, Noise, Decoy, Cutout].into(),
            synthetic_share: 0.6,
            ..Self::paper()
        }
    }
}

impl TrackingRecipe {
    /// The paper's: its network and augmentations, for 1,000 epochs of batch 32 with warm restarts.
    pub fn paper() -> Self {
        let plan = Plan {
            schedule: Schedule::WarmRestarts { epochs: 8 },
            // From 0.002 down to 1e-6.
            min_rate_ratio: 5e-4,
            evaluate_every: Some(Length::Epochs(2)),
            ..Plan::new(Length::Epochs(1000), 32, 0.002)
        };
        Self {
            plan,
            tracker: TrackerConfig::default(),
            region: None,
            stride: 5,
            augment: Augment::PAPER.into(),
            synthetic_share: 0.0,
            loss: TrackingLoss::MeanDistance,
        }
    }

    /// The paper's, cut to what a CPU can do for each [`Variant`](super::Variant): 800 steps of batch 2, down one
    /// cosine.
    pub fn paper_short() -> Self {
        let paper = Self::paper();
        let plan = Plan {
            schedule: Schedule::Cosine,
            length: Length::Steps(800),
            batch: 2,
            evaluate_every: Some(Length::Steps(500)),
            ..paper.plan
        };
        Self { plan, ..paper }
    }

    /// [`paper_short`](Self::paper_short) with a small network, windows of 10 steps and 20 optimizer steps: a
    /// quick pass that learns little.
    pub fn paper_small() -> Self {
        let mut recipe = Self::paper_short();
        recipe.plan.length = Length::Steps(20);
        recipe.tracker.window = 10;
        recipe.tracker.network = Architecture::MambaPupil(MambaPupilConfig::small());
        recipe
    }

    /// The default for a [`LiveTracker`](super::LiveTracker): causal, and narrower, so that a step is quick.
    pub fn live() -> Self {
        let network = MambaPupilConfig { channels: [32, 64, 128], ..Default::default() };
        let plan = Plan { length: Length::Steps(2000), ..Self::default().plan };
        Self { plan, tracker: with_heat_map(network).causal(), ..Self::default() }
    }

    /// The default with a small network and no synthetic windows. It trains in a minute or two.
    pub fn small() -> Self {
        Self {
            plan: Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Steps(600), 4, 0.004) },
            tracker: with_heat_map(MambaPupilConfig::small()),
            synthetic_share: 0.0,
            ..Self::default()
        }
    }

    /// The recipe that a checkpoint was made with, to resume it.
    pub fn stored(settings: &StoredSettings) -> Result<Self> {
        Ok(Self { plan: settings.plan()?, ..settings.parse()? })
    }

    /// The same recipe for fine-tuning `trained`: with its network and frames, at a quarter of the rate and of
    /// the length. [`TrackingTask::start_from`](super::TrackingTask::start_from) takes its weights.
    pub fn fine_tuning(self, trained: &Tracker) -> Self {
        Self { plan: self.plan.for_fine_tuning(), tracker: *trained.config(), ..self }
    }
}

fn default_plan() -> Plan {
    Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Steps(1000), 4, 0.002) }
}

fn with_heat_map(network: MambaPupilConfig) -> TrackerConfig {
    let network = MambaPupilConfig { head: Head::HeatMap, dropout: 0.0, band_dropout: 0.0, ..network };
    TrackerConfig {
        network: Architecture::MambaPupil(network),
        window: 20,
        tracking_factor: 3,
        ..Default::default()
    }
}
