//! Refinement: from a corrupted image to a clean one, and back.

use std::path::Path;

use serde::Serialize;

use super::dataset::TrainingPairs;
use super::task::{Application, Side, ensure_not_empty};
use super::translator::{ModelFormat, Translator};
use super::{CycleGanRecipe, CycleGanTask, ImageScore, MaskScores, Segmenter};
use crate::data::eyes::{Augmentation, EyeDataset, EyeMasks, GreyImage, LabelledImage};
use crate::error::ensure;
use crate::models::scoring::mean;
use crate::nn::Weights;
use crate::train::{FileFormat, Goal, Metrics};
use crate::{Device, Result, Rng};

/// Validation images are corrupted alike whatever the seed, so that scores can be compared.
const VALIDATION_SEED: u64 = 0xD127;
/// The fraction of training images that are left clean, so that a refiner learns to leave such images alone.
const CLEAN_SHARE: f64 = 0.15;

/// Takes noise, blur, reflections and specks out of images of any size.
#[derive(Debug)]
pub struct Refiner(Translator);

/// What refinement does for a segmenter: the paper's table 3, with its control.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RefinementEffect {
    /// The share of pupils found within 5 pixels in corrupted images.
    pub detection_corrupted: Option<f64>,
    /// That share after they are scaled to the refiner's size and back.
    pub detection_rescaled: Option<f64>,
    /// That share after they are refined.
    pub detection_refined: Option<f64>,
    /// How far refining a clean image moves the centre that is found, in pixels on average.
    pub clean_centre_shift: Option<f64>,
}

impl Refiner {
    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        Translator::new(Refinement::FORMAT, &Weights::read(path)?, device).map(Self)
    }

    /// A clean copy of `image`, at its own size.
    pub fn refine(&self, image: &GreyImage) -> Result<GreyImage> {
        self.translate(Some(0), image)
    }

    /// A corrupted copy from the reverse generator, to train on.
    pub fn corrupt(&self, image: &GreyImage) -> Result<GreyImage> {
        self.translate(Some(1), image)
    }

    /// Scores `segmenter` on labelled images after `corruption`, which is applied as in a task's validation.
    pub fn effect_on(
        &self,
        segmenter: &Segmenter,
        samples: &[LabelledImage],
        corruption: &Augmentation,
    ) -> Result<RefinementEffect> {
        let mut corrupted_scores = Vec::new();
        let mut rescaled_scores = Vec::new();
        let mut refined_scores = Vec::new();
        let mut clean_scores = Vec::new();
        for (index, sample) in samples.iter().enumerate() {
            let clean = sample.image();
            let label = sample.masks();
            let score =
                |image: &GreyImage, label: &EyeMasks| ImageScore::of(&segmenter.segment(image)?, label);
            let corrupted = corrupt_for_validation(clean, index, corruption);
            corrupted_scores.push(score(&corrupted, &label)?);
            rescaled_scores.push(score(&self.translate(None, &corrupted)?, &label)?);
            refined_scores.push(score(&self.refine(&corrupted)?, &label)?);
            clean_scores.push(score(&self.refine(clean)?, &segmenter.segment(clean)?)?);
        }
        Ok(RefinementEffect {
            detection_corrupted: MaskScores::of(&corrupted_scores).detection_5px,
            detection_rescaled: MaskScores::of(&rescaled_scores).detection_5px,
            detection_refined: MaskScores::of(&refined_scores).detection_5px,
            clean_centre_shift: MaskScores::of(&clean_scores).centre_error,
        })
    }

    /// Scales an image to the networks' size, applies the generator of `direction` if there is one, and scales it back.
    fn translate(&self, direction: Option<usize>, image: &GreyImage) -> Result<GreyImage> {
        let encoding = self.0.config.encoding()?;
        let input = encoding.input(image);
        let output = direction.map(|direction| self.0.translate(direction, &input)).transpose()?;
        encoding.decode_image(&output.unwrap_or(input), image.size())
    }
}

fn corrupt_for_validation(clean: &GreyImage, index: usize, corruption: &Augmentation) -> GreyImage {
    corruption.corrupt(clean, &mut Rng::new(VALIDATION_SEED).fork(index as u64))
}

/// The validation data and the metrics of a [`RefinementTask`].
pub struct Refinement {
    /// Pairs of a corrupted image and its clean original.
    val: Vec<[GreyImage; 2]>,
}

/// Trains a [`Refiner`] on images that it corrupts anew each time.
///
/// ```
/// use oculograd::data::synthetic;
/// use oculograd::models::cyclegan::{CycleGanRecipe, Preset, RefinementTask};
/// use oculograd::{Device, Rng};
///
/// let data = synthetic::eye_dataset(4, 1, &mut Rng::new(0));
/// let images = [data.train, data.val].map(|side| side.iter().map(|sample| sample.image().clone()).collect());
/// let task = RefinementTask::new(images, &CycleGanRecipe::refinement(Preset::Small), Device::Cpu)?;
/// // Train it with a `Run`, as a `SegmentationTask`. Then:
/// let [corrupted, clean] = &task.validation()[0];
/// println!("{:.1} dB", task.refiner()?.refine(corrupted)?.psnr(clean)?);
/// # Ok::<(), oculograd::Error>(())
/// ```
pub type RefinementTask = CycleGanTask<Refinement>;

impl Application for Refinement {
    const FORMAT: ModelFormat =
        ModelFormat { file: FileFormat { kind: "CycleGAN refiner", version: 1 }, directions: 2 };
    const GOAL: Goal = Goal::Highest("psnr");

    fn evaluate(&self, translator: Translator) -> Result<Metrics> {
        let refiner = Refiner(translator);
        let psnr = |(name, direction, source): (&str, Option<usize>, usize)| {
            let each =
                self.val.iter().map(|pair| refiner.translate(direction, &pair[source])?.psnr(&pair[1]));
            Ok((name.into(), mean(each.collect::<Result<Vec<_>>>()?)))
        };
        [("psnr", Some(0), 0), ("rescaled_psnr", None, 0), ("clean_psnr", Some(0), 1)]
            .into_iter()
            .map(psnr)
            .collect()
    }
}

impl RefinementTask {
    /// Makes networks with random weights. The images are the clean ones, and need no labels.
    pub fn new(images: [Vec<GreyImage>; 2], recipe: &CycleGanRecipe, device: Device) -> Result<Self> {
        let sides = images.each_ref().map(|side| Side::of_images(side));
        Self::with_sides(images, sides, recipe, device)
    }

    /// The same for the images of a data set, at the size at which it keeps them.
    pub fn for_dataset(data: &EyeDataset, recipe: &CycleGanRecipe, device: Device) -> Result<Self> {
        let samples = [&data.train, &data.val];
        let images = samples.map(|side| side.iter().map(|sample| sample.image().clone()).collect());
        Self::with_sides(images, samples.map(|side| Side::of_samples(side, false)), recipe, device)
    }

    fn with_sides(
        [train, val]: [Vec<GreyImage>; 2],
        sides: [Side; 2],
        recipe: &CycleGanRecipe,
        device: Device,
    ) -> Result<Self> {
        ensure_not_empty(&[train.len(), val.len()])?;
        let corrupts = recipe.augmentation.corruptions().next().is_some();
        ensure!(
            corrupts,
            "CycleGAN",
            "refinement needs contrast, lighting, reflections, shapes, blur or noise to learn from"
        );
        let config = recipe.model.checked()?;
        let augmentation = recipe.augmentation.clone();
        let encoding = config.encoding()?;
        let samples = train.len();
        let val = val
            .into_iter()
            .enumerate()
            .map(|(index, clean)| [corrupt_for_validation(&clean, index, &augmentation), clean]);
        let application = Refinement { val: val.collect() };
        let make = Box::new(move |index: usize, rng: &mut Rng| {
            let clean = augmentation.move_image(&train[index], rng);
            let corrupted = (!rng.chance(CLEAN_SHARE)).then(|| augmentation.corrupt(&clean, rng));
            [encoding.input(corrupted.as_ref().unwrap_or(&clean)), encoding.input(&clean)]
        });
        Self::from_parts(
            recipe,
            config,
            (TrainingPairs { samples, side: config.size, make }, application),
            sides,
            device,
        )
    }

    /// A refiner with the current weights.
    pub fn refiner(&self) -> Result<Refiner> {
        self.translator().map(Refiner)
    }

    /// The images that it is scored on, corrupted and clean.
    pub fn validation(&self) -> &[[GreyImage; 2]] {
        &self.application.val
    }
}
