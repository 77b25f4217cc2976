//! A network's output for each step, and the estimates of the pupil's position that are made from it.

use super::bayes_filter::BayesFilter;
use super::position::{Estimate, SCORED_SIZE};
use crate::error::ensure;
use crate::{Result, Tensor};

/// A network's output for `[batch, time]` steps.
pub(super) struct Output {
    /// `[batch, time, 2]`, as fractions of the frame.
    pub positions: Tensor,
    pub heat_maps: Option<HeatMaps>,
}

pub(super) struct HeatMaps {
    /// `[batch, time, cells]`
    pub log_probabilities: Tensor,
    /// `[cells, 2]`, as fractions of the frame.
    pub centres: Tensor,
    /// `[batch, time]`
    pub closed_logits: Tensor,
    /// The columns and rows that the cells form.
    pub grid: [usize; 2],
    /// Whether a step's output may depend on later steps.
    pub two_way: bool,
}

impl Output {
    /// Only the steps whose `targets` are known, as one window, with those targets.
    pub fn where_known(self, targets: &Tensor) -> Result<(Self, Tensor)> {
        let xs = targets.select(-1, 0)?.to_vec::<f32>()?;
        let known = Vec::from_iter((0i64..).zip(xs).filter(|(_, x)| !x.is_nan()).map(|(step, _)| step));
        let known = Tensor::from_slice(&known, &[known.len()])?.to_device(targets.device())?;
        let pick = |values: &Tensor| values.flatten(0, 1)?.index_select(0, &known)?.unsqueeze(0);
        let pick_maps = |maps: HeatMaps| {
            let log_probabilities = pick(&maps.log_probabilities)?;
            Ok(HeatMaps { log_probabilities, closed_logits: pick(&maps.closed_logits)?, ..maps })
        };
        let heat_maps = self.heat_maps.map(pick_maps).transpose()?;
        Ok((Self { positions: pick(&self.positions)?, heat_maps }, pick(targets)?))
    }
}

impl HeatMaps {
    /// `[batch, time, cells]`: the squared distance from each step's point to each cell's centre, in 80x60 pixels.
    pub fn squared_distances(&self, points: &Tensor) -> Result<Tensor> {
        let along = |axis: isize| {
            let offsets = self.centres.select(-1, axis)?.sub(points.select(-1, axis)?.unsqueeze(-1)?)?;
            offsets.mul(f64::from(SCORED_SIZE[axis as usize]))?.square()
        };
        along(0)?.add(along(1)?)
    }

    /// The posterior mean of each heat map after forward-backward smoothing over its window, or after forward
    /// filtering alone if the network is one-way. The forward pass starts from `filter`, and leaves its state there.
    fn filtered_centres(&self, variances: &[f32], filter: &mut Option<BayesFilter>) -> Result<Vec<[f32; 2]>> {
        let [batch, time, cells] = self.log_probabilities.dims()?;
        let log_probabilities = self.log_probabilities.to_vec::<f32>()?;
        let mut maps = self.log_probabilities.exp()?.to_vec::<f32>()?;
        let initial = filter.take();
        let mut run_filter = |mut filter: BayesFilter, steps: &mut dyn Iterator<Item = usize>| {
            for step in steps {
                let range = step * cells..(step + 1) * cells;
                filter.update(&mut maps[range.clone()], &log_probabilities[range], variances[step]);
            }
            filter
        };
        for window in 0..batch {
            let mut steps = window * time..(window + 1) * time;
            if self.two_way {
                run_filter(BayesFilter::uniform(self.grid), &mut steps.clone().rev());
            }
            let prior = initial.clone().unwrap_or_else(|| BayesFilter::uniform(self.grid));
            *filter = Some(run_filter(prior, &mut steps));
        }
        let centres = self.centres.to_vec::<f32>()?;
        let mean = |map: &[f32], axis: usize| {
            let along = map
                .iter()
                .zip(centres.as_chunks::<2>().0)
                .map(|(probability, centre)| probability * centre[axis]);
            along.sum::<f32>() / map.iter().sum::<f32>()
        };
        Ok(maps.chunks(cells).map(|map| [0, 1].map(|axis| mean(map, axis))).collect())
    }
}

impl Output {
    pub fn points(positions: Tensor) -> Self {
        Self { positions, heat_maps: None }
    }

    /// An estimate for each step, window after window. `filter` carries the state of the Bayes filter from one call
    /// to the next, which is meaningful for a batch of one window.
    pub fn estimates(&self, filter: &mut Option<BayesFilter>) -> Result<Vec<Estimate>> {
        let centres = self.positions.to_vec::<f32>()?;
        let finite = centres.iter().all(|coordinate| coordinate.is_finite());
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
        let variances = weighted.sum_over(&[-1], false)?.to_vec()?;
        let closed = maps.closed_logits.sigmoid()?.to_vec()?;
        let steps = maps.filtered_centres(&variances, filter)?.into_iter().zip(variances).zip(closed);
        Ok(steps.map(|((centre, variance), closed)| Estimate { centre, variance, closed }).collect())
    }
}
