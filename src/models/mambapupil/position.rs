//! The pupil's position at one instant, and how estimates of it are merged.

use std::fmt;

use serde::Serialize;

use crate::data::events::View;

/// The published scores are in pixels of this size of frame, whatever the sensor.
pub(super) const SCORED_SIZE: [f32; 2] = [80.0, 60.0];
/// A position is `Unsure` if the root of its variance is more than this many of those pixels.
const MAX_TRUSTED_SPREAD: f32 = 7.0;

/// The pupil's centre at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Position {
    /// Microseconds on the recording's clock.
    pub t_us: i64,
    /// Sensor pixels from the left.
    pub x: f32,
    /// Sensor pixels from the top.
    pub y: f32,
    /// Whether it is reliable.
    pub status: Status,
}

/// Whether a [`Position`] is reliable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Neither of the others applies.
    Ok,
    /// The eye is closed. Only a heat-map head can tell.
    Closed,
    /// The heat map is spread out, overlapping windows disagree, or the position is outside the region.
    Unsure,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The estimated position at one step, with its uncertainty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// As fractions of the frame.
    pub centre: [f32; 2],
    /// The expected squared distance from the pupil, in 80x60 pixels; 0 if the network does not say.
    pub variance: f32,
    /// The probability that the eye is closed.
    pub closed: f32,
}

impl Estimate {
    /// The mean of several windows' estimates, weighted by `1 / (1 + variance)`. Its variance includes their
    /// disagreement.
    pub fn merge(estimates: &[Self]) -> Self {
        let weight = |estimate: &Self| 1.0 / (1.0 + estimate.variance);
        let total: f32 = estimates.iter().map(weight).sum();
        let mean = |value: &dyn Fn(&Self) -> f32| {
            estimates.iter().map(|estimate| weight(estimate) * value(estimate)).sum::<f32>() / total
        };
        let centre = [0, 1].map(|axis| mean(&|estimate| estimate.centre[axis]));
        let squared_offset = |estimate: &Self, axis: usize| {
            (SCORED_SIZE[axis] * (estimate.centre[axis] - centre[axis])).powi(2)
        };
        let variance =
            mean(&|estimate| estimate.variance + squared_offset(estimate, 0) + squared_offset(estimate, 1));
        Self { centre, variance, closed: mean(&|estimate| estimate.closed) }
    }

    pub fn position(&self, t_us: i64, view: &View) -> Position {
        let [x, y] = view.to_pixels(self.centre);
        let status = if self.closed > 0.5 {
            Status::Closed
        } else if self.variance > MAX_TRUSTED_SPREAD.powi(2) || !view.contains([x, y]) {
            Status::Unsure
        } else {
            Status::Ok
        };
        Position { t_us, x, y, status }
    }
}
