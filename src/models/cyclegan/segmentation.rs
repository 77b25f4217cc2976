//! Segmentation: from an image to the same image with its masks.

use std::path::Path;

use rayon::prelude::*;

use super::dataset::TrainingPairs;
use super::task::{Application, Side, ensure_not_empty};
use super::translator::{ModelFormat, Translator};
use super::{CycleGanRecipe, CycleGanTask, ImageScore, MaskScores, TranslatorConfig};
use crate::data::events::Region;
use crate::data::eyes::{EyeDataset, EyeMasks, GreyImage, LabelledImage};
use crate::models::scoring::to_metrics;
use crate::nn::Weights;
use crate::train::{FileFormat, Goal, Metrics};
use crate::{Device, Result, Rng};

/// The candidates for a fitted threshold. A tie goes to the later one, which is the nearer to 0.5.
const THRESHOLDS: [f64; 5] = [0.7, 0.3, 0.6, 0.4, 0.5];
const MAX_CALIBRATION_IMAGES: usize = 72;
/// The validation images that are at their full size at once.
const SCORED_TOGETHER: usize = 16;

/// Finds the pupil and the eye in images of any size.
#[derive(Debug)]
pub struct Segmenter(Translator);

impl Segmenter {
    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        Translator::new(Segmentation::FORMAT, &Weights::read(path)?, device).map(Self)
    }

    /// What the segmenter was built from.
    pub fn config(&self) -> &TranslatorConfig {
        &self.0.config
    }

    /// The segmenter with another threshold, from 0 to 1.
    pub fn with_threshold(mut self, threshold: f64) -> Result<Self> {
        self.0.config = TranslatorConfig { threshold, ..self.0.config }.checked()?;
        Ok(self)
    }

    /// The masks of `image`, at its own size.
    pub fn segment(&self, image: &GreyImage) -> Result<EyeMasks> {
        let config = self.config();
        config.masks(&self.0.translate(0, &config.encoding()?.input(image))?, image.size())
    }

    /// The same from the part of `image` in `region` alone.
    pub fn segment_within(&self, image: &GreyImage, region: Region) -> Result<EyeMasks> {
        self.segment(&image.cropped(region)?)?.each(|mask| Ok(mask.placed(region, image.size())))
    }
}

/// The validation data and the metrics of a [`SegmentationTask`].
pub struct Segmentation {
    val: Vec<LabelledImage>,
    /// The training images that the threshold is fitted on, if it is.
    calibration_images: Vec<LabelledImage>,
}

/// Trains a [`Segmenter`].
///
/// ```
/// use std::ops::ControlFlow;
///
/// use oculograd::train::{Existing, Length, Plan, Run};
/// use oculograd::data::synthetic;
/// use oculograd::models::cyclegan::{CycleGanRecipe, ImageScore, MaskScores, Preset, SegmentationTask};
/// use oculograd::{Device, Rng};
///
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// let data = synthetic::eye_dataset(8, 1, &mut Rng::new(0));
/// let recipe = CycleGanRecipe::segmentation(Preset::Small);
/// let mut task = SegmentationTask::new(data, &recipe, Device::Cpu)?;
/// let brief = Plan { length: Length::Steps(2), ..recipe.plan };
/// Run::new(&mut task, &brief, folder, Existing::Resume)?.train(&mut |_| ControlFlow::Continue(()))?;
///
/// let eye = &task.validation()[0];
/// let score = ImageScore::of(&task.segmenter()?.segment(eye.image())?, &eye.masks())?;
/// println!("{:?}", MaskScores::of(&[score]));
/// # Ok::<(), oculograd::Error>(())
/// ```
pub type SegmentationTask = CycleGanTask<Segmentation>;

impl Application for Segmentation {
    const FORMAT: ModelFormat =
        ModelFormat { file: FileFormat { kind: "CycleGAN segmenter", version: 1 }, directions: 1 };
    const GOAL: Goal = Goal::Highest("pupil_jaccard");

    fn evaluate(&self, translator: Translator) -> Result<Metrics> {
        let config = translator.config;
        let mut scores = Vec::new();
        // For large images, reading and scaling take longer than the network, so those are spread over the threads.
        for samples in self.val.chunks(SCORED_TOGETHER) {
            let read = samples.par_iter().map(|sample| {
                let sample = sample.at_full_size()?;
                Ok((config.encoding()?.input(sample.image()), sample))
            });
            let (inputs, samples): (Vec<_>, Vec<_>) = read.collect::<Result<_>>()?;
            let outputs =
                inputs.iter().map(|input| translator.translate(0, input)).collect::<Result<Vec<_>>>()?;
            let scored = outputs.par_iter().zip(samples).map(|(output, sample)| {
                ImageScore::of(&config.masks(output, sample.image().size())?, &sample.masks())
            });
            scores.extend(scored.collect::<Result<Vec<_>>>()?);
        }
        to_metrics(&MaskScores::of(&scores))
    }

    fn calibrate(&self, translator: &dyn Fn() -> Result<Translator>) -> Result<Option<TranslatorConfig>> {
        if self.calibration_images.is_empty() {
            return Ok(None);
        }
        let translator = translator()?;
        let mut candidates =
            THRESHOLDS.map(|threshold| (TranslatorConfig { threshold, ..translator.config }, 0.0));
        for sample in &self.calibration_images {
            let image = sample.image();
            let label = sample.masks().pupil;
            let output = translator.translate(0, &translator.config.encoding()?.input(image))?;
            for (config, total) in &mut candidates {
                *total += config.masks(&output, image.size())?.pupil.jaccard(&label)?;
            }
        }
        Ok(candidates.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(config, _)| config))
    }
}

impl SegmentationTask {
    /// Makes networks with random weights.
    pub fn new(data: EyeDataset, recipe: &CycleGanRecipe, device: Device) -> Result<Self> {
        let EyeDataset { train, val, kind } = data;
        ensure_not_empty(&[train.len(), val.len()])?;
        let config = TranslatorConfig { labels: kind, ..recipe.model }.checked()?;
        let augmentation = recipe.augmentation.clone();
        let paired = recipe.paired;
        let mut encoding = config.encoding()?;
        if paired && recipe.step.mask_weight > 0.0 {
            encoding = encoding.with_soft_edges();
        }
        let samples = train.len();
        let sides = [&train, &val].map(|side| Side::of_samples(side, true));
        let evenly_spaced = train.iter().step_by(samples.div_ceil(MAX_CALIBRATION_IMAGES));
        let calibration_images = evenly_spaced.filter(|_| paired && recipe.fits_threshold).cloned().collect();
        let make = Box::new(move |index: usize, rng: &mut Rng| {
            let sample = augmentation.apply(&train[index], rng);
            let other =
                (!paired).then(|| rng.choose(&train)).flatten().map(|other| augmentation.apply(other, rng));
            let labelled = other.as_ref().unwrap_or(&sample);
            [encoding.input(sample.image()), encoding.target(labelled.image(), &labelled.masks())]
        });
        let data =
            (TrainingPairs { samples, side: config.size, make }, Segmentation { val, calibration_images });
        Self::from_parts(recipe, config, data, sides, device)
    }

    /// A segmenter with the current weights.
    pub fn segmenter(&self) -> Result<Segmenter> {
        self.translator().map(Segmenter)
    }

    /// The images that it is scored on.
    pub fn validation(&self) -> &[LabelledImage] {
        &self.application.val
    }
}
