//! The data and the flags of the programs that train a CycleGAN.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use oculograd::Device;
use oculograd::data::eyes::{Augment, EyeDataset, LabelKind, LabelledImage};
use oculograd::models::cyclegan::{
    CycleGanRecipe, DataGenerator, GenerationTask, Preset, SubjectError, Subjects, TranslatorConfig,
    first_half,
};
use oculograd::models::demo;
use oculograd::nn::Weights;
use regex::Regex;

use crate::progress::Progress;
use crate::training::{OutputFlags, Recipe, TrainingFlags};
use crate::value_parsers::named_set;

/// The flags that have no meaning without training.
pub const TRAINING_ONLY: [&str; 9] = [
    "recipe",
    "steps",
    "epochs",
    "batch",
    "learning_rate",
    "evaluate_every",
    "checkpoint_every",
    "resume",
    "CycleGanFlags",
];

#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct CycleGanFlags {
    /// The side of the square that images are scaled to: a multiple of 32, up to 256
    #[arg(long, value_name = "PIXELS")]
    size: Option<usize>,
    /// The channels after the first convolution
    #[arg(long, value_name = "L")]
    width: Option<usize>,
    /// The residual blocks of each generator
    #[arg(long, value_name = "N")]
    blocks: Option<usize>,
    /// The paper's flip, shift, reflections, shapes, blur and noise; scale, dilation, blink, contrast and lighting; or none
    #[arg(long, value_name = "LIST", value_parser = named_set::<Augment>)]
    augment: Option<BTreeSet<Augment>>,
    /// Turn reflections on, and take them from these images instead of made-up rooms
    #[arg(long, value_name = "DIR")]
    reflections: Option<PathBuf>,
    /// The earlier fakes that each critic may see again; 0 for none [default: 100]
    #[arg(long, value_name = "N")]
    pool: Option<usize>,
    /// The weight of the L1 distance from an image's own pair
    #[arg(long, value_name = "WEIGHT")]
    pub paired_weight: Option<f64>,
    /// Fine-tune this model or checkpoint: take its sizes and weights, and a quarter of the recipe's rate and length
    #[arg(long, value_name = "FILE")]
    pub init: Option<PathBuf>,
}

impl CycleGanFlags {
    /// The recipe with the changes that were asked for, and the model file to start from.
    pub fn recipe(
        &self,
        training: &TrainingFlags,
        output: &OutputFlags,
        preset: fn(Preset) -> CycleGanRecipe,
        config_in: fn(&Weights) -> oculograd::Result<TranslatorConfig>,
    ) -> Result<(CycleGanRecipe, Option<Weights>)> {
        let mut recipe = preset(match training.recipe() {
            Recipe::Standard => Preset::Standard,
            Recipe::Paper => Preset::Paper,
            Recipe::Small => Preset::Small,
        });
        let init = self.init.as_ref().map(Weights::read).transpose()?;
        if let Some(stored) = training.stored(output)? {
            recipe = CycleGanRecipe::stored(&stored)?;
        } else if let Some(file) = &init {
            recipe = recipe.fine_tuning(config_in(file)?);
        }
        let CycleGanRecipe { plan, model, augmentation, step, pool, .. } = &mut recipe;
        *plan = training.adjust(*plan);
        *pool = self.pool.unwrap_or(*pool);
        model.size = self.size.unwrap_or(model.size);
        model.network.width = self.width.unwrap_or(model.network.width);
        model.network.blocks = self.blocks.unwrap_or(model.network.blocks);
        step.paired_weight = self.paired_weight.unwrap_or(step.paired_weight);
        if let Some(augments) = &self.augment {
            augmentation.augments.clone_from(augments);
        }
        if let Some(folder) = &self.reflections {
            augmentation.augments.insert(Augment::Reflections);
            augmentation.scenes = EyeDataset::read_images(folder)?;
        }
        Ok((recipe, init))
    }
}

/// The labelled images in `--data`, or else the synthetic eye's.
pub fn open(training: &TrainingFlags) -> Result<EyeDataset> {
    Ok(match &training.data {
        Some(folder) => EyeDataset::open(folder)?,
        None => demo::images(),
    })
}

/// A line that describes the images to the user.
pub fn describe(data: &EyeDataset, training: &TrainingFlags) -> String {
    let marked = match data.kind {
        LabelKind::FourClasses => "the pupil and the lids",
        LabelKind::PupilOnly => "the pupil alone",
    };
    let source = training.source();
    let train = data.train.len();
    let val = data.val.len();
    format!("Data: {source}; {train} images to train on and {val} to validate; labels mark {marked}")
}

/// The subjects that `--subjects` finds: what the pattern's first group matches in a file's stem, or the whole
/// match if it has no group.
pub fn subjects<'a>(
    images: impl IntoIterator<Item = &'a LabelledImage>,
    pattern: &Regex,
) -> Result<Subjects> {
    let group = usize::from(pattern.captures_len() > 1);
    let subjects = Subjects::of(images, |name| Some(pattern.captures(name)?.get(group)?.as_str()));
    subjects.map_err(|error| match error {
        SubjectError::Unmatched(image) => anyhow!("--subjects {pattern} does not match the image {image}"),
        SubjectError::TooFew(found) => {
            anyhow!("--subjects {pattern} finds only {found:?}, and two subjects or more are needed")
        }
    })
}

/// The task of a data generator, whose two domains are split by `--subjects` if that was given.
#[inline]
pub fn generation_task(
    data: &EyeDataset,
    pattern: Option<&Regex>,
    recipe: &CycleGanRecipe,
    device: Device,
) -> Result<GenerationTask> {
    let task = match pattern {
        Some(pattern) => {
            GenerationTask::new(data.clone(), subjects(&data.train, pattern)?.every_other(), recipe, device)
        }
        None => GenerationTask::new(data.clone(), first_half(&data.train), recipe, device),
    };
    Ok(task?)
}

/// The two generated images of each of `sources`, made lazily, with a progress bar.
pub fn generate_pairs(
    generator: &DataGenerator,
    sources: &[LabelledImage],
) -> impl Iterator<Item = Result<[LabelledImage; 2]>> {
    let mut progress = Progress::new(0, sources.len() as u64, "images");
    (0..).zip(sources).map(move |(done, source)| {
        progress.update(done, "");
        Ok(generator.generate(source)?)
    })
}
