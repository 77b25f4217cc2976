//! What training descends.

use serde::{Deserialize, Serialize};

use super::answers::{Answers, HeatMaps};
use crate::{Result, Tensor};

/// Keeps the root's gradient finite at a perfect answer.
const UNDER_THE_ROOT: f64 = 1e-12;
/// The standard deviation of the heat map that a label asks for, in scored pixels.
const LABEL_BLUR: f64 = 1.5;
/// What the cross-entropies of a heat map and of the closed flag count for, beside a distance in shares.
const HEAT_MAP_WEIGHT: f64 = 0.1;
const CLOSED_WEIGHT: f64 = 0.1;

/// How the distances from the labels, in shares of the frame, become one number.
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
    pub(super) fn of(self, groups: &[(Answers, &Tensor)]) -> Result<Tensor> {
        let (mut positions, mut centres, mut entropies) = (Vec::new(), Vec::new(), Vec::new());
        for (answers, targets) in groups {
            positions.push(answers.positions.flatten(0, 1)?);
            centres.push(targets.narrow(-1, 0, 2)?.flatten(0, 1)?);
            if let Some(maps) = &answers.heat_maps {
                entropies.push(cross_entropies(maps, targets)?.mul(maps.closed_logits.numel())?);
            }
        }
        let (positions, centres) = (Tensor::cat(&positions, 0)?, Tensor::cat(&centres, 0)?);
        let distance = match self {
            Self::MeanDistance => positions.distance_loss(&centres)?,
            // A squared distance is the sum over x and y, and so twice their mean.
            Self::RootMeanSquare => positions.mse_loss(&centres)?.mul(2.0)?.add(UNDER_THE_ROOT)?.sqrt()?,
        };
        if entropies.is_empty() {
            Ok(distance)
        } else {
            distance.add(Tensor::stack(&entropies, 0)?.sum()?.div(positions.size(0)?)?)
        }
    }
}

/// The means of those of the heat maps and of the closed flags, weighted.
fn cross_entropies(maps: &HeatMaps, targets: &Tensor) -> Result<Tensor> {
    let wanted = maps.squared_distances(targets)?.mul(-0.5 / LABEL_BLUR.powi(2))?.softmax(-1)?;
    let of_map = wanted.mul(&maps.log_probabilities)?.sum_over(&[-1], false)?.mean()?.neg()?;
    let of_flag = maps.closed_logits.bce_with_logits(&targets.select(-1, 2)?)?;
    of_map.mul(HEAT_MAP_WEIGHT)?.add(of_flag.mul(CLOSED_WEIGHT)?)
}
