//! The flags of every training program, and how its run goes.

use std::fs;
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use oculograd::Rng;
use oculograd::train::{Existing, Length, LogRow, Plan, Run, Task};

use super::console::{STOPPED_STATUS, Stopped, say};
use super::progress::Progress;
use super::report::Report;

pub const SYNTHETIC_SCORES: &str = "These scores are on synthetic data, and say nothing of real eyes.";

const RUNS: &str = "runs";
/// The synthetic eye is one data set, whatever `--seed` is, so that scores on it can be compared.
const SYNTHETIC_SEED: u64 = 0xE7E;

static STOP_ASKED: AtomicBool = AtomicBool::new(false);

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
    pub fn spare<'a>(&self, models: impl IntoIterator<Item = &'a Option<PathBuf>>) -> Result<()> {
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
    /// Decides the first weights, the order of samples, augmentation and dropout
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How often to score on validation data [default: 10 times, and at least every 500 steps]
    #[arg(long, value_name = "STEPS", value_parser = value_parser!(u64).range(1..))]
    evaluate_every: Option<u64>,
    /// How often to write a checkpoint [default: at each evaluation]
    #[arg(long, value_name = "STEPS", value_parser = value_parser!(u64).range(1..))]
    checkpoint_every: Option<u64>,
    /// Go on from the checkpoint in --out, or in this program's latest folder under runs/
    #[arg(long, conflicts_with = "overwrite")]
    pub resume: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Recipe {
    /// The paper's sizes, and the best way that we know to train them on a CPU
    Standard,
    /// The paper's network and training, which take a GPU or days
    Paper,
    /// A small network, for a first look
    Small,
}

/// The generator of the synthetic data.
pub fn synthetic_rng() -> Rng {
    Rng::new(SYNTHETIC_SEED)
}

impl TrainingFlags {
    pub fn recipe(&self) -> Recipe {
        self.recipe.unwrap_or(if self.data.is_some() { Recipe::Standard } else { Recipe::Small })
    }

    /// A recipe's plan, with the changes that were asked for.
    pub fn adjust(&self, plan: Plan) -> Plan {
        Plan {
            seed: self.seed,
            batch: self.batch.map_or(plan.batch, usize::from),
            length: self.steps.map(Length::Steps).or(self.epochs.map(Length::Epochs)).unwrap_or(plan.length),
            learning_rate: self.learning_rate.unwrap_or(plan.learning_rate),
            evaluate_every: self.evaluate_every.map(Length::Steps).or(plan.evaluate_every),
            checkpoint_every: self.checkpoint_every.map(Length::Steps).or(plan.checkpoint_every),
            ..plan
        }
    }

    /// Where the data is from, for people.
    pub fn source(&self) -> String {
        self.data.as_ref().map_or("the synthetic eye".into(), |folder| folder.display().to_string())
    }

    /// The folder that was asked for, or one under `runs/`.
    pub fn folder(&self, output: &OutputFlags) -> Result<PathBuf> {
        output.out.clone().map_or_else(|| numbered_folder(self.resume), Ok)
    }

    /// Trains `task` to the end, and gives its report, which still lacks pictures.
    pub fn train(&self, task: &mut dyn Task, plan: &Plan, output: &OutputFlags) -> Result<Report> {
        let existing = match (self.resume, output.overwrite) {
            (true, _) => Existing::Resume,
            (_, true) => Existing::Overwrite,
            _ => Existing::Refuse,
        };
        let folder = self.folder(output)?;
        let mut run = Run::new(task, plan, &folder, existing)?;
        let (done, steps, parameters) = (run.history().step, run.steps(), run.task().parameter_count());
        say(format_args!("Training {parameters} parameters for {steps} steps in {}", folder.display()));
        if self.resume {
            say(if done > 0 {
                format!("Resuming after step {done}")
            } else {
                "No checkpoint yet: starting at step 0".into()
            });
        }
        train_until_stopped(&mut run)?;
        Report::of(run, &folder)
    }
}

fn train_until_stopped(run: &mut Run) -> Result<()> {
    // A second signal does not wait for the checkpoint. The one before it is still whole.
    let on_signal = || {
        if STOP_ASKED.swap(true, Ordering::Relaxed) {
            std::process::exit(STOPPED_STATUS.into());
        }
    };
    static HANDLER: OnceLock<Result<(), ctrlc::Error>> = OnceLock::new();
    HANDLER.get_or_init(|| ctrlc::set_handler(on_signal)).as_ref()?;
    let (steps, loss_names, goal) = (run.steps(), run.task().loss_names(), run.task().goal().metric());
    let losses = |row: &LogRow| {
        let named = loss_names.iter().zip(&row.losses).map(|(name, loss)| format!("{name} {loss:.4}"));
        named.collect::<Vec<_>>().join(", ")
    };
    let mut progress = Progress::new(run.history().step, steps, "steps");
    run.train(&mut |history| {
        let row = history.rows.last();
        progress.update(history.step, &row.map(|row| format!("({})", losses(row))).unwrap_or_default());
        if let Some(row) = row.filter(|row| row.step == history.step)
            && let Some(Some(score)) = row.metrics.get(goal)
        {
            progress.note(&format!(
                "step {}/{steps}: {}; validation {goal} {score:.3}",
                row.step,
                losses(row)
            ));
        }
        if STOP_ASKED.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if run.is_finished() { Ok(()) } else { Err(Stopped(run.history().step).into()) }
}

/// Whether a run, or any of a folder of runs, has got as far as a checkpoint.
pub fn has_checkpoint(folder: &Path) -> bool {
    let inner = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    inner.chain([folder.into()]).any(|run| run.join(Run::CHECKPOINT).exists())
}

/// `runs/<program>-N`: a new one, or the latest if there is one to resume.
fn numbered_folder(resume: bool) -> Result<PathBuf> {
    let prefix = concat!(env!("CARGO_CRATE_NAME"), "-");
    let folder = |number: u64| Path::new(RUNS).join(format!("{prefix}{number}"));
    let entries = fs::create_dir_all(RUNS).and_then(|()| fs::read_dir(RUNS)).context(RUNS)?;
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse::<u32>().ok();
    let numbers: Vec<u64> = entries.flatten().filter_map(number).map(u64::from).collect();
    // A command that failed early leaves a newer folder with nothing to resume.
    let resumable = numbers.iter().filter(|&&number| resume && has_checkpoint(&folder(number)));
    if let Some(&latest) = resumable.max() {
        return Ok(folder(latest));
    }
    let mut number = numbers.into_iter().max().unwrap_or(0);
    loop {
        number += 1;
        match fs::create_dir(folder(number)) {
            // Another run has just taken it.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => {
                return made.map(|()| folder(number)).with_context(|| folder(number).display().to_string());
            }
        }
    }
}
