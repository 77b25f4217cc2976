//! What a network says of each step, and how that becomes a position.

use std::fmt;

use serde::Serialize;

use super::continuity::Expectation;
use crate::data::events::View;
use crate::error::ensure;
use crate::{Result, Tensor};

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

/// A network's results for `[batch, time]` steps.
pub(super) struct Answers {
    /// `[batch, time, 2]`, as shares of the frame.
    pub positions: Tensor,
    pub heat_maps: Option<HeatMaps>,
}

pub(super) struct HeatMaps {
    /// `[batch, time, cells]`
    pub log_probabilities: Tensor,
    /// `[cells, 2]`, as shares of the frame.
    pub centres: Tensor,
    /// `[batch, time]`
    pub closed_logits: Tensor,
    /// The columns and rows that the cells form.
    pub grid: [usize; 2],
    /// Whether a step's answer may depend on later steps.
    pub two_way: bool,
}

impl HeatMaps {
    /// `[batch, time, cells]`: from a point for each step to each cell's centre, in scored pixels.
    pub fn squared_distances(&self, points: &Tensor) -> Result<Tensor> {
        let along = |axis: isize| {
            let offsets = self.centres.select(-1, axis)?.sub(points.select(-1, axis)?.unsqueeze(-1)?)?;
            offsets.mul(f64::from(SCORED_SIZE[axis as usize]))?.square()
        };
        along(0)?.add(along(1)?)
    }

    /// The mean of each map, once the other steps of its window have had their say.
    fn filtered_centres(&self, variances: &[f32], past: &mut Option<Expectation>) -> Result<Vec<[f32; 2]>> {
        let ([batch, time, cells], logs) =
            (self.log_probabilities.dims()?, self.log_probabilities.to_vec::<f32>()?);
        let (mut maps, start) = (self.log_probabilities.exp()?.to_vec::<f32>()?, past.take());
        let mut pass = |mut expectation: Expectation, steps: &mut dyn Iterator<Item = usize>| {
            for step in steps {
                let own = step * cells..(step + 1) * cells;
                expectation.weigh(&mut maps[own.clone()], &logs[own], variances[step]);
            }
            expectation
        };
        for steps in (0..batch).map(|window| window * time..(window + 1) * time) {
            if self.two_way {
                pass(Expectation::anywhere(self.grid), &mut steps.clone().rev());
            }
            *past =
                Some(pass(start.clone().unwrap_or_else(|| Expectation::anywhere(self.grid)), &mut { steps }));
        }
        let centres = self.centres.to_vec::<f32>()?;
        let mean = |map: &[f32], axis: usize| {
            let along =
                map.iter().zip(centres.as_chunks::<2>().0).map(|(share, centre)| share * centre[axis]);
            along.sum::<f32>() / map.iter().sum::<f32>()
        };
        Ok(maps.chunks(cells).map(|map| [0, 1].map(|axis| mean(map, axis))).collect())
    }
}

impl Answers {
    pub fn points(positions: Tensor) -> Self {
        Self { positions, heat_maps: None }
    }

    /// One for each step, window after window. A single window may go on from `expectation`, and leaves its own.
    pub fn estimates(&self, expectation: &mut Option<Expectation>) -> Result<Vec<Estimate>> {
        let centres = self.positions.to_vec::<f32>()?;
        let finite = centres.iter().all(|share| share.is_finite());
        ensure!(finite, "MambaPupil", "the weights give positions that are not finite");
        let Some(maps) = &self.heat_maps else {
            return Ok(centres
                .as_chunks()
                .0
                .iter()
                .map(|&centre| Estimate { centre, variance: 0.0, closed: 0.0 })
                .collect());
        };
        let weighted = maps.log_probabilities.exp()?.mul(maps.squared_distances(&self.positions)?)?;
        let (variances, closed) =
            (weighted.sum_over(&[-1], false)?.to_vec()?, maps.closed_logits.sigmoid()?.to_vec()?);
        let steps = maps.filtered_centres(&variances, expectation)?.into_iter().zip(variances).zip(closed);
        Ok(steps.map(|((centre, variance), closed)| Estimate { centre, variance, closed }).collect())
    }
}

/// The answer for one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// As shares of the frame.
    centre: [f32; 2],
    /// The expected squared distance from the pupil, in scored pixels; 0 if the network does not say.
    variance: f32,
    /// A probability.
    closed: f32,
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
