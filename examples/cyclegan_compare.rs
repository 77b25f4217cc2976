//! Makes tables 1 and 2 of Fuhl et al. on any data set: real, generated and both, paired and unpaired.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use oculograd::Device;
use oculograd::models::cyclegan::TrainingImages::{self, Both, Generated, Real};
use oculograd::models::cyclegan::{CycleGanRecipe, GenerationTask, SegmentationTask, Variant};
use oculograd_cli::comparison::{Comparison, budget, cell};
use oculograd_cli::console::run_program;
use oculograd_cli::cyclegan::{self, CycleGanFlags, LabelFlags};
use oculograd_cli::hardware::HardwareFlags;
use oculograd_cli::training::{OutputFlags, TrainingFlags};
use regex::Regex;
use serde_json::json;

const EXAMPLES: &str = "Examples:
  cyclegan_compare --steps 100                     a quick pass on the synthetic eye
  cyclegan_compare --data eyes --steps 1000        a data generator and six segmenters, at 1,000 steps each
  cyclegan_compare --data eyes --recipe paper      the published 200 epochs each";

const GENERATOR: &str = "generator";
const COLUMNS: [&str; 3] = ["eyelid_jaccard", "pupil_jaccard", "detection_5px"];
/// The data, whether it is paired, and the published figures. The detection rates are those on LPW.
const ROWS: [(TrainingImages, bool, [&str; 3]); 6] = [
    (Real, false, ["0.70", "0.62", "-"]),
    (Real, true, ["0.79", "0.72", "0.85"]),
    (Generated, false, ["0.71", "0.63", "-"]),
    (Generated, true, ["0.78", "0.72", "-"]),
    (Both, false, ["-", "-", "-"]),
    (Both, true, ["0.84", "0.78", "0.89"]),
];

/// Train a data generator and six segmenters, and print their scores beside those of the paper's tables 1 and 2.
#[derive(Parser)]
#[command(name = "cyclegan_compare", after_help = EXAMPLES)]
struct Flags {
    /// Halve the generator's data by subject: a regular expression whose first group is the subject in a file's stem
    #[arg(long, value_name = "PATTERN")]
    subjects: Option<Regex>,
    #[command(flatten)]
    training: TrainingFlags,
    #[command(flatten)]
    cyclegan: CycleGanFlags,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    hardware: HardwareFlags,
}

fn main() -> ExitCode {
    run_program(|flags: &Flags| {
        flags.training.on_hardware(&flags.hardware, &flags.output, |device| compare(flags, device))
    })
}

fn compare(flags: &Flags, device: Device) -> Result<()> {
    let Flags { training, cyclegan: changes, .. } = flags;
    ensure!(changes.init.is_none(), "--init is for one model, and this program trains seven from the start");
    let (recipe, _) =
        changes.recipe(training, &flags.output, CycleGanRecipe::segmentation, SegmentationTask::config_in)?;
    let (generation, _) =
        changes.recipe(training, &flags.output, CycleGanRecipe::generation, GenerationTask::config_in)?;
    let data = cyclegan::open(training, &flags.labels.options(recipe.model.size), flags.subjects.as_ref())?;
    let about = format!(
        "{}\nThe generator: {}. Each segmenter: {}.\nIn brackets: the published figure, from 16,200 other images after 200 epochs.",
        cyclegan::describe(&data, training),
        budget(&generation.plan),
        budget(&recipe.plan)
    );
    let variants = ROWS.map(|(images, paired, published)| (Variant { images, paired }, published));
    let mut runs = variants.map(|(variant, _)| variant.name()).to_vec();
    runs.push(GENERATOR.into());
    let mut comparison = Comparison::start(training, &flags.output, about, &runs)?;

    let mut task = cyclegan::generation_task(&data, flags.subjects.as_ref(), &generation, device)?;
    training.train(&mut task, &generation.plan, &comparison.output(GENERATOR))?;
    let generator = task.generator()?;
    let generated = cyclegan::with_progress(&data.train)
        .map(|source| Ok(generator.generate_for_training(source)?))
        .collect::<Result<Vec<_>>>()?
        .into_flattened();
    drop(task);

    let mut results = BTreeMap::new();
    let mut rows = Vec::new();
    for (variant, published) in variants {
        let name = variant.name();
        let recipe = variant.recipe(&recipe);
        let mut task = SegmentationTask::new(variant.dataset(&data, &generated), &recipe, device)?;
        let scores = training.train(&mut task, &recipe.plan, &comparison.output(&name))?.summary;
        let cells = COLUMNS.iter().zip(published).map(|(column, figure)| cell(&scores[column], figure));
        rows.push([name.clone()].into_iter().chain(cells).collect());
        results.insert(name, scores);
    }
    comparison.add_table("Tables 1 and 2. Final weights, on the real validation images", &COLUMNS, rows);
    comparison.publish(&json!(results))
}
