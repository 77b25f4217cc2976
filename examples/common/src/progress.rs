//! Progress on standard error: a bar on a terminal, and a plain line now and then elsewhere.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use crate::console::say;

const TIME_BETWEEN_LINES: Duration = Duration::from_secs(30);

/// The progress of one job. The bar goes when this is dropped.
pub struct Progress {
    bar: ProgressBar,
    unit: &'static str,
    last_line: Instant,
}

impl Progress {
    /// For a job of `total` units, of which `done` were done before now.
    pub fn new(done: u64, total: u64, unit: &'static str) -> Self {
        let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = write!(out, "{:.1}", state.per_sec());
        };
        let template = format!("{{wide_bar}} {{pos}}/{{len}} {unit}, {{rate}}/s, {{eta}} left {{msg}}");
        let style =
            ProgressStyle::with_template(&template).expect("the template is valid").with_key("rate", rate);
        let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.set_position(done);
        bar.reset_eta();
        Self { bar, unit, last_line: Instant::now() }
    }

    /// Moves on to `done` units, with a few words on how it is going.
    pub fn update(&mut self, done: u64, status: &str) {
        let bar = &self.bar;
        let unit = self.unit;
        bar.set_message(status.to_owned());
        bar.set_position(done);
        if bar.is_hidden() && self.last_line.elapsed() >= TIME_BETWEEN_LINES {
            let rate = bar.per_sec();
            let left = HumanDuration(bar.eta());
            let total = bar.length().unwrap_or(done);
            let line = format!("{done}/{total} {unit}, {rate:.1}/s, {left} left {status}");
            self.note(line.trim_end());
        }
    }

    /// Prints a line that stays.
    pub fn note(&mut self, line: &str) {
        self.bar.suspend(|| say(line));
        self.last_line = Instant::now();
    }
}
