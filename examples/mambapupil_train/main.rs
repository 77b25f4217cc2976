//! Trains and evaluates a MambaPupil tracker.

#[path = "../common/mod.rs"]
mod common;
mod figures;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use oculograd::Device;
use oculograd::data::events::{Augmentation, EventDataset};
use oculograd::data::synthetic;
use oculograd::models::mambapupil::{TrackingLoss, TrackingRecipe, TrackingTask};

use common::console::{exit_status, quoted, say};
use common::hardware::HardwareFlags;
use common::training::{OutputFlags, Recipe, TrainingFlags, synthetic_rng};

const EXAMPLES: &str = "Examples:
  mambapupil_train                                         a small network on the synthetic eye
  mambapupil_train --data 3etplus --out runs/a             the paper's network on recordings
  mambapupil_train --data 3etplus --out runs/a --resume    go on after a stop or a crash
  mambapupil_train --data 3etplus --recipe paper           the paper's 1,000 epochs

--data holds event_data/train/<name>/<name>.h5, each with a label.txt, and perhaps
dataset/train_files.txt and dataset/val_files.txt.";

/// Train and evaluate a pupil tracker on event recordings.
#[derive(Parser)]
#[command(name = "mambapupil_train", after_help = EXAMPLES)]
struct Flags {
    #[command(flatten)]
    training: TrainingFlags,
    /// The 50 ms steps that the network sees at once
    #[arg(long, value_name = "STEPS")]
    window: Option<usize>,
    /// The steps from one training window to the next
    #[arg(long, value_name = "STEPS")]
    stride: Option<usize>,
    /// The channels of the three convolutions
    #[arg(long, num_args = 3, action = clap::ArgAction::Set, value_names = ["A", "B", "C"])]
    channels: Option<Vec<usize>>,
    /// The size of the GRU's state
    #[arg(long, value_name = "N")]
    hidden: Option<usize>,
    /// The augmentations to use
    #[arg(long, value_enum, value_delimiter = ',', value_name = "LIST")]
    augment: Option<Vec<Augment>>,
    /// Descend the paper's root mean square, and not the mean distance of its code
    #[arg(long)]
    rms_loss: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    hardware: HardwareFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Augment {
    Shift,
    Flip,
    TimeShift,
    Cutout,
    None,
}

impl Flags {
    fn recipe(&self) -> Result<TrackingRecipe> {
        let mut recipe = match self.training.recipe() {
            Recipe::Standard => TrackingRecipe::default(),
            Recipe::Paper => TrackingRecipe::paper(),
            Recipe::Small => TrackingRecipe::small(),
        };
        recipe.plan = self.training.adjust(recipe.plan);
        recipe.stride = self.stride.unwrap_or(recipe.stride);
        recipe.tracker.window = self.window.unwrap_or(recipe.tracker.window);
        let network = &mut recipe.tracker.network;
        network.channels = self.channels.as_deref().map_or(Ok(network.channels), TryInto::try_into)?;
        network.hidden = self.hidden.unwrap_or(network.hidden);
        if let Some(chosen) = &self.augment {
            let [shift, flip, time_shift, cutout] =
                [Augment::Shift, Augment::Flip, Augment::TimeShift, Augment::Cutout]
                    .map(|one| chosen.contains(&one));
            recipe.augmentation = Augmentation { shift, flip, time_shift, cutout };
        }
        if self.rms_loss {
            recipe.loss = TrackingLoss::RootMeanSquare;
        }
        Ok(recipe)
    }
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    exit_status(flags.hardware.run(|device| train(&flags, device)))
}

fn train(flags: &Flags, device: Device) -> Result<()> {
    let recipe = flags.recipe()?;
    let data = match &flags.training.data {
        Some(folder) => EventDataset::open(folder)?,
        None => synthetic::event_dataset(64, 8, 3000, &mut synthetic_rng())?,
    };
    let (source, train, val) = (flags.training.source(), data.train.len(), data.val.len());
    let about_data =
        format!("Data: {source}; {train} recordings to train on and {val} to validate; {}", data.split);
    say(&about_data);
    let mut task = TrackingTask::new(&data, &recipe, device)?;
    drop(data);

    let report = flags.training.train(&mut task, &recipe.plan, &flags.output)?;
    let next = match flags.training.data {
        Some(_) => format!(
            "Next, track a recording:\n  \
             cargo run --example mambapupil_track -- --weights {} --events FILE.h5 --out track.csv",
            quoted(&report.model_path)
        ),
        None => {
            "These scores are on synthetic data, and say nothing of real eyes. Next, train on recordings:\n  \
                 cargo run --example mambapupil_train -- --data DIR"
                .into()
        }
    };
    report.publish(figures::content(&task, &about_data)?, &next)
}
