//! Training the segmenter: once, or with each subject left out in turn.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use oculograd::Device;
use oculograd::data::eyes::EyeDataset;
use oculograd::models::cyclegan::{
    CycleGanRecipe, Refiner, SegmentationTask, add_corrupted_copies, add_training_images, mean_over_folds,
};
use oculograd::nn::Weights;
use oculograd_cli::comparison::{Comparison, budget, cell};
use oculograd_cli::console::{invocation, quoted, say};
use oculograd_cli::cyclegan;
use oculograd_cli::report::Report;
use oculograd_cli::training::{OutputFlags, SYNTHETIC_SCORES};
use regex::Regex;
use serde_json::{Value, json};

use crate::{Flags, figures};

const SCORES: [&str; 4] = ["pupil_jaccard", "eyelid_jaccard", "centre_error", "detection_5px"];

#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct SegmenterFlags {
    /// Never show an image together with its own label
    #[arg(long, conflicts_with_all = ["paired_weight", "mask_weight"])]
    unpaired: bool,
    /// The weight of the masks' cross-entropy and Dice loss
    #[arg(long, value_name = "WEIGHT")]
    mask_weight: Option<f64>,
    /// Also train on the training images of this data set, such as one from cyclegan_generate
    #[arg(long, value_name = "DIR", conflicts_with = "subjects")]
    extra: Option<PathBuf>,
    /// Also train on copies of the images that the reverse generator of this refiner has corrupted
    #[arg(long, value_name = "FILE", conflicts_with = "subjects")]
    corrupter: Option<PathBuf>,
    /// Leave each subject out in turn: a regular expression whose first group is the subject in a file's stem
    #[arg(long, value_name = "PATTERN")]
    subjects: Option<Regex>,
}

/// A recipe, and the model file to start from.
type RecipeAndInit = (CycleGanRecipe, Option<Weights>);

pub fn train(flags: &Flags, device: Device) -> Result<()> {
    flags.output.protect_inputs([&flags.cyclegan.init, &flags.segmenter.corrupter])?;
    let mut start = flags.cyclegan.recipe(
        &flags.training,
        &flags.output,
        CycleGanRecipe::segmentation,
        SegmentationTask::config_in,
    )?;
    let recipe = &mut start.0;
    recipe.paired &= !flags.segmenter.unpaired;
    recipe.step.mask_weight = flags.segmenter.mask_weight.unwrap_or(recipe.step.mask_weight);
    recipe.model.threshold = flags.threshold.unwrap_or(recipe.model.threshold);
    recipe.fits_threshold &= flags.threshold.is_none();
    let data = cyclegan::open(
        &flags.training,
        &flags.labels.options(recipe.model.size),
        flags.segmenter.subjects.as_ref(),
    )?;
    let data = flags.segmenter.enlarge(data, device)?;
    if let Some(pattern) = &flags.segmenter.subjects {
        return leave_each_out(flags, &data, pattern, &start, device);
    }

    let (report, task, data_description) = run(flags, data, &start, &flags.output, device)?;
    let program = invocation("cyclegan_segment");
    let next = match flags.training.data {
        Some(_) => format!(
            "Next, segment new images or a video:\n  {program} --weights {} --images DIR --out segmented",
            quoted(&report.model_path)
        ),
        None => format!("{SYNTHETIC_SCORES} Next, train on real images:\n  {program} --data DIR"),
    };
    report.publish(figures::content(&task, &data_description)?, &next)
}

impl SegmenterFlags {
    fn enlarge(&self, mut data: EyeDataset, device: Device) -> Result<EyeDataset> {
        if let Some(path) = &self.corrupter {
            add_corrupted_copies(&mut data, &Refiner::load(path, device)?)?;
        }
        if let Some(folder) = &self.extra {
            add_training_images(&mut data, folder)?;
        }
        Ok(data)
    }
}

/// Trains one segmenter. Gives its report, its task and the description of its data.
fn run(
    flags: &Flags,
    data: EyeDataset,
    (recipe, init): &RecipeAndInit,
    output: &OutputFlags,
    device: Device,
) -> Result<(Report, SegmentationTask, String)> {
    let data_description = cyclegan::describe(&data, &flags.training);
    say(&data_description);
    let mut task = SegmentationTask::new(data, recipe, device)?;
    init.iter().try_for_each(|file| task.start_from(file))?;
    Ok((flags.training.train(&mut task, &recipe.plan, output)?, task, data_description))
}

fn leave_each_out(
    flags: &Flags,
    data: &EyeDataset,
    pattern: &Regex,
    start: &RecipeAndInit,
    device: Device,
) -> Result<()> {
    let subjects = cyclegan::subjects(data.train.iter().chain(&data.val), pattern)?;
    let source = flags.training.source();
    let budget = budget(&start.0.plan);
    let mut about = format!(
        "Data: {source}; each of {} subjects is left out in turn.\nEach run: {budget}.",
        subjects.names().len()
    );
    if flags.cyclegan.init.is_some() {
        about += "\nAll start from --init. The scores flatter for any subject that it was trained on: see init_saw_validation.";
    }
    let runs: Vec<String> = (1..=subjects.names().len()).map(|number| format!("fold-{number}")).collect();
    let mut comparison = Comparison::start(&flags.training, &flags.output, about, &runs)?;
    let mut results = Vec::new();
    let mut fold_metrics = Vec::new();
    for (name, (subject, fold)) in runs.iter().zip(subjects.folds(data)) {
        let (report, task, about) = run(flags, fold, start, &comparison.output(name), device)?;
        report.write(figures::content(&task, &about)?)?;
        fold_metrics.push(report.metrics());
        results.push((subject, report.summary));
    }
    let mut means = json!(mean_over_folds(&fold_metrics));
    let row = |name: &str, scores: &Value| {
        [name.into()].into_iter().chain(SCORES.map(|score| cell(&scores[score], "-"))).collect()
    };
    let rows = results.iter().map(|(subject, scores)| row(subject, scores)).chain([row("Mean", &means)]);
    comparison.add_table("Final weights, on the subject that was left out", &SCORES, rows.collect());
    means["subjects"] = results.into_iter().collect();
    comparison.publish(&means)
}
