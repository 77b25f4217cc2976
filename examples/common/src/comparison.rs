//! Several runs in one folder, and the page of tables that compares them.

use std::fs;
use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use oculograd::train::{Length, Plan, Run, clear_run_with, replace_file};
use serde_json::Value;

use crate::console::{print_metrics, say};
use crate::training::{EXTRA_FILES, OutputFlags, TrainingFlags};

const PAGE: &str = "tables.md";

pub struct Comparison {
    folder: PathBuf,
    page: String,
}

impl Comparison {
    /// `about` heads the page, and `runs` are the names of all that will follow.
    pub fn start(
        training: &TrainingFlags,
        output: &OutputFlags,
        about: String,
        runs: &[String],
    ) -> Result<Self> {
        let folder = training.folder(output)?;
        let page = folder.join(PAGE);
        let is_one_run = folder.join(Run::CHECKPOINT).exists();
        ensure!(!is_one_run, "{}: it holds a single run; choose another --out", folder.display());
        let may_replace = output.overwrite || training.resume || !page.exists();
        ensure!(
            may_replace,
            "{}: it exists; give --resume or --overwrite, or choose another --out",
            page.display()
        );
        // Cleared up front, so that `--resume` after a stop cannot meet a mix of old and new runs.
        if output.overwrite {
            runs.iter().try_for_each(|name| clear_run_with(&folder.join(name), EXTRA_FILES))?;
            if page.exists() {
                fs::remove_file(&page).with_context(|| page.display().to_string())?;
            }
        }
        say(&about);
        Ok(Self { folder, page: about + "\n" })
    }

    /// Where the run called `name` goes.
    pub fn output(&self, name: &str) -> OutputFlags {
        OutputFlags { out: Some(self.folder.join(name)), overwrite: false }
    }

    /// Adds a Markdown table, with its columns lined up for the terminal. The first column names the rows.
    pub fn add_table(&mut self, title: &str, columns: &[&str], mut rows: Vec<Vec<String>>) {
        rows.insert(0, [""].iter().chain(columns).map(ToString::to_string).collect());
        let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).fold(3, usize::max);
        let widths: Vec<usize> = (0..=columns.len()).map(width).collect();
        rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        self.page += &format!("\n{title}\n\n");
        for row in rows {
            let cells =
                row.iter().zip(&widths).map(|(cell, &width)| format!("{:width$}", cell.replace('|', "/")));
            self.page += &format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "));
        }
    }

    /// Writes the page, and prints it and `metrics`.
    pub fn publish(self, metrics: &Value) -> Result<()> {
        let path = self.folder.join(PAGE);
        replace_file(&path, self.page.as_bytes())?;
        writeln!(stdout(), "{}", self.page)?;
        say(format_args!("Tables: {}", path.display()));
        print_metrics(metrics)
    }
}

/// A score, and in brackets the published one, unless that is `-`.
pub fn cell(score: &Value, published: &str) -> String {
    let own = match score.as_f64() {
        None => "n/a".into(),
        Some(_) if score.is_u64() => score.to_string(),
        Some(score) => format!("{score:.3}"),
    };
    if published == "-" { own } else { format!("{own} ({published})") }
}

/// The length, batch size and seed of a plan, in words.
pub fn budget(plan: &Plan) -> String {
    let (length, unit) = match plan.length {
        Length::Steps(steps) => (steps, "steps"),
        Length::Epochs(epochs) => (epochs, "epochs"),
    };
    format!("{length} {unit} of batch {}, seed {}", plan.batch, plan.seed)
}
