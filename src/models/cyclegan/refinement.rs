//! Refinement: from a corrupted image to a clean one, and back.

use std::path::Path;

use serde::Serialize;

use super::pairs::TrainingPairs;
use super::task::{Purpose, describe_images, expect_images};
use super::translator::{ModelFormat, Translator};
use super::{CycleGanRecipe, CycleGanTask, ImageScore, MaskScores, Segmenter};
use crate::data::eyes::{Augmentation, GreyImage, LabelledImage};
use crate::error::ensure;
use crate::models::scoring::mean;
use crate::nn::Weights;
use crate::train::{FileFormat, Goal, Metrics};
use crate::{Device, Result, Rng};

/// Validation images are corrupted alike whatever the seed, so that scores can be compared.
const VALIDATION_SEED: u64 = 0xD127;
/// The training images that are left clean, so that a refiner learns to leave such images alone.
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
    /// The same once they are scaled to the refiner's size and back.
    pub detection_rescaled: Option<f64>,
    /// The same once they are refined.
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
        self.through(Some(0), image)
    }

    /// A spoilt copy from the reverse generator, to train on.
    pub fn corrupt(&self, image: &GreyImage) -> Result<GreyImage> {
        self.through(Some(1), image)
    }

    /// Scores `segmenter` on labelled images that `corruption` spoils as in a task's validation.
    pub fn effect_on(
        &self,
        segmenter: &Segmenter,
        samples: &[LabelledImage],
        corruption: &Augmentation,
    ) -> Result<RefinementEffect> {
        let mut scores = [(); 4].map(|()| Vec::new());
        for (number, sample) in samples.iter().enumerate() {
            let (clean, label) = (sample.image(), sample.masks());
            let spoilt = corrupted(clean, number, corruption);
            for (scores, image) in
                scores.iter_mut().zip([&spoilt, &self.through(None, &spoilt)?, &self.refine(&spoilt)?])
            {
                scores.push(ImageScore::of(&segmenter.segment(image)?, &label)?);
            }
            scores[3]
                .push(ImageScore::of(&segmenter.segment(&self.refine(clean)?)?, &segmenter.segment(clean)?)?);
        }
        let [corrupted, rescaled, refined, clean] = scores.map(|scores| MaskScores::of(&scores));
        Ok(RefinementEffect {
            detection_corrupted: corrupted.detection_5px,
            detection_rescaled: rescaled.detection_5px,
            detection_refined: refined.detection_5px,
            clean_centre_shift: clean.centre_error,
        })
    }

    /// Scales an image to the networks' size and back, perhaps through a generator.
    fn through(&self, direction: Option<usize>, image: &GreyImage) -> Result<GreyImage> {
        let encoding = self.0.config.encoding()?;
        let input = encoding.input(image);
        let output = direction.map(|direction| self.0.translate(direction, &input)).transpose()?;
        encoding.decode_image(&output.unwrap_or(input), image.size())
    }
}

fn corrupted(clean: &GreyImage, number: usize, corruption: &Augmentation) -> GreyImage {
    corruption.corrupt(clean, &mut Rng::new(VALIDATION_SEED).fork(number as u64))
}

/// The purpose of a [`RefinementTask`].
pub struct Refinement {
    /// Corrupted and clean.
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

impl Purpose for Refinement {
    const FORMAT: ModelFormat =
        ModelFormat { file: FileFormat { kind: "CycleGAN refiner", version: 1 }, directions: 2 };
    const GOAL: Goal = Goal::Highest("psnr");

    fn score(&self, translator: Translator) -> Result<Metrics> {
        let refiner = Refiner(translator);
        let psnr = |(name, direction, source): (&str, Option<usize>, usize)| {
            let each = self.val.iter().map(|pair| refiner.through(direction, &pair[source])?.psnr(&pair[1]));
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
    pub fn new([train, val]: [Vec<GreyImage>; 2], recipe: &CycleGanRecipe, device: Device) -> Result<Self> {
        expect_images(&[train.len(), val.len()])?;
        let corrupts = recipe.augmentation.corruptions().next().is_some();
        ensure!(
            corrupts,
            "CycleGAN",
            "refinement needs contrast, lighting, reflections, shapes, blur or noise to learn from"
        );
        let config = recipe.model.checked()?;
        let (augmentation, encoding) = (recipe.augmentation.clone(), config.encoding()?);
        let (samples, fingerprints) = (train.len(), [&train, &val].map(|side| describe_images(side)));
        let val = val
            .into_iter()
            .enumerate()
            .map(|(number, clean)| [corrupted(&clean, number, &augmentation), clean]);
        let purpose = Refinement { val: val.collect() };
        let make = Box::new(move |index: usize, rng: &mut Rng| {
            let clean = augmentation.move_image(&train[index], rng);
            let spoilt = (!rng.chance(CLEAN_SHARE)).then(|| augmentation.corrupt(&clean, rng));
            [encoding.input(spoilt.as_ref().unwrap_or(&clean)), encoding.input(&clean)]
        });
        Self::with(
            recipe,
            config,
            (TrainingPairs { samples, side: config.size, make }, purpose),
            fingerprints,
            device,
        )
    }

    /// A refiner with the weights of the moment.
    pub fn refiner(&self) -> Result<Refiner> {
        self.translator().map(Refiner)
    }

    /// The images that it is scored on, corrupted and clean.
    pub fn validation(&self) -> &[[GreyImage; 2]] {
        &self.purpose.val
    }
}
