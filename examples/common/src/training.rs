//! The flags of every training program.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use oculograd::Device;
use oculograd::models::mambapupil::TestSet;
use oculograd::train::{Existing, Length, Plan, Run, RunOptions, StoredSettings, Task};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::console::say;
use crate::hardware::HardwareFlags;
use crate::report::Report;
use crate::run_folders::{any_checkpoint, latest_to_resume, new_numbered};
use crate::training_loop::train_until_stopped;

pub const SYNTHETIC_SCORES: &str = "These scores are on synthetic data, and say nothing of real eyes.";

/// What any of the programs may add to a run's folder. All of them know these, since one may overwrite another's run.
pub(crate) const EXTRA_FILES: &[&str] = &[TestSet::SUBMISSION_FILE];
const OTHER_DATA_HINT: &str = "If that can no longer be made, as when a release changes the synthetic eye, start a new \
                               run from this file's weights with --init";

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// The folder for the results [default in training: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace an earlier run's files in the folder; other files stay
    #[arg(long, requires = "out")]
    pub overwrite: bool,
}

impl OutputFlags {
    /// Fails if a model file that a run needs, and needs again to resume, is among those that it would replace.
    pub fn protect_inputs<'a>(&self, models: impl IntoIterator<Item = &'a Option<PathBuf>>) -> Result<()> {
        let Some(out) = self.out.as_ref().and_then(|out| out.canonicalize().ok()) else { return Ok(()) };
        for model in models.into_iter().flatten() {
            let is_inside = model.canonicalize().is_ok_and(|model| model.starts_with(&out));
            ensure!(
                !is_inside,
                "{}: it is an input, and lies in --out; choose another --out",
                model.display()
            );
        }
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct TrainingFlags {
    /// The data set [default: the synthetic eye]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// What the other flags start from [default: standard with --data, small without]
    #[arg(long, value_enum)]
    recipe: Option<Recipe>,
    /// The length of the run in optimizer steps; the schedule fits it
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    steps: Option<u64>,
    /// The length of the run in passes over the data
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), conflicts_with = "steps")]
    epochs: Option<u64>,
    /// The samples in a step
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    batch: Option<u16>,
    /// The rate of the first step
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,
    /// Decides the first weights, the order of samples, augmentation and dropout [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How often to score on validation data [default: the recipe's, or 10 times and at least every 500 steps]
    #[arg(long, value_name = "STEPS", value_parser = value_parser!(u64).range(1..))]
    evaluate_every: Option<u64>,
    /// How often to write a checkpoint [default: at each evaluation, but a large one at most every 30 s]
    #[arg(long, value_name = "STEPS", value_parser = value_parser!(u64).range(1..))]
    checkpoint_every: Option<u64>,
    /// Go on from the checkpoint in --out, or in this program's latest folder under runs/, with its settings
    #[arg(long, conflicts_with = "overwrite")]
    pub resume: bool,
}

#[derive(Clone, Copy, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recipe {
    /// The paper's sizes, and the best way that we know to train them on a CPU
    Standard,
    /// The paper's network and training, which take a GPU or days
    Paper,
    /// A small network, for a first look
    Small,
}

/// What the programs add to a run's settings.
#[derive(Serialize, Deserialize)]
struct ProgramSettings {
    /// Stored so that `--resume` with another `--recipe` is refused. The first release's checkpoints have none.
    recipe: Option<Recipe>,
}

impl TrainingFlags {
    pub fn recipe(&self) -> Recipe {
        self.recipe.unwrap_or(if self.data.is_some() { Recipe::Standard } else { Recipe::Small })
    }

    /// A recipe's plan, with the changes that were asked for.
    pub fn adjust(&self, plan: Plan) -> Plan {
        Plan {
            seed: self.seed.unwrap_or(plan.seed),
            batch: self.batch.map_or(plan.batch, usize::from),
            length: self.steps.map(Length::Steps).or(self.epochs.map(Length::Epochs)).unwrap_or(plan.length),
            learning_rate: self.learning_rate.unwrap_or(plan.learning_rate),
            evaluate_every: self.evaluate_every.map(Length::Steps).or(plan.evaluate_every),
            checkpoint_every: self.checkpoint_every.map(Length::Steps).or(plan.checkpoint_every),
            ..plan
        }
    }

    /// Where the data is from, for messages.
    pub fn source(&self) -> String {
        self.data.as_ref().map_or("the synthetic eye".into(), |folder| folder.display().to_string())
    }

    /// The folder that was asked for, or one under `runs/`.
    pub fn folder(&self, output: &OutputFlags) -> Result<PathBuf> {
        self.existing_folder(output).map_or_else(new_numbered, Ok)
    }

    fn existing_folder(&self, output: &OutputFlags) -> Option<PathBuf> {
        output.out.clone().or_else(|| self.resume.then(latest_to_resume).flatten())
    }

    /// The settings of the run that is to be resumed, which take the place of the recipe.
    pub fn stored(&self, output: &OutputFlags) -> Result<Option<StoredSettings>> {
        let checkpoint = self.existing_folder(output).map(|folder| folder.join(Run::CHECKPOINT));
        Ok(checkpoint.filter(|path| self.resume && path.exists()).map(StoredSettings::read).transpose()?)
    }

    /// Runs `work` on the device that was asked for, by default at the precision of what is to be resumed.
    pub fn on_hardware(
        &self,
        hardware: &HardwareFlags,
        output: &OutputFlags,
        work: impl FnOnce(Device) -> Result<()>,
    ) -> Result<()> {
        let folder = self.existing_folder(output).filter(|_| self.resume);
        let checkpoint = folder.as_deref().and_then(any_checkpoint);
        let precision = checkpoint.map(|path| StoredSettings::read(path)?.precision()).transpose()?;
        hardware.run_resuming(precision, work)
    }

    /// Trains `task` to the end, and gives its report, which still lacks pictures.
    pub fn train(&self, task: &mut dyn Task, plan: &Plan, output: &OutputFlags) -> Result<Report> {
        let existing = match (self.resume, output.overwrite) {
            (true, _) => Existing::Resume,
            (_, true) => Existing::Overwrite,
            _ => Existing::Refuse,
        };
        let folder = self.folder(output)?;
        let recipe = match self.stored(output)? {
            Some(stored) => stored.parse::<ProgramSettings>()?.recipe.map(|name| self.recipe.unwrap_or(name)),
            None => Some(self.recipe()),
        };
        let options = RunOptions {
            existing,
            settings: Some(json!(ProgramSettings { recipe })),
            schedule: None,
            extra_files: EXTRA_FILES,
            other_data_hint: Some(OTHER_DATA_HINT),
        };
        let mut run = Run::with_options(task, plan, &folder, options)?;
        let done = run.history().step;
        let steps = run.steps();
        let parameters = run.task().parameter_count();
        say(format_args!("Training {parameters} parameters for {steps} steps in {}", folder.display()));
        if self.resume {
            say(if done > 0 {
                format!("Resuming after step {done}, with the checkpoint's settings")
            } else {
                "No checkpoint yet: starting at step 0".into()
            });
        }
        train_until_stopped(&mut run)?;
        Report::of(run, &folder)
    }
}
