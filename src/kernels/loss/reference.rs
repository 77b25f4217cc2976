use super::{Loss, Target};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::grid::Grid;

/// One row for each term of the mean.
fn differences(loss: Loss, prediction: &Array, target: &Target) -> Result<Grid<2>> {
    let shape = loss.terms(prediction);
    let target = match target {
        Target::Values(values) => Grid::read_as(values, shape)?,
        Target::Constant(value) => Grid::from_fn(shape, |_| *value)?,
    };
    let prediction = Grid::read_as(prediction, shape)?;
    Grid::from_fn(shape, |at| prediction[at] - target[at])
}

fn l2_norm(differences: &Grid<2>, term: usize) -> f64 {
    differences.line(&[term]).iter().fold(0.0, |norm, &x| norm.hypot(x))
}

pub(super) fn forward(loss: Loss, prediction: &Array, target: &Target) -> Result<Array> {
    let differences = differences(loss, prediction, target)?;
    let terms = differences.shape[0];
    let power = if loss == Loss::Squared { 2 } else { 1 };
    let total: f64 = (0..terms).map(|term| l2_norm(&differences, term).powi(power)).sum();
    Grid::from_fn([], |[]| total / terms as f64)?.finish()
}

pub(super) fn backward(loss: Loss, prediction: &Array, target: &Target, upstream: &Array) -> Result<Array> {
    let differences = differences(loss, prediction, target)?;
    let scale = Grid::read(upstream)?[[]] / differences.shape[0] as f64;
    let norms = Grid::from_fn([differences.shape[0]], |[term]| l2_norm(&differences, term))?;
    let gradient = Grid::from_fn(differences.shape, |at @ [term, _]| match loss {
        Loss::Squared => scale * 2.0 * differences[at],
        Loss::Absolute | Loss::Distance if norms[[term]] == 0.0 => 0.0,
        Loss::Absolute | Loss::Distance => scale * differences[at] / norms[[term]],
    });
    gradient?.finish_as(prediction.shape())
}
