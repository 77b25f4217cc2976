//! Segmentation: from an image to the same image with its masks.

use std::path::Path;

use super::pairs::TrainingPairs;
use super::task::{Purpose, describe_samples, expect_images};
use super::translator::{ModelFormat, Translator};
use super::{CycleGanRecipe, CycleGanTask, ImageScore, MaskScores, TranslatorConfig};
use crate::data::eyes::{EyeDataset, EyeMasks, GreyImage, LabelledImage};
use crate::models::scoring::by_name;
use crate::nn::Weights;
use crate::train::{FileFormat, Goal, Metrics};
use crate::{Device, Result, Rng};

/// Of equally good ones, the last is taken.
const THRESHOLDS: [f64; 5] = [0.7, 0.3, 0.6, 0.4, 0.5];
const MOST_IMAGES_FOR_THRESHOLD: usize = 72;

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
}

/// The purpose of a [`SegmentationTask`].
pub struct Segmentation {
    val: Vec<LabelledImage>,
    /// The training images that the threshold is fitted on, if it is.
    for_threshold: Vec<LabelledImage>,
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
/// let (data, recipe) = (synthetic::eye_dataset(8, 1, &mut Rng::new(0)), CycleGanRecipe::segmentation(Preset::Small));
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

impl Purpose for Segmentation {
    const FORMAT: ModelFormat =
        ModelFormat { file: FileFormat { kind: "CycleGAN segmenter", version: 1 }, directions: 1 };
    const GOAL: Goal = Goal::Highest("pupil_jaccard");

    fn score(&self, translator: Translator) -> Result<Metrics> {
        let segmenter = Segmenter(translator);
        let score =
            |sample: &LabelledImage| ImageScore::of(&segmenter.segment(sample.image())?, &sample.masks());
        by_name(&MaskScores::of(&self.val.iter().map(score).collect::<Result<Vec<_>>>()?))
    }

    fn fitted(&self, translator: &dyn Fn() -> Result<Translator>) -> Result<Option<TranslatorConfig>> {
        if self.for_threshold.is_empty() {
            return Ok(None);
        }
        let translator = translator()?;
        let mut candidates =
            THRESHOLDS.map(|threshold| (TranslatorConfig { threshold, ..translator.config }, 0.0));
        for sample in &self.for_threshold {
            let (image, label) = (sample.image(), sample.masks().pupil);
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
        expect_images(&[train.len(), val.len()])?;
        let config = TranslatorConfig { labels: kind, ..recipe.model }.checked()?;
        let (augmentation, paired, mut encoding) =
            (recipe.augmentation.clone(), recipe.paired, config.encoding()?);
        if paired && recipe.step.mask_weight > 0.0 {
            encoding = encoding.with_soft_edges();
        }
        let (samples, fingerprints) = (train.len(), [&train, &val].map(|side| describe_samples(side)));
        let spread = train.iter().step_by(samples.div_ceil(MOST_IMAGES_FOR_THRESHOLD));
        let for_threshold = spread.filter(|_| paired && recipe.fits_threshold).cloned().collect();
        let make = Box::new(move |index: usize, rng: &mut Rng| {
            let sample = augmentation.apply(&train[index], rng);
            let other =
                (!paired).then(|| rng.choose(&train)).flatten().map(|other| augmentation.apply(other, rng));
            let labelled = other.as_ref().unwrap_or(&sample);
            [encoding.input(sample.image()), encoding.target(labelled.image(), &labelled.masks())]
        });
        let data = (TrainingPairs { samples, side: config.size, make }, Segmentation { val, for_threshold });
        Self::with(recipe, config, data, fingerprints, device)
    }

    /// A segmenter with the weights of the moment.
    pub fn segmenter(&self) -> Result<Segmenter> {
        self.translator().map(Segmenter)
    }

    /// The images that it is scored on.
    pub fn validation(&self) -> &[LabelledImage] {
        &self.purpose.val
    }
}
