//! A generator with its preprocessing: from an image to masks, and to and from a model file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{CycleGanConfig, Generator};
use crate::data::eyes::{Encoding, EyeMasks, GreyImage, LabelKind};
use crate::error::ensure;
use crate::models::limits::check_sizes;
use crate::nn::{Mode, Module, Weights};
use crate::train::FileFormat;
use crate::{Device, Error, Result, Rng, Tensor, no_grad};

const FORMAT: FileFormat = FileFormat { kind: "CycleGAN segmenter", version: 1 };

/// All that is needed to rebuild a [`Segmenter`] but its weights. The default has the paper's sizes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmenterConfig {
    /// The sizes of the networks.
    pub network: CycleGanConfig,
    /// The side of the square that images are scaled to: a multiple of 32, up to 256.
    pub size: usize,
    /// The output, on a scale from 0 to 1, above which a pixel is in a mask.
    pub threshold: f64,
    /// What the labels marked in training, and so what the segmenter marks.
    pub labels: LabelKind,
}

impl Default for SegmenterConfig {
    fn default() -> Self {
        Self { network: CycleGanConfig::default(), size: 64, threshold: 0.5, labels: LabelKind::FourClasses }
    }
}

impl SegmenterConfig {
    fn check(&self) -> Result<(), String> {
        let Self { network: CycleGanConfig { width, blocks }, size, threshold, .. } = *self;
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
        Encoding::new(self.size, self.labels)
    }
}

/// Finds the pupil and the eye in images of any size.
#[derive(Debug)]
pub struct Segmenter {
    generator: Generator,
    config: SegmenterConfig,
    device: Device,
}

impl Segmenter {
    /// A segmenter with the weights of a [`Generator`] from images to masks.
    pub fn new(config: SegmenterConfig, weights: &Weights, device: Device) -> Result<Self> {
        config.check().map_err(|problem| weights.refuse(problem))?;
        let generator = Generator::new(config.network, &mut Rng::new(0))?;
        generator.to_device(device)?;
        generator.load(weights)?;
        Ok(Self { generator, config, device })
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        let weights = Weights::read(path)?;
        Self::new(FORMAT.content(&weights)?, &weights, device)
    }

    /// The content of a file that [`load`](Self::load) reads.
    pub fn model_file(&self) -> Result<Weights> {
        model_file(&self.generator, &self.config)
    }

    /// What the segmenter was built from.
    pub fn config(&self) -> &SegmenterConfig {
        &self.config
    }

    /// The segmenter with another threshold, from 0 to 1.
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        Ok(Self { config: SegmenterConfig { threshold, ..self.config }.checked()?, ..self })
    }

    /// The masks of `image`, at its own size.
    pub fn segment(&self, image: &GreyImage) -> Result<EyeMasks> {
        let encoding = self.config.encoding()?;
        let input = Tensor::from_slice(&encoding.input(image), &encoding.shape())?;
        let input = input.unsqueeze(0)?.to_device(self.device)?;
        let output = no_grad(|| self.generator.forward(&input, &Mode::Eval))?.to_vec::<f32>()?;
        ensure!(
            output.iter().all(|x| x.is_finite()),
            "CycleGAN",
            "the weights give masks that are not finite"
        );
        encoding.decode(&output, image.size(), self.config.threshold as f32)
    }
}

pub(super) fn model_file(generator: &Generator, config: &SegmenterConfig) -> Result<Weights> {
    FORMAT.stamp(generator.weights(), config)
}
