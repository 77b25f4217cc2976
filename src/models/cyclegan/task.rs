//! The training task that segmentation, generation and refinement share.

use std::sync::Arc;

use crc32fast::Hasher;
use serde_json::{Value, json};

use super::dataset::{TrainingPairs, dequantize};
use super::translator::{ModelFormat, Translator};
use super::{
    CycleGan, CycleGanLosses, CycleGanRecipe, CycleGanTrainer, ImagePool, StepConfig, TranslatorConfig,
};
use crate::data::eyes::{Augmentation, GreyImage, LabelledImage};
use crate::error::ensure;
use crate::models::fingerprint::{fingerprint, weights_fingerprint};
use crate::models::provenance::Provenance;
use crate::nn::{Module, Visitor, Weights};
use crate::train::{Dataset, Goal, Metrics, StoredSettings, Task, is_checkpoint, weights_in_checkpoint};
use crate::{Device, Error, Result, Rng, Tensor};

/// A [`CycleGanTrainer`] with its pools and its data, for a [`Run`](crate::train::Run). `P` is its application.
pub struct CycleGanTask<P> {
    trainer: CycleGanTrainer,
    pools: Vec<ImagePool>,
    config: TranslatorConfig,
    device: Device,
    train: Arc<TrainingPairs>,
    settings: Value,
    trained_on: Provenance,
    /// The identities of the validation images.
    validation: Vec<u64>,
    pub(super) application: P,
}

/// What differs among the three CycleGANs once they have their training pairs: the model file, the validation
/// data and the metrics.
pub(super) trait Application {
    const FORMAT: ModelFormat;
    const GOAL: Goal;

    fn evaluate(&self, translator: Translator) -> Result<Metrics>;

    /// Fits settings such as the mask threshold to the current weights, or gives `None` to keep the recipe's.
    fn calibrate(&self, _translator: &dyn Fn() -> Result<Translator>) -> Result<Option<TranslatorConfig>> {
        Ok(None)
    }
}

#[allow(private_bounds)]
impl<P: Application> CycleGanTask<P> {
    /// Makes networks with random weights. The two sides are the training and the validation images.
    pub(super) fn from_parts(
        recipe: &CycleGanRecipe,
        config: TranslatorConfig,
        (train, application): (TrainingPairs, P),
        [train_data, val_data]: [Side; 2],
        device: Device,
    ) -> Result<Self> {
        let CycleGanRecipe { plan, paired, pool, fits_threshold, .. } = *recipe;
        let mut step = StepConfig { learning_rate: plan.learning_rate, ..recipe.step };
        if !paired {
            step =
                StepConfig { paired_weight: 0.0, mask_weight: 0.0, edge_weight: 0.0, cycled: None, ..step };
        }
        let Augmentation { augments, chance, scenes } = &recipe.augmentation;
        ensure!(
            (0.0..=1.0).contains(chance),
            "CycleGAN",
            "an augmentation's chance must be 0 to 1, not {chance}"
        );
        let model = CycleGan::new(config.network, &mut Rng::new(plan.seed))?;
        model.to_device(device)?;
        let pools =
            (0..2).filter(|_| pool > 0).map(|_| ImagePool::new(pool, config.encoding()?.shape(), device));
        let settings = json!({
            "model": config, "step": step, "paired": paired, "pool": pool, "fits_threshold": fits_threshold,
            "augmentation": { "augments": augments, "chance": chance, "scenes": Side::of_images(scenes).fingerprint },
            "data": { "train": train_data.fingerprint, "val": val_data.fingerprint },
        });
        let trainer = CycleGanTrainer::new(model, step)?;
        let pools = pools.collect::<Result<_>>()?;
        let trained_on = Provenance::of(train_data.identities);
        let validation = val_data.identities;
        Ok(Self {
            trainer,
            pools,
            config,
            device,
            train: Arc::new(train),
            settings,
            trained_on,
            validation,
            application,
        })
    }

    /// The settings in a model file or a checkpoint of this kind.
    pub fn config_in(file: &Weights) -> Result<TranslatorConfig> {
        if is_checkpoint(file) {
            return Ok(CycleGanRecipe::stored(&StoredSettings::of(file)?)?.model);
        }
        P::FORMAT.file.content(file)
    }

    /// Starts from the generators in a model file or a checkpoint of this kind, to fine-tune them. The other
    /// networks start anew.
    pub fn start_from(&mut self, file: &Weights) -> Result<()> {
        let own = self.config.network;
        let given = Self::config_in(file)?.network;
        ensure!(own == given, "fine-tuning", "the trained network is {}, not {}", json!(given), json!(own));
        let generators = &self.trainer.model.generators;
        if is_checkpoint(file) {
            generators.load(&weights_in_checkpoint(file, "model.generators", P::GOAL)?)?;
        } else {
            P::FORMAT.stored(generators).load(file)?;
        }
        self.settings["init"] = json!(weights_fingerprint(file)?);
        Provenance::in_file(file).note_overlap(&self.validation, &mut self.settings);
        Ok(())
    }

    /// A copy of the current generators, for inference.
    pub(super) fn translator(&self) -> Result<Translator> {
        Translator::new(P::FORMAT, &self.model()?, self.device)
    }
}

impl<P> Module for CycleGanTask<P> {
    fn visit(&self, visitor: &mut Visitor) {
        self.trainer.visit(visitor);
        visitor.part("pools", &self.pools);
    }
}

impl<P: Application> Task for CycleGanTask<P> {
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

    fn step(&mut self, batch: &[Tensor], mut rng: Rng) -> Result<Vec<Tensor>> {
        let [a, b] = batch else {
            return Err(Error::invalid("CycleGAN", "a batch is two tensors, one for each domain"));
        };
        let mut through_pool = |direction: usize, fakes: &Tensor| match self.pools.get(direction) {
            Some(pool) => pool.exchange(fakes, &mut rng),
            None => Ok(fakes.clone()),
        };
        let CycleGanLosses { generators, critics } =
            self.trainer.step_with_fakes(&dequantize(a)?, &dequantize(b)?, &mut through_pool)?;
        Ok(vec![generators, critics])
    }

    fn is_capturable(&self) -> bool {
        true
    }

    fn evaluate(&self) -> Result<Metrics> {
        self.application.evaluate(self.translator()?)
    }

    fn goal(&self) -> Goal {
        P::GOAL
    }

    fn model(&self) -> Result<Weights> {
        let stamp = |config| P::FORMAT.stamp(&self.trainer.model.generators, &config);
        let calibrated =
            self.application.calibrate(&|| Translator::new(P::FORMAT, &stamp(self.config)?, self.device))?;
        Ok(self.trained_on.stamp(stamp(calibrated.unwrap_or(self.config))?))
    }
}

pub(super) fn ensure_not_empty(counts: &[usize]) -> Result<()> {
    ensure!(!counts.contains(&0), "CycleGAN", "training and validation each need an image");
    Ok(())
}

/// What identifies some images, at their full size.
pub(super) struct Side {
    /// For the run's settings.
    pub fingerprint: String,
    pub identities: Vec<u64>,
}

impl Side {
    pub(super) fn of_images(images: &[GreyImage]) -> Self {
        Self::of(images.iter().map(|image| (image.checksum(), image.identity())).collect())
    }

    pub(super) fn of_samples(samples: &[LabelledImage], with_labels: bool) -> Self {
        let describe = |sample: &LabelledImage| {
            let mut checksums = sample.checksums();
            if with_labels {
                checksums.image.combine(&checksums.label);
            }
            (checksums.image, checksums.identity)
        };
        Self::of(samples.iter().map(describe).collect())
    }

    fn of(images: Vec<(Hasher, u64)>) -> Self {
        let fingerprint = fingerprint(&images, "images", |(own, _), checksum| checksum.combine(own));
        Self { fingerprint, identities: images.into_iter().map(|(_, identity)| identity).collect() }
    }
}
