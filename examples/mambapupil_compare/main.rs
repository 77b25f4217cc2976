//! Runs the comparisons of the MambaPupil paper, and prints them beside the published figures.

#[path = "../common/mod.rs"]
mod common;
mod tables;

use std::collections::btree_map::{BTreeMap, Entry};
use std::io::{Write, stdout};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use oculograd::Device;
use oculograd::data::events::EventDataset;
use oculograd::models::mambapupil::{Architecture, MambaPupilConfig, TrackingRecipe, TrackingTask};
use oculograd::train::{Length, Plan, Schedule, replace_file};
use serde_json::{Value, json};

use common::console::{exit_status, print_metrics, say};
use common::event_files::EventFileFlags;
use common::hardware::HardwareFlags;
use common::recordings;
use common::training::{OutputFlags, Recipe, TrainingFlags, has_checkpoint};
use tables::{PARAMETERS, SECONDS, TABLES, Table, Variant};

const EXAMPLES: &str = "Examples:
  mambapupil_compare                                    a quick pass on the synthetic eye
  mambapupil_compare --data 3etplus --steps 800         all 18 runs, at 800 steps each
  mambapupil_compare --data 3etplus --tables 3,4        the recurrent module and the representations
  mambapupil_compare --data 3etplus --recipe paper      the published 1,000 epochs each";
const TABLES_FILE: &str = "tables.md";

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
        let mut recipe = TrackingRecipe::paper();
        let short = |steps| Plan {
            schedule: Schedule::Cosine,
            evaluate_every: Some(Length::Steps(500)),
            ..Plan::new(Length::Steps(steps), 2, recipe.plan.learning_rate)
        };
        match self.training.recipe() {
            Recipe::Paper => {}
            Recipe::Standard => recipe.plan = short(800),
            Recipe::Small => {
                (recipe.plan, recipe.tracker.window) = (short(20), 10);
                recipe.tracker.network = Architecture::MambaPupil(MambaPupilConfig::small());
            }
        }
        recipe.plan = self.training.adjust(recipe.plan);
        recipe.tracker.window = self.window.unwrap_or(recipe.tracker.window);
        recipe
    }
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    exit_status(flags.hardware.run(|device| compare(&flags, device)))
}

fn compare(flags: &Flags, device: Device) -> Result<()> {
    let (base, data) = (flags.base(), recordings::open(&flags.training, &flags.files)?);
    let folder = flags.training.folder(&flags.output)?;
    let path = folder.join(TABLES_FILE);
    let may_replace = flags.output.overwrite || flags.training.resume || !path.exists();
    ensure!(
        may_replace,
        "{}: it exists; give --resume or --overwrite, or choose another --out",
        path.display()
    );
    let (length, unit) = match base.plan.length {
        Length::Steps(steps) => (steps, "steps"),
        Length::Epochs(epochs) => (epochs, "epochs"),
    };
    let mut page = format!(
        "{}\nEach run: {length} {unit} of batch {}, windows of {} steps, seed {}, final weights.\n\
         In brackets: the published figure, from all of 3ET+ after 1,000 epochs of batch 32.\n",
        recordings::describe(&data, &flags.training),
        base.plan.batch,
        base.tracker.window,
        base.plan.seed
    );
    say(&page);

    let mut results = BTreeMap::new();
    for (number, table) in (1..).zip(&TABLES).filter(|(number, _)| flags.tables.contains(number)) {
        for &(_, variant, _) in table.rows {
            if let Entry::Vacant(entry) = results.entry(variant.name()) {
                let folder = folder.join(entry.key());
                entry.insert(run(flags, &variant.recipe(&base), &data, &folder, device)?);
            }
        }
        page += &format!("\nTable {number}. {}\n\n{}", table.title, markdown(table, &results));
    }
    replace_file(&path, page.as_bytes())?;
    writeln!(stdout(), "{page}")?;
    say(format_args!("Tables: {}", path.display()));
    print_metrics(&json!(results))
}

/// The metrics of one run, with its size and its time.
fn run(
    flags: &Flags,
    recipe: &TrackingRecipe,
    data: &EventDataset,
    folder: &Path,
    device: Device,
) -> Result<Value> {
    let mut task = TrackingTask::new(data, recipe, device)?;
    let (output, start) = (OutputFlags { out: Some(folder.into()), ..flags.output }, Instant::now());
    let resumed = flags.training.resume && has_checkpoint(folder);
    let mut summary = flags.training.train(&mut task, &recipe.plan, &output)?.summary;
    summary[PARAMETERS] = json!(task.tracker().parameter_count());
    // The time before a stop is not known.
    summary[SECONDS] = json!((!resumed).then(|| start.elapsed().as_secs()));
    Ok(summary)
}

fn markdown(table: &Table, results: &BTreeMap<String, Value>) -> String {
    let cell = |variant: Variant, column: &str, published: &str| match &results[&variant.name()][column] {
        Value::Null => format!("n/a ({published})"),
        whole if whole.is_u64() => format!("{whole} ({published})"),
        score => format!("{:.3} ({published})", score.as_f64().unwrap_or(f64::NAN)),
    };
    let mut rows = vec![[""].iter().chain(table.columns).map(ToString::to_string).collect::<Vec<_>>()];
    for &(name, variant, published) in table.rows {
        let cells = table
            .columns
            .iter()
            .zip(published.split(' '))
            .map(|(column, figure)| cell(variant, column, figure));
        rows.push([name.into()].into_iter().chain(cells).collect());
    }
    let widths: Vec<usize> =
        (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at].len()).fold(3, usize::max)).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |row: &Vec<String>| {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    rows.iter().map(line).collect()
}
