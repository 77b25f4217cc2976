//! The segmenters that tables 1 and 2 of the paper compare.

use super::CycleGanRecipe;
use crate::data::eyes::{EyeDataset, LabelledImage};

/// Which images a segmenter is trained on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrainingImages {
    /// Those of the data set.
    Real,
    /// What a [`DataGenerator`](super::DataGenerator) made of them.
    Generated,
    /// The real ones, followed by the generated ones.
    Both,
}

/// One way to train a segmenter in the paper's comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    /// What it is trained on.
    pub images: TrainingImages,
    /// Whether an image is shown with its own label.
    pub paired: bool,
}

impl Variant {
    /// A name for its run, such as `real-unpaired`.
    pub fn name(self) -> String {
        let images = match self.images {
            TrainingImages::Real => "real",
            TrainingImages::Generated => "generated",
            TrainingImages::Both => "both",
        };
        let pairing = if self.paired { "paired" } else { "unpaired" };
        format!("{images}-{pairing}")
    }

    /// `base` with this variant's pairing.
    pub fn recipe(self, base: &CycleGanRecipe) -> CycleGanRecipe {
        CycleGanRecipe { paired: self.paired, ..base.clone() }
    }

    /// Its data set. Every variant is scored on the real validation images.
    pub fn dataset(self, real: &EyeDataset, generated: &[LabelledImage]) -> EyeDataset {
        let train = match self.images {
            TrainingImages::Real => real.train.clone(),
            TrainingImages::Generated => generated.to_vec(),
            TrainingImages::Both => [&real.train, generated].concat(),
        };
        EyeDataset { train, val: real.val.clone(), kind: real.kind }
    }
}
