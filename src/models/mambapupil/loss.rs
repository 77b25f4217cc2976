//! The training loss.

use serde::{Deserialize, Serialize};

use super::output::{HeatMaps, Output};
use crate::{Result, Tensor};

/// Keeps the root's gradient finite at an error of 0.
const SQRT_EPSILON: f64 = 1e-12;
/// The standard deviation of the Gaussian target heat map around a label, in 80x60 pixels.
const LABEL_SIGMA: f64 = 1.5;
/// The weights of the cross-entropies of the heat map and of the closed flag. The distance has weight 1.
const HEAT_MAP_WEIGHT: f64 = 0.1;
const CLOSED_WEIGHT: f64 = 0.1;

/// How the distances from the labels, in fractions of the frame, are reduced to a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrackingLoss {
    /// Their mean, as in the authors' code.
    MeanDistance,
    /// The root of the mean of their squares, as in their paper.
    RootMeanSquare,
}

impl TrackingLoss {
    /// The loss over all steps of some groups of windows. Targets are `[batch, time, 3]`: x, y and closed.
    pub(super) fn of(self, groups: &[(Output, Tensor)]) -> Result<Tensor> {
        let mut positions = Vec::new();
        let mut centres = Vec::new();
        let mut entropies = Vec::new();
        for (output, targets) in groups {
            positions.push(output.positions.flatten(0, 1)?);
            centres.push(targets.narrow(-1, 0, 2)?.flatten(0, 1)?);
            if let Some(maps) = &output.heat_maps {
                entropies.push(cross_entropies(maps, targets)?.mul(maps.closed_logits.numel())?);
            }
        }
        let positions = Tensor::cat(&positions, 0)?;
        let centres = Tensor::cat(&centres, 0)?;
        let distance = match self {
            Self::MeanDistance => positions.distance_loss(&centres)?,
            // A squared distance is the sum over x and y, and so twice their mean.
            Self::RootMeanSquare => positions.mse_loss(&centres)?.mul(2.0)?.add(SQRT_EPSILON)?.sqrt()?,
        };
        if entropies.is_empty() {
            Ok(distance)
        } else {
            distance.add(Tensor::stack(&entropies, 0)?.sum()?.div(positions.size(0)?)?)
        }
    }
}

/// The weighted sum of the mean cross-entropies of the heat maps and of the closed flags.
fn cross_entropies(maps: &HeatMaps, targets: &Tensor) -> Result<Tensor> {
    let target_maps = maps.squared_distances(targets)?.mul(-0.5 / LABEL_SIGMA.powi(2))?.softmax(-1)?;
    let map_loss = target_maps.mul(&maps.log_probabilities)?.sum_over(&[-1], false)?.mean()?.neg()?;
    let closed_loss = maps.closed_logits.bce_with_logits(&targets.select(-1, 2)?)?;
    map_loss.mul(HEAT_MAP_WEIGHT)?.add(closed_loss.mul(CLOSED_WEIGHT)?)
}
