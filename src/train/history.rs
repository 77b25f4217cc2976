//! The log of a run. It holds no wall times, so that a repeated run gives the same bytes.

use serde::{Deserialize, Serialize};

use super::Metrics;

/// The log of a run, and its best evaluation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// The steps taken.
    pub step: u64,
    /// The log, oldest row first.
    pub rows: Vec<LogRow>,
    /// The best evaluation, once there has been one.
    pub best: Option<Best>,
    /// Each loss, summed over the steps since the last row.
    loss_sums: Vec<f64>,
}

/// A row of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogRow {
    /// The steps taken.
    pub step: u64,
    /// The epochs completed, with the fraction of the current one.
    pub epoch: f64,
    /// The learning rate of the latest step.
    pub learning_rate: f64,
    /// The mean of each loss since the row before, in the order of [`Task::loss_names`](super::Task::loss_names).
    pub losses: Vec<f64>,
    /// The scores on validation data; empty if this step was not evaluated.
    pub metrics: Metrics,
}

/// The best evaluation by the task's [`Goal`](super::Goal).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Best {
    /// The steps taken before it.
    pub step: u64,
    /// Its scores. They are optimistic, since the weights were selected by them.
    pub metrics: Metrics,
}

impl History {
    /// The scores of the latest evaluation.
    pub fn latest_metrics(&self) -> Option<&Metrics> {
        self.rows.iter().rev().map(|row| &row.metrics).find(|metrics| !metrics.is_empty())
    }

    /// Adds one step's losses. Taking them one at a time makes the sums independent of when they are read back.
    pub(super) fn add_losses(&mut self, losses: &[f64]) {
        self.loss_sums.resize(losses.len(), 0.0);
        self.loss_sums.iter_mut().zip(losses).for_each(|(sum, loss)| *sum += loss);
    }

    pub(super) fn add_row(&mut self, epoch: f64, learning_rate: f64, metrics: Metrics) {
        let steps = self.step - self.rows.last().map_or(0, |row| row.step);
        let losses = self.loss_sums.drain(..).map(|sum| sum / steps as f64).collect();
        self.rows.push(LogRow { step: self.step, epoch, learning_rate, losses, metrics });
    }

    pub(super) fn to_csv(&self, loss_names: &[&str]) -> String {
        let metric_names: Vec<&str> =
            self.latest_metrics().into_iter().flatten().map(|(name, _)| &**name).collect();
        let header = [&["step", "epoch", "learning_rate"], loss_names, &metric_names].concat().join(",");
        let line = |row: &LogRow| {
            let numbers =
                [row.epoch, row.learning_rate].into_iter().chain(row.losses.iter().copied()).map(Some);
            let scores = metric_names.iter().map(|&name| row.metrics.get(name).copied().flatten());
            let cell = |value: Option<f64>| value.map(|value| (value as f32).to_string()).unwrap_or_default();
            format!("{},{}\n", row.step, numbers.chain(scores).map(cell).collect::<Vec<_>>().join(","))
        };
        format!("{header}\n{}", self.rows.iter().map(line).collect::<String>())
    }
}
