//! Fused losses with mean reduction: squared error, absolute error and Euclidean distance.
//!
//! A loss is the mean of its terms. A term is one element of `prediction - target`, or for a distance one
//! vector along the last axis. Distances are computed row-major, and the others in the prediction's memory
//! order. The backward kernel recomputes the differences from the prediction and the target.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::copy::cast;
use super::{Path, floats};
use crate::device::{Array, Order};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loss {
    Squared,
    Absolute,
    /// The L2 norm of the difference along the last axis. Its gradient is 0 where the norm is 0.
    Distance,
}

#[derive(Clone)]
pub(crate) enum Target {
    /// Of the prediction's shape.
    Values(Array),
    Constant(f64),
}

impl Loss {
    /// The mean loss, as a scalar.
    pub(crate) fn forward(self, prediction: &Array, target: &Target) -> Result<Array> {
        let mean = match Path::of(&[prediction]) {
            Path::Reference => reference::forward(self, prediction, target),
            Path::Cpu => cpu::forward(self, prediction, target),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::forward(self, prediction, target),
        };
        cast(&mean?, prediction.dtype())
    }

    /// The gradient of the prediction. `upstream` is a scalar.
    pub(crate) fn backward(self, prediction: &Array, target: &Target, upstream: &Array) -> Result<Array> {
        let gradient = match Path::of(&[prediction]) {
            Path::Reference => reference::backward(self, prediction, target, upstream),
            Path::Cpu => cpu::backward(self, prediction, target, upstream),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::backward(self, prediction, target, upstream),
        };
        cast(&gradient?, prediction.dtype())
    }

    /// The number of terms in the mean, and the elements in each.
    fn terms(self, prediction: &Array) -> [usize; 2] {
        match prediction.shape().split_last() {
            Some((&len, outer_axes)) if self == Self::Distance => [outer_axes.iter().product(), len],
            _ => [prediction.numel(), 1],
        }
    }
}

/// The prediction and the target as dense `f32` in the same order.
struct Operands {
    prediction: Array,
    target: Target,
    order: Order,
    terms: usize,
    term_len: usize,
}

impl Operands {
    fn new(loss: Loss, prediction: &Array, target: &Target) -> Result<Self> {
        let order = if loss == Loss::Distance { Order::RowMajor } else { prediction.layout().order() };
        let target = match target {
            Target::Values(values) => Target::Values(floats::dense(values, order)?),
            Target::Constant(value) => Target::Constant(*value),
        };
        let [terms, term_len] = loss.terms(prediction);
        Ok(Self { prediction: floats::dense(prediction, order)?, target, order, terms, term_len })
    }
}
