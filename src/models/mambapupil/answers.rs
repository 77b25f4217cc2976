//! What a network says of each step.

use super::continuity::Expectation;
use super::position::{Estimate, SCORED_SIZE};
use crate::error::ensure;
use crate::{Result, Tensor};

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
