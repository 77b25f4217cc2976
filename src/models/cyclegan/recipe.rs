//! Ways to train the segmenter.

use serde::Serialize;

use super::{CycleGanConfig, SegmenterConfig, StepConfig};
use crate::data::eyes::Augmentation;
use crate::train::{Length, Plan, Schedule};

/// Networks and how to train them. The default is the paper's networks, on a plan that suits a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SegmentationRecipe {
    /// The length, the batch and the rates. Its seed also decides the first weights.
    #[serde(skip)]
    pub plan: Plan,
    /// The networks and their preprocessing. The kind of labels is taken from the data.
    #[serde(flatten)]
    pub segmenter: SegmenterConfig,
    /// What is done to each training image.
    pub augmentation: Augmentation,
    /// Whether an image is shown with its own masks, or with those of a random image.
    pub paired: bool,
    /// The weight of the distance between an image and its translation there and back.
    pub cycle_weight: f64,
    /// The weight of the distance between a translation and the other side of its pair. Unused if unpaired.
    pub paired_weight: f64,
    /// Whether that distance is squared. L1 pushes as hard on a background that is nearly right as on a missed
    /// pupil, which can saturate a small network's tanh on "no pupil" for good.
    pub squared_pairs: bool,
}

impl Default for SegmentationRecipe {
    fn default() -> Self {
        let StepConfig { learning_rate, cycle_weight, paired_weight, squared_pairs } = StepConfig::default();
        Self {
            plan: Plan::new(Length::Steps(4000), 1, learning_rate),
            segmenter: SegmenterConfig::default(),
            augmentation: Augmentation::ALL,
            paired: true,
            cycle_weight,
            paired_weight,
            squared_pairs,
        }
    }
}

impl SegmentationRecipe {
    /// The paper's length and threshold: 200 epochs, and 0.9.
    pub fn paper() -> Self {
        let mut recipe = Self::default();
        recipe.plan.length = Length::Epochs(200);
        recipe.segmenter.threshold = 0.9;
        recipe
    }

    /// Small networks that learn the synthetic eye in a minute or two.
    pub fn small() -> Self {
        let network = CycleGanConfig { width: 16, blocks: 2 };
        Self {
            plan: Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Steps(1400), 1, 0.0007) },
            segmenter: SegmenterConfig { network, ..SegmenterConfig::default() },
            paired_weight: 300.0,
            squared_pairs: true,
            ..Self::default()
        }
    }
}
