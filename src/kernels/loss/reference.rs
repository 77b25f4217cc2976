use super::{Loss, Target};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::ndarray::NdArray;

/// One row for each term of the mean.
fn differences(loss: Loss, prediction: &Array, target: &Target) -> Result<NdArray<2>> {
    let shape = loss.terms(prediction);
    let target = match target {
        Target::Values(values) => NdArray::read_as(values, shape)?,
        Target::Constant(value) => NdArray::from_fn(shape, |_| *value)?,
    };
    let prediction = NdArray::read_as(prediction, shape)?;
    NdArray::from_fn(shape, |at| prediction[at] - target[at])
}

fn l2_norm(differences: &NdArray<2>, term: usize) -> f64 {
    differences.line(&[term]).iter().fold(0.0, |norm, &x| norm.hypot(x))
}

pub(super) fn forward(loss: Loss, prediction: &Array, target: &Target) -> Result<Array> {
    let differences = differences(loss, prediction, target)?;
    let terms = differences.shape[0];
    let power = if loss == Loss::Squared { 2 } else { 1 };
    let total: f64 = (0..terms).map(|term| l2_norm(&differences, term).powi(power)).sum();
    NdArray::from_fn([], |[]| total / terms as f64)?.to_array()
}

pub(super) fn backward(loss: Loss, prediction: &Array, target: &Target, upstream: &Array) -> Result<Array> {
    let differences = differences(loss, prediction, target)?;
    let scale = NdArray::read(upstream)?[[]] / differences.shape[0] as f64;
    let norms = NdArray::from_fn([differences.shape[0]], |[term]| l2_norm(&differences, term))?;
    let gradient = NdArray::from_fn(differences.shape, |at @ [term, _]| match loss {
        Loss::Squared => scale * 2.0 * differences[at],
        Loss::Absolute | Loss::Distance if norms[[term]] == 0.0 => 0.0,
        Loss::Absolute | Loss::Distance => scale * differences[at] / norms[[term]],
    });
    gradient?.to_array_as(prediction.shape())
}
