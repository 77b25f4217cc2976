//! Ways to train the tracker.

use serde::Serialize;

use super::{MambaPupilConfig, TrackerConfig};
use crate::data::events::Augmentation;
use crate::train::{Length, Plan, Schedule};

/// What training descends, in shares of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TrackingLoss {
    /// The mean distance from the label, as in the authors' code.
    MeanDistance,
    /// The root of the mean squared distance, as in their paper.
    RootMeanSquare,
}

/// A network and how to train it. The default is the paper's network, on a plan that suits a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TrackingRecipe {
    /// The length, the batch and the rates. Its seed also decides the first weights.
    #[serde(skip)]
    pub plan: Plan,
    /// The network and its preprocessing.
    #[serde(flatten)]
    pub tracker: TrackerConfig,
    /// The steps from one training window to the next.
    pub stride: usize,
    /// What is done to each training window.
    pub augmentation: Augmentation,
    /// What training descends.
    pub loss: TrackingLoss,
}

impl Default for TrackingRecipe {
    fn default() -> Self {
        Self {
            plan: Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Steps(4000), 2, 0.002) },
            tracker: TrackerConfig::default(),
            stride: 5,
            augmentation: Augmentation::PAPER,
            loss: TrackingLoss::MeanDistance,
        }
    }
}

impl TrackingRecipe {
    /// The paper's: 1,000 epochs of batch 32 with warm restarts.
    pub fn paper() -> Self {
        let plan = Plan {
            schedule: Schedule::WarmRestarts { epochs: 8 },
            evaluate_every: Some(Length::Epochs(2)),
            ..Plan::new(Length::Epochs(1000), 32, 0.002)
        };
        Self { plan, ..Self::default() }
    }

    /// A small network that learns the synthetic eye in a minute or two.
    pub fn small() -> Self {
        let network =
            MambaPupilConfig { channels: [8, 16, 32], hidden: 32, head: 32, dropout: 0.0, band_dropout: 0.0 };
        Self {
            plan: Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Steps(600), 4, 0.003) },
            tracker: TrackerConfig { network, window: 20, ..TrackerConfig::default() },
            ..Self::default()
        }
    }
}
