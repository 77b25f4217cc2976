//! Helpers for the metrics of both models.

use serde::Serialize;

use crate::train::Metrics;
use crate::{Error, Result};

/// The mean, unless there are no values.
pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Converts a struct of optional numbers to metrics that are named after its fields.
pub(super) fn to_metrics(scores: &impl Serialize) -> Result<Metrics> {
    serde_json::to_value(scores)
        .and_then(serde_json::from_value)
        .map_err(|error| Error::invalid("evaluate", error))
}
