//! Data generation: from the labelled images of some people to images that look like those of others.

use std::path::Path;

use super::dataset::TrainingPairs;
use super::task::{Application, Side, ensure_not_empty};
use super::translator::{ModelFormat, Translator};
use super::{CycleGanRecipe, CycleGanTask, ImageScore, MaskScores, TranslatorConfig};
use crate::data::eyes::{EyeDataset, LabelledImage};
use crate::error::ensure;
use crate::models::scoring::mean;
use crate::nn::Weights;
use crate::train::{FileFormat, Goal, Metrics};
use crate::{Device, Interpolation, Result, Rng, Tensor};

const SUFFIXES: [&str; 2] = ["_ab", "_ba"];
/// Two transposed convolutions of stride 2 leave a checkerboard artifact that repeats after this many pixels.
const CHECKERBOARD_PERIOD: usize = 4;

/// Makes new labelled images from old ones.
#[derive(Debug)]
pub struct DataGenerator(Translator);

impl DataGenerator {
    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        Translator::new(Generation::FORMAT, &Weights::read(path)?, device).map(Self)
    }

    /// The name of the image that one with this name would have been generated from.
    pub fn source_name(name: &str) -> Option<&str> {
        SUFFIXES.into_iter().find_map(|suffix| name.strip_suffix(suffix))
    }

    /// What each of the two generators makes of `sample`, at its full size. Their names end in `_ab` and `_ba`.
    pub fn generate(&self, sample: &LabelledImage) -> Result<[LabelledImage; 2]> {
        let config = &self.0.config;
        let sample = &sample.at_full_size()?;
        let size = sample.image().size();
        let encoded = self.encode(sample)?;
        let translated = |direction: usize| {
            let output = self.postprocess(&encoded, &self.0.translate(direction, &encoded)?)?;
            let image = config.encoding()?.decode_image(&output, size)?;
            let masks = config.masks(&output, size)?;
            LabelledImage::new(
                [sample.name(), SUFFIXES[direction]].concat(),
                image,
                masks.classes()?,
                config.labels,
            )
        };
        Ok([translated(0)?, translated(1)?])
    }

    /// The same, at the size at which `sample` is kept, to train on.
    pub fn generate_for_training(&self, sample: &LabelledImage) -> Result<[LabelledImage; 2]> {
        Ok(self.generate(sample)?.map(|generated| generated.reduced(sample.reduced_side(), None)))
    }

    /// Removes a residual generator's checkerboard artifact. It is strongest at the pupil, so a segmenter that is
    /// trained on these images would learn to find the artifact in place of the pupil.
    fn postprocess(&self, encoded: &[f32], output: &[f32]) -> Result<Vec<f32>> {
        let TranslatorConfig { network, size, .. } = self.0.config;
        if network.residual { remove_checkerboard(encoded, output, size) } else { Ok(output.to_vec()) }
    }

    fn encode(&self, sample: &LabelledImage) -> Result<Vec<f32>> {
        let trained = self.0.config.labels;
        let given = sample.kind();
        ensure!(trained == given, "DataGenerator", "it was trained on {trained:?} labels, not {given:?}");
        Ok(self.0.config.encoding()?.target(sample.image(), &sample.masks()))
    }
}

/// `output`, with the difference between its grey channel and that of `source` low-pass filtered. The two mask
/// channels are kept.
fn remove_checkerboard(source: &[f32], output: &[f32], side: usize) -> Result<Vec<f32>> {
    let greys = |encoded: &[f32]| Tensor::from_slice(&encoded[..side * side], &[1, 1, side, side]);
    let change = greys(output)?.sub(greys(source)?)?.avg_pool2d(CHECKERBOARD_PERIOD)?;
    let changed = change.interpolate([side; 2], Interpolation::Bilinear)?.add(greys(source)?)?;
    Ok([&changed.to_vec::<f32>()?, &output[side * side..]].concat())
}

/// The validation data and the metrics of a [`GenerationTask`].
pub struct Generation {
    val: Vec<LabelledImage>,
}

/// Trains a [`DataGenerator`], without pairs.
///
/// ```
/// use oculograd::data::synthetic;
/// use oculograd::models::cyclegan::{CycleGanRecipe, GenerationTask, Preset};
/// use oculograd::{Device, Rng};
///
/// let data = synthetic::eye_dataset(4, 1, &mut Rng::new(0));
/// let recipe = CycleGanRecipe::generation(Preset::Small);
/// let task = GenerationTask::new(data.clone(), |sample| sample.name() < "synthetic_2", &recipe, Device::Cpu)?;
/// // Train it with a `Run`, as a `SegmentationTask`. Then:
/// let [a_to_b, b_to_a] = task.generator()?.generate(&data.train[0])?;
/// assert_eq!([a_to_b.name(), b_to_a.name()], ["synthetic_0_ab", "synthetic_0_ba"]);
/// # Ok::<(), oculograd::Error>(())
/// ```
pub type GenerationTask = CycleGanTask<Generation>;

impl Application for Generation {
    const FORMAT: ModelFormat =
        ModelFormat { file: FileFormat { kind: "CycleGAN data generator", version: 1 }, directions: 2 };
    const GOAL: Goal = Goal::Lowest("cycle_error");

    fn evaluate(&self, translator: Translator) -> Result<Metrics> {
        let generator = DataGenerator(translator);
        let mut masks = Vec::new();
        let mut cycle_errors = Vec::new();
        let mut changes = Vec::new();
        for sample in &self.val {
            let encoded = generator.encode(sample)?;
            for direction in 0..2 {
                let translation = generator.0.translate(direction, &encoded)?;
                let greys = ..encoded.len() / 3;
                let generated = generator.postprocess(&encoded, &translation)?;
                changes.extend(mean_distance(&generated[greys], &encoded[greys]));
                let reconstruction = generator.0.translate(1 - direction, &translation)?;
                cycle_errors.extend(mean_distance(&reconstruction, &encoded));
                let translated_masks = generator.0.config.masks(&translation, sample.image().size())?;
                masks.push(ImageScore::of(&translated_masks, &sample.masks())?);
            }
        }
        let MaskScores { pupil_jaccard, eyelid_jaccard, .. } = MaskScores::of(&masks);
        let scores = [
            ("cycle_error", mean(cycle_errors)),
            ("change", mean(changes)),
            ("pupil_kept", pupil_jaccard),
            ("eyelid_kept", eyelid_jaccard),
        ];
        Ok(scores.into_iter().map(|(name, score)| (name.into(), score)).collect())
    }
}

/// The mean absolute difference between encoded images, in grey levels from 0 to 255.
fn mean_distance(a: &[f32], b: &[f32]) -> Option<f64> {
    mean(a.iter().zip(b).map(|(a, b)| 127.5 * f64::from((a - b).abs())))
}

impl GenerationTask {
    /// Makes networks with random weights. The training images for which `is_in_a` holds are domain A, and the
    /// others B. Split them by [subject](super::Subjects::every_other): two random halves have the same
    /// distribution, so the generators would learn the identity.
    pub fn new(
        data: EyeDataset,
        is_in_a: impl FnMut(&LabelledImage) -> bool,
        recipe: &CycleGanRecipe,
        device: Device,
    ) -> Result<Self> {
        let EyeDataset { train, val, kind } = data;
        let (a, b): (Vec<_>, Vec<_>) = train.into_iter().partition(is_in_a);
        ensure_not_empty(&[a.len() + b.len(), val.len()])?;
        ensure!(
            !a.is_empty() && !b.is_empty(),
            "CycleGAN",
            "generation needs two halves of the training images"
        );
        let config = TranslatorConfig { labels: kind, ..recipe.model }.checked()?;
        let augmentation = recipe.augmentation.clone();
        let encoding = config.encoding()?;
        let samples = a.len();
        let [first, second] = [&a, &b].map(|half| Side::of_samples(half, true));
        let halves = Side {
            fingerprint: format!("{} and {}", first.fingerprint, second.fingerprint),
            identities: [first.identities, second.identities].concat(),
        };
        let make = Box::new(move |index: usize, rng: &mut Rng| {
            [&a[index], rng.choose(&b).expect("neither half is empty")].map(|sample| {
                let sample = augmentation.apply(sample, rng);
                encoding.target(sample.image(), &sample.masks())
            })
        });
        let sides = [halves, Side::of_samples(&val, true)];
        let unpaired = CycleGanRecipe { paired: false, ..recipe.clone() };
        let data = (TrainingPairs { samples, side: config.size, make }, Generation { val });
        Self::from_parts(&unpaired, config, data, sides, device)
    }

    /// A generator with the current weights.
    pub fn generator(&self) -> Result<DataGenerator> {
        self.translator().map(DataGenerator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checkerboard_is_removed_and_detail_brightness_and_masks_are_kept() -> Result<()> {
        let source = Vec::from_iter((0..3 * 64).map(|at| (at % 7) as f32 / 8.0));
        let checker = |at: usize| 0.25 + [0.5, 0.0, -0.5, 0.0][(at + at / 8) % 4];
        let output = Vec::from_iter(source.iter().enumerate().map(|(at, grey)| grey + checker(at)));
        let smooth = remove_checkerboard(&source, &output, 8)?;
        assert!((0..64).all(|at| approx::abs_diff_eq!(smooth[at] - source[at], 0.25, epsilon = 1e-6)));
        assert_eq!(smooth[64..], output[64..]);
        Ok(())
    }
}
