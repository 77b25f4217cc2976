//! The hyperparameters of the three CycleGANs, and their presets.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{CycleGanConfig, StepConfig, TranslatorConfig};
use crate::Result;
use crate::data::eyes::Augment::{
    Blink, Blur, Contrast, Dilation, Flip, Lighting, Noise, Reflections, Scale, Shapes,
};
use crate::data::eyes::{Augment, Augmentation};
use crate::train::{Length, Plan, Schedule, StoredSettings};

/// What a recipe is made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preset {
    /// The paper's sizes, trained in the best way that we know for a CPU.
    #[default]
    Standard,
    /// The paper's sizes and training: 200 epochs of batch 1 at a constant rate.
    Paper,
    /// Small networks that learn the synthetic eye in a minute or two.
    Small,
}

/// Networks and how to train them.
#[derive(Clone, Debug, PartialEq)]
pub struct CycleGanRecipe {
    /// The length, the batch and the rates. Its seed also decides the first weights.
    pub plan: Plan,
    /// The networks and their preprocessing. The kind of labels is taken from the data.
    pub model: TranslatorConfig,
    /// The augmentation of training images.
    pub augmentation: Augmentation,
    /// Whether an image is shown with its own pair. If not, the losses that need one are off.
    pub paired: bool,
    /// The losses. The rate is taken from the plan.
    pub step: StepConfig,
    /// The fakes that each critic's [`ImagePool`](super::ImagePool) holds, or 0 for no pools.
    pub pool: usize,
    /// Whether a paired segmenter gets the threshold that finds the pupils of its training images best, in place
    /// of the model's.
    pub fits_threshold: bool,
}

impl CycleGanRecipe {
    /// For a [`SegmentationTask`](super::SegmentationTask).
    pub fn segmentation(preset: Preset) -> Self {
        let improved = Self {
            model: TranslatorConfig { contrast_views: true, ..TranslatorConfig::default() },
            augmentation: Augmentation::of([Scale, Dilation, Blink, Lighting]),
            step: StepConfig { mask_weight: 100.0, cycled: Some(1), ..StepConfig::default() },
            fits_threshold: true,
            ..Self::paper(Augment::PAPER)
        };
        match preset {
            Preset::Standard => improved.tuned(preset, 2400, 16, 0.001),
            Preset::Paper => Self::paper(Augment::PAPER),
            Preset::Small => improved.tuned(preset, 800, 8, 0.003),
        }
    }

    /// For a [`GenerationTask`](super::GenerationTask).
    pub fn generation(preset: Preset) -> Self {
        let paper = Self { paired: false, ..Self::paper([Flip]) };
        match preset {
            Preset::Standard => paper.tuned(preset, 2000, 1, 0.0002).residual(),
            Preset::Paper => paper,
            Preset::Small => paper.tuned(preset, 1000, 1, 0.0005).residual(),
        }
    }

    /// For a [`RefinementTask`](super::RefinementTask).
    pub fn refinement(preset: Preset) -> Self {
        let mut paper = Self::paper([Flip, Contrast, Reflections, Shapes, Blur, Noise]);
        paper.model.size = if preset == Preset::Small { 64 } else { 256 };
        paper.augmentation.chance = 0.75;
        let improved = Self {
            model: TranslatorConfig {
                network: CycleGanConfig { gated: true, ..paper.model.network },
                contrast_views: true,
                ..paper.model
            },
            step: StepConfig { paired_weight: 300.0, edge_weight: 1000.0, cycled: Some(1), ..paper.step },
            ..paper.clone()
        };
        match preset {
            Preset::Standard => improved.tuned(preset, 2000, 4, 0.001).residual(),
            Preset::Paper => paper,
            Preset::Small => improved.tuned(preset, 800, 4, 0.002).residual(),
        }
    }

    /// The recipe that a checkpoint was made with, to resume it. Scenes to reflect are data, and are not stored.
    pub fn stored(settings: &StoredSettings) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stored {
            model: TranslatorConfig,
            augmentation: StoredAugmentation,
            paired: bool,
            step: StepConfig,
            pool: usize,
            fits_threshold: bool,
        }
        #[derive(Deserialize)]
        struct StoredAugmentation {
            augments: BTreeSet<Augment>,
            chance: f64,
        }
        let Stored { model, augmentation, paired, step, pool, fits_threshold } = settings.parse()?;
        let augmentation =
            Augmentation { chance: augmentation.chance, ..Augmentation::of(augmentation.augments) };
        Ok(Self { plan: settings.plan()?, model, augmentation, paired, step, pool, fits_threshold })
    }

    /// The same recipe for fine-tuning a trained model, at a quarter of the rate and of the length.
    /// [`CycleGanTask::start_from`](super::CycleGanTask::start_from) takes its weights.
    pub fn fine_tuning(self, trained: TranslatorConfig) -> Self {
        Self { plan: self.plan.for_fine_tuning(), model: trained, ..self }
    }

    fn paper(augments: impl IntoIterator<Item = Augment>) -> Self {
        let step = StepConfig::default();
        let model = TranslatorConfig::default();
        let plan = Plan::new(Length::Epochs(200), 1, step.learning_rate);
        Self {
            plan,
            model,
            augmentation: Augmentation::of(augments),
            paired: true,
            step,
            pool: 100,
            fits_threshold: false,
        }
    }

    fn tuned(mut self, preset: Preset, steps: u64, batch: usize, rate: f64) -> Self {
        self.plan = Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Steps(steps), batch, rate) };
        self.model.threshold = 0.5;
        self.model.largest_only = true;
        if preset == Preset::Small {
            self.model.network = CycleGanConfig { width: 16, blocks: 2, ..self.model.network };
        }
        self
    }

    fn residual(mut self) -> Self {
        self.model.network.residual = true;
        self
    }
}
