//! Softmax and log-softmax along an axis, optionally with a causal mask.
//!
//! The kernels see a row-major `[lines, len]` matrix: see [`Lines`]. Each line's maximum is subtracted first,
//! so nothing overflows. The backward kernel needs only the forward result.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::lines::Lines;
use crate::device::{Array, Order};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    Log,
    /// Softmax over the keys of `[.., queries, keys]`. A fully masked line, all minus infinity, gives zeros
    /// and not NaN.
    Attention {
        /// For a causal mask, the first query's position in its sequence. No query attends to a later key.
        first_query: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Softmax {
    pub kind: Kind,
    pub axis: usize,
}

/// A causal mask: line `i` keeps its first `first + i % period` elements, and at most `len`. With `first`
/// equal to `len`, nothing is masked.
#[derive(Clone, Copy)]
struct Mask {
    first: usize,
    /// The number of queries.
    period: usize,
    len: usize,
}

impl Mask {
    fn unmasked_len(self, line: usize) -> usize {
        self.len.min(self.first + line % self.period)
    }
}

impl Softmax {
    pub(crate) fn forward(self, x: &Array) -> Result<Array> {
        let len = x.shape()[self.axis];
        let (first, period, order) = match self.kind {
            Kind::Attention { first_query: Some(query) } => {
                (query + 1, x.shape()[self.axis - 1].max(1), Order::RowMajor)
            }
            _ => (len, 1, x.layout().order()),
        };
        let lines = Lines::new(x, self.axis, order);
        let mask = Mask { first, period, len };
        let matrix = lines.matrix(x)?;
        let y = match Path::of(&[x]) {
            Path::Reference => reference::forward(self.kind, &matrix, mask),
            Path::Cpu => cpu::forward(self.kind, &matrix, mask),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::forward(self.kind, &matrix, mask),
        };
        lines.restore(y?, x.dtype())
    }

    /// The gradient of `x`, from the result `y`.
    pub(crate) fn backward(self, y: &Array, upstream: &Array) -> Result<Array> {
        let lines = Lines::new(y, self.axis, y.layout().order());
        let is_log = self.kind == Kind::Log;
        let results = lines.matrix(y)?;
        let upstream = lines.matrix(upstream)?;
        let dx = match Path::of(&[y]) {
            Path::Reference => reference::backward(is_log, &results, &upstream),
            Path::Cpu => cpu::backward(is_log, &results, &upstream),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::backward(is_log, &results, &upstream),
        };
        lines.restore(dx?, y.dtype())
    }
}
