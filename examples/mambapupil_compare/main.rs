//! Runs the comparisons of the MambaPupil paper, and prints them beside the published figures.

mod tables;

use std::collections::btree_map::{BTreeMap, Entry};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, value_parser};
use oculograd::Device;
use oculograd::data::events::EventDataset;
use oculograd::models::mambapupil::{TrackingRecipe, TrackingTask};
use oculograd_cli::comparison::{Comparison, budget, cell};
use oculograd_cli::console::run_program;
use oculograd_cli::hardware::HardwareFlags;
use oculograd_cli::recordings::{self, EventFileFlags};
use oculograd_cli::run_folders::any_checkpoint;
use oculograd_cli::training::{OutputFlags, Recipe, TrainingFlags};
use serde_json::{Value, json};

use tables::{PARAMETERS, SECONDS, TABLES};

const EXAMPLES: &str = "Examples:
  mambapupil_compare                                    a quick pass on the synthetic eye
  mambapupil_compare --data 3etplus --steps 800         all 18 runs, at 800 steps each
  mambapupil_compare --data 3etplus --tables 3,4        the recurrent module and the representations
  mambapupil_compare --data 3etplus --recipe paper      the published 1,000 epochs each";

/// Run the comparisons of the MambaPupil paper's tables 1 to 5, and print them beside the published figures.
#[derive(Parser)]
#[command(name = "mambapupil_compare", after_help = EXAMPLES)]
struct Flags {
    /// Which of the paper's tables to make
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1,2,3,4,5")]
    #[arg(value_parser = value_parser!(u8).range(1..=5))]
    tables: Vec<u8>,
    #[command(flatten)]
    training: TrainingFlags,
    /// The 50 ms steps that a network sees at once
    #[arg(long, value_name = "STEPS")]
    window: Option<usize>,
    #[command(flatten)]
    files: EventFileFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    hardware: HardwareFlags,
}

impl Flags {
    /// The paper's recipe, at the budget that was asked for.
    fn base(&self) -> TrackingRecipe {
        let mut recipe = match self.training.recipe() {
            Recipe::Paper => TrackingRecipe::paper(),
            Recipe::Standard => TrackingRecipe::paper_short(),
            Recipe::Small => TrackingRecipe::paper_small(),
        };
        recipe.plan = self.training.adjust(recipe.plan);
        recipe.tracker.window = self.window.unwrap_or(recipe.tracker.window);
        recipe
    }
}

fn main() -> ExitCode {
    run_program(|flags: &Flags| {
        flags.training.on_hardware(&flags.hardware, &flags.output, |device| compare(flags, device))
    })
}

fn compare(flags: &Flags, device: Device) -> Result<()> {
    let base = flags.base();
    let data = recordings::open(&flags.training, &flags.files)?;
    let about = format!(
        "{}\nEach run: {}, windows of {} steps, final weights.\n\
         In brackets: the published figure, from all of 3ET+ after 1,000 epochs of batch 32.",
        recordings::describe(&data, &flags.training),
        budget(&base.plan),
        base.tracker.window
    );
    let tables = || (1..).zip(&TABLES).filter(|(number, _)| flags.tables.contains(number));
    let runs: Vec<String> = tables().flat_map(|(_, table)| table.rows).map(|row| row.1.name()).collect();
    let mut comparison = Comparison::start(&flags.training, &flags.output, about, &runs)?;
    let mut results = BTreeMap::new();
    for (number, table) in tables() {
        let mut rows = Vec::new();
        for &(name, variant, published) in table.rows {
            if let Entry::Vacant(entry) = results.entry(variant.name()) {
                entry.insert(run(
                    flags,
                    &variant.recipe(&base),
                    &data,
                    &comparison.output(&variant.name()),
                    device,
                )?);
            }
            let figures = table.columns.iter().zip(published.split(' '));
            let cells = figures.map(|(column, figure)| cell(&results[&variant.name()][column], figure));
            rows.push([name.into()].into_iter().chain(cells).collect());
        }
        comparison.add_table(&format!("Table {number}. {}", table.title), table.columns, rows);
    }
    comparison.publish(&json!(results))
}

/// The metrics of one run, with its size and its time.
fn run(
    flags: &Flags,
    recipe: &TrackingRecipe,
    data: &EventDataset,
    output: &OutputFlags,
    device: Device,
) -> Result<Value> {
    let mut task = TrackingTask::new(data, recipe, device)?;
    let start = Instant::now();
    let resumed = flags.training.resume && output.out.as_deref().and_then(any_checkpoint).is_some();
    let mut summary = flags.training.train(&mut task, &recipe.plan, output)?.summary;
    summary[PARAMETERS] = json!(task.tracker().parameter_count());
    // The time before a stop is not known.
    summary[SECONDS] = json!((!resumed).then(|| start.elapsed().as_secs()));
    Ok(summary)
}
