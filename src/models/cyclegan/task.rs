//! The segmenter as something to train.

use std::sync::Arc;

use serde_json::{Value, json};

use super::pairs::TrainingPairs;
use super::segmenter::model_file;
use super::{CycleGan, CycleGanLosses, CycleGanTrainer, ImageScore, MaskScores, SegmentationRecipe};
use super::{Segmenter, SegmenterConfig, StepConfig};
use crate::data::eyes::{EyeDataset, LabelledImage};
use crate::error::ensure;
use crate::models::fingerprint::fingerprint;
use crate::models::scoring::by_name;
use crate::nn::{Module, Weights};
use crate::train::{Dataset, Goal, Metrics, Task};
use crate::{Device, Error, Result, Rng, Tensor, module};

/// A [`CycleGanTrainer`] with its data, for a [`Run`](crate::train::Run).
pub struct SegmentationTask {
    trainer: CycleGanTrainer,
    config: SegmenterConfig,
    device: Device,
    train: Arc<TrainingPairs>,
    val: Vec<LabelledImage>,
    settings: Value,
}

module!(SegmentationTask { trainer as "" });

impl SegmentationTask {
    /// Makes networks with random weights.
    pub fn new(data: EyeDataset, recipe: &SegmentationRecipe, device: Device) -> Result<Self> {
        let EyeDataset { train, val, kind } = data;
        let SegmentationRecipe {
            plan, augmentation, paired, cycle_weight, paired_weight, squared_pairs, ..
        } = *recipe;
        ensure!(
            !train.is_empty() && !val.is_empty(),
            "CycleGAN",
            "training and validation each need an image"
        );
        for weight in [cycle_weight, paired_weight] {
            ensure!(
                weight.is_finite() && weight >= 0.0,
                "CycleGAN",
                "{weight} cannot be the weight of a loss"
            );
        }
        let config = SegmenterConfig { labels: kind, ..recipe.segmenter }.checked()?;
        let mut settings = json!(SegmentationRecipe { segmenter: config, ..*recipe });
        settings["data"] = json!({ "train": describe(&train), "val": describe(&val) });

        let model = CycleGan::new(config.network, &mut Rng::new(plan.seed))?;
        model.to_device(device)?;
        let paired_weight = if paired { paired_weight } else { 0.0 };
        let trainer = CycleGanTrainer::new(
            model,
            StepConfig { learning_rate: plan.learning_rate, cycle_weight, paired_weight, squared_pairs },
        )?;
        let train =
            Arc::new(TrainingPairs { images: train, encoding: config.encoding()?, augmentation, paired });
        Ok(Self { trainer, config, device, train, val, settings })
    }

    /// A segmenter with the weights of the moment.
    pub fn segmenter(&self) -> Result<Segmenter> {
        Segmenter::new(self.config, &self.model()?, self.device)
    }

    /// The images that it is scored on.
    pub fn validation(&self) -> &[LabelledImage] {
        &self.val
    }
}

impl Task for SegmentationTask {
    fn dataset(&self) -> Arc<dyn Dataset> {
        self.train.clone()
    }

    fn device(&self) -> Device {
        self.device
    }

    fn settings(&self) -> Value {
        self.settings.clone()
    }

    fn loss_names(&self) -> &'static [&'static str] {
        &["generator_loss", "critic_loss"]
    }

    fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        self.trainer.set_learning_rate(rate)
    }

    fn step(&mut self, batch: &[Tensor], _: Rng) -> Result<Vec<Tensor>> {
        let [images, masks] = batch else {
            return Err(Error::invalid(
                "CycleGAN",
                "a batch is two tensors: images, and their encoded masks",
            ));
        };
        let CycleGanLosses { generators, critics } = self.trainer.step(images, masks)?;
        Ok(vec![generators, critics])
    }

    fn evaluate(&self) -> Result<Metrics> {
        let segmenter = self.segmenter()?;
        let score =
            |sample: &LabelledImage| ImageScore::of(&segmenter.segment(sample.image())?, &sample.masks());
        by_name(&MaskScores::of(&self.val.iter().map(score).collect::<Result<Vec<_>>>()?))
    }

    fn goal(&self) -> Goal {
        Goal::Highest("pupil_jaccard")
    }

    fn model(&self) -> Result<Weights> {
        model_file(&self.trainer.model.generators[0], &self.config)
    }
}

fn describe(images: &[LabelledImage]) -> String {
    fingerprint(images, "images", |sample, checksum| {
        checksum.update(sample.image().size().to_string().as_bytes());
        checksum.update(sample.image().pixels());
        checksum.update(sample.classes().map(|class| class as u8).pixels());
    })
}
