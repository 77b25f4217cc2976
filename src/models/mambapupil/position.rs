//! The pupil's position at one instant, and how estimates of it are merged.

use std::fmt;

use serde::Serialize;

use crate::data::events::View;

/// The published scores are in pixels of this size of frame, whatever the sensor.
pub(super) const SCORED_SIZE: [f32; 2] = [80.0, 60.0];
/// In those pixels: the root mean square distance from a position, beyond which it is not to be trusted.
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
    /// Whether to believe it.
    pub status: Status,
}

/// Whether to believe a [`Position`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Nothing speaks against it.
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

/// The answer for one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// As shares of the frame.
    pub centre: [f32; 2],
    /// The expected squared distance from the pupil, in scored pixels; 0 if the network does not say.
    pub variance: f32,
    /// A probability.
    pub closed: f32,
}

impl Estimate {
    /// The mean of several windows' answers, in which the surer ones count for more.
    pub fn merge(estimates: &[Self]) -> Self {
        let weight = |estimate: &Self| 1.0 / (1.0 + estimate.variance);
        let total: f32 = estimates.iter().map(weight).sum();
        let mean = |of: &dyn Fn(&Self) -> f32| {
            estimates.iter().map(|one| weight(one) * of(one)).sum::<f32>() / total
        };
        let centre = [0, 1].map(|axis| mean(&|one| one.centre[axis]));
        let apart = |one: &Self, axis: usize| (SCORED_SIZE[axis] * (one.centre[axis] - centre[axis])).powi(2);
        let variance = mean(&|one| one.variance + apart(one, 0) + apart(one, 1));
        Self { centre, variance, closed: mean(&|one| one.closed) }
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
