//! Trains and evaluates a MambaPupil tracker.

mod figures;
mod recipe_flags;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use oculograd::Device;
use oculograd::models::mambapupil::{Challenge, TestSet, Tracker, TrackingRecipe, TrackingTask};
use oculograd::train::replace_file;
use oculograd_cli::console::{invocation, quoted, run_program, say};
use oculograd_cli::hardware::HardwareFlags;
use oculograd_cli::recordings::{self, EventFileFlags};
use oculograd_cli::training::{OutputFlags, Recipe, SYNTHETIC_SCORES, TrainingFlags};
use oculograd_cli::value_parsers::named;

use recipe_flags::RecipeFlags;

const EXAMPLES: &str = "Examples:
  mambapupil_train                                         a small network on the synthetic eye
  mambapupil_train --data 3etplus --out runs/a             the full network on recordings
  mambapupil_train --data 3etplus --out runs/a --resume    go on after a stop or a crash
  mambapupil_train --data 3etplus --causal                 a model for live tracking
  mambapupil_train --data mine --init runs/a/model.safetensors       fine-tune
  mambapupil_train --data 3etplus --recipe paper --submission 2024   the published run

--data holds event_data/train/<name>/<name>.h5 (or another format), each with a label.txt,
and perhaps dataset/train_files.txt and dataset/val_files.txt.";

/// Train and evaluate a pupil tracker on event recordings.
#[derive(Parser)]
#[command(name = "mambapupil_train", after_help = EXAMPLES)]
struct Flags {
    #[command(flatten)]
    training: TrainingFlags,
    /// Fine-tune this model or checkpoint: take its network, frames and weights, and a quarter of the recipe's rate
    /// and length
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
    /// Validate on this recording, and train on all others
    #[arg(long, value_name = "NAME")]
    leave_out: Option<String>,
    /// Also write the 3ET+ challenge's submission.csv, from event_data/test/ in --data
    #[arg(long, value_name = "2024|2025", value_parser = named::<Challenge>, requires = "data")]
    submission: Option<Challenge>,
    #[command(flatten)]
    changes: RecipeFlags,
    #[command(flatten)]
    files: EventFileFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    hardware: HardwareFlags,
}

impl Flags {
    fn recipe(&self, init: Option<&Tracker>) -> Result<TrackingRecipe> {
        let recipe = match (self.training.stored(&self.output)?, init) {
            (Some(stored), _) => TrackingRecipe::stored(&stored)?,
            (None, Some(trained)) => self.preset().fine_tuning(trained),
            (None, None) => self.preset(),
        };
        self.changes.adjust(TrackingRecipe { plan: self.training.adjust(recipe.plan), ..recipe })
    }

    fn preset(&self) -> TrackingRecipe {
        match self.training.recipe() {
            Recipe::Standard if self.changes.causal => TrackingRecipe::live(),
            Recipe::Standard => TrackingRecipe::default(),
            Recipe::Paper => TrackingRecipe::paper(),
            Recipe::Small => TrackingRecipe::small(),
        }
    }
}

fn main() -> ExitCode {
    run_program(|flags: &Flags| {
        flags.training.on_hardware(&flags.hardware, &flags.output, |device| train(flags, device))
    })
}

fn train(flags: &Flags, device: Device) -> Result<()> {
    flags.output.protect_inputs([&flags.init])?;
    let init = flags.init.as_ref().map(|path| Tracker::load_model_or_checkpoint(path, device)).transpose()?;
    let recipe = flags.recipe(init.as_ref())?;
    let mut data = recordings::open(&flags.training, &flags.files)?;
    if let Some(name) = &flags.leave_out {
        data = data.leave_out(name)?;
    }
    // Read now, so that a missing file does not come to light after hours of training.
    let test_set = flags.training.data.as_ref().zip(flags.submission);
    let test_set = test_set.map(|(root, challenge)| TestSet::open(root, challenge)).transpose()?;
    let data_description = recordings::describe(&data, &flags.training);
    say(&data_description);
    let mut task = TrackingTask::new(&data, &recipe, device)?;
    if let Some(trained) = init {
        task.start_from(&trained)?;
    }

    let report = flags.training.train(&mut task, &recipe.plan, &flags.output)?;
    if let Some(test_set) = test_set {
        let path = report.model_path.with_file_name(TestSet::SUBMISSION_FILE);
        replace_file(&path, test_set.submission(task.tracker(), recipe.region)?.as_bytes())?;
        say(format_args!("Submission: {}", path.display()));
    }
    let next = match flags.training.data {
        Some(_) => format!(
            "Next, track a recording:\n  {} --weights {} --events FILE --out track.csv",
            invocation("mambapupil_track"),
            quoted(&report.model_path),
        ),
        None => format!(
            "{SYNTHETIC_SCORES} Next, train on recordings:\n  {} --data DIR",
            invocation("mambapupil_train")
        ),
    };
    report.publish(figures::content(&task, &data_description)?, &next)
}
