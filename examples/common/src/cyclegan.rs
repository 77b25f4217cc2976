//! The data and the flags of the programs that train a CycleGAN.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use oculograd::Device;
use oculograd::data::eyes::{Augment, ClassMap, DatasetOptions, EyeDataset, LabelKind, LabelledImage};
use oculograd::models::cyclegan::{
    CycleGanRecipe, GenerationTask, Preset, SubjectError, Subjects, TranslatorConfig, first_half,
};
use oculograd::models::demo;
use oculograd::nn::Weights;
use regex::Regex;

use crate::console::say;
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

#[derive(Args)]
#[command(next_help_heading = "Labels")]
pub struct LabelFlags {
    /// What the labels' numbers, colours or names stand for, such as pupil=2,iris=1 or pupil=#fa3253 [default: 1
    /// sclera, 2 iris and 3 pupil; one value for the pupil alone; or by name]
    #[arg(long, value_name = "CLASS=VALUE,..")]
    pub classes: Option<ClassMap>,
}

impl LabelFlags {
    /// For networks that see squares of this side.
    pub fn options(&self, network_side: usize) -> DatasetOptions {
        DatasetOptions {
            classes: self.classes.clone(),
            network_side: Some(network_side),
            without_labels: false,
        }
    }
}

/// The images in `--data`, or else the synthetic eye's. A set without `train/` and `val/` is split by `--subjects`,
/// if that was given.
pub fn open(
    training: &TrainingFlags,
    options: &DatasetOptions,
    pattern: Option<&Regex>,
) -> Result<EyeDataset> {
    let Some(folder) = &training.data else { return Ok(demo::images()) };
    let data = EyeDataset::open_with(folder, options)?;
    if EyeDataset::has_sides(folder)? {
        return Ok(data);
    }
    let Some(pattern) = pattern else {
        say(
            "The data has no train/ and val/, so its last fifth is for validation. A subject on both sides flatters the scores.",
        );
        return Ok(data);
    };
    say("The data has no train/ and val/, so it is split by subject.");
    Ok(subjects(data.train.iter().chain(&data.val), pattern)?.split(&data))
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

/// Each of `sources` in turn, with a progress bar.
pub fn with_progress(sources: &[LabelledImage]) -> impl Iterator<Item = &LabelledImage> {
    let mut progress = Progress::new(0, sources.len() as u64, "images");
    (0..).zip(sources).map(move |(done, source)| {
        progress.update(done, "");
        source
    })
}
