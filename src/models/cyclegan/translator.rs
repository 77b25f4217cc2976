//! Trained generators with their preprocessing, to and from a model file: what the three models share.

use serde::{Deserialize, Serialize};

use super::{CycleGanConfig, Generator};
use crate::data::eyes::{Encoding, EyeMasks, LabelKind, Size};
use crate::error::ensure;
use crate::models::limits::check_sizes;
use crate::nn::{Mode, Module, Visitor, Weights};
use crate::train::FileFormat;
use crate::{Device, Error, Result, Rng, Tensor, no_grad};

/// All that is needed to rebuild one of the three models but its weights. The default is the paper's segmenter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TranslatorConfig {
    /// The sizes of the networks.
    pub network: CycleGanConfig,
    /// The side of the square that images are scaled to: a multiple of 32, up to 256.
    pub size: usize,
    /// Whether inputs have [contrast views](Encoding::with_contrast_views).
    #[serde(default)]
    pub contrast_views: bool,
    /// The output, on a scale from 0 to 1, above which a pixel is in a mask.
    pub threshold: f64,
    /// Whether only the largest connected component of each mask is kept.
    pub largest_only: bool,
    /// What the labels marked in training, and so what the model marks.
    pub labels: LabelKind,
}

impl Default for TranslatorConfig {
    fn default() -> Self {
        let network = CycleGanConfig::default();
        Self {
            network,
            size: 64,
            contrast_views: false,
            threshold: 0.9,
            largest_only: false,
            labels: LabelKind::FourClasses,
        }
    }
}

impl TranslatorConfig {
    fn check(&self) -> Result<(), String> {
        let Self { network: CycleGanConfig { width, blocks, .. }, size, threshold, .. } = *self;
        check_sizes(&[("the width", width, 128), ("the blocks", blocks, 32), ("the size", size, 256)])?;
        if !size.is_multiple_of(32) {
            return Err(format!("the size must be a multiple of 32, not {size}"));
        }
        if !(0.0..=1.0).contains(&threshold) {
            return Err(format!("the threshold must be 0 to 1, not {threshold}"));
        }
        Ok(())
    }

    pub(super) fn checked(self) -> Result<Self> {
        self.check().map(|()| self).map_err(|problem| Error::invalid("CycleGAN", problem))
    }

    pub(super) fn encoding(&self) -> Result<Encoding> {
        let plain = Encoding::new(self.size, self.labels)?;
        Ok(if self.contrast_views { plain.with_contrast_views() } else { plain })
    }

    /// The masks in a generator's output.
    pub(super) fn masks(&self, output: &[f32], size: Size) -> Result<EyeMasks> {
        let masks = self.encoding()?.decode(output, size, self.threshold as f32)?;
        if !self.largest_only {
            return Ok(masks);
        }
        Ok(EyeMasks { pupil: masks.pupil.largest_part(), eye: masks.eye.map(|eye| eye.largest_part()) })
    }
}

/// A kind of model file, and how many of the two generators it holds.
#[derive(Clone, Copy)]
pub(super) struct ModelFormat {
    pub file: FileFormat,
    pub directions: usize,
}

impl ModelFormat {
    pub fn stamp(&self, generators: &[Generator], config: &TranslatorConfig) -> Result<Weights> {
        self.file.stamp(self.stored(generators).weights(), config)
    }

    pub fn stored<'a>(&self, generators: &'a [Generator]) -> impl Module + 'a {
        StoredGenerators(&generators[..self.directions])
    }
}

/// The generators as a model file holds them. With only one, its keys have no index in front.
struct StoredGenerators<'a>(&'a [Generator]);

impl Module for StoredGenerators<'_> {
    fn visit(&self, visitor: &mut Visitor) {
        match self.0 {
            [only] => only.visit(visitor),
            both => both.visit(visitor),
        }
    }
}

#[derive(Debug)]
pub(super) struct Translator {
    generators: Vec<Generator>,
    pub config: TranslatorConfig,
    device: Device,
}

impl Translator {
    pub fn new(format: ModelFormat, file: &Weights, device: Device) -> Result<Self> {
        let config: TranslatorConfig = format.file.content(file)?;
        config.check().map_err(|problem| file.refuse(problem))?;
        let generators = (0..format.directions).map(|_| Generator::new(config.network, &mut Rng::new(0)));
        let generators = generators.collect::<Result<Vec<_>>>()?;
        generators.to_device(device)?;
        format.stored(&generators).load(file)?;
        Ok(Self { generators, config, device })
    }

    /// Applies a generator to one encoded image: direction 0 is from A to B, and 1 from B to A.
    pub fn translate(&self, direction: usize, encoded: &[f32]) -> Result<Vec<f32>> {
        let input = Tensor::from_slice(encoded, &self.config.encoding()?.shape())?;
        let input = input.unsqueeze(0)?.to_device(self.device)?;
        let output = no_grad(|| self.generators[direction].forward(&input, &Mode::Eval))?.to_vec::<f32>()?;
        ensure!(
            output.iter().all(|x| x.is_finite()),
            "CycleGAN",
            "the weights give images that are not finite"
        );
        Ok(output)
    }
}
