//! `exp(x)` over its sum along an axis. Each line's largest element is subtracted first, so nothing overflows.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::lines::Lines;
use crate::device::{Array, Order};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    Log,
    /// Over the keys of `[.., queries, keys]`. A line of minus infinities gives zeros. With the number of the
    /// first query, no query sees a later key.
    Attention {
        first_query: Option<usize>,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Softmax {
    pub kind: Kind,
    pub axis: usize,
}

/// How many elements of each line count.
#[derive(Clone, Copy)]
struct Visible {
    /// In the first of each `period` lines. Each later one has one more, up to `len`.
    first: usize,
    period: usize,
    len: usize,
}

impl Visible {
    fn of(self, line: usize) -> usize {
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
        let visible = Visible { first, period, len };
        let matrix = lines.matrix(x)?;
        let y = match Path::of(&[x]) {
            Path::Reference => reference::forward(self.kind, &matrix, visible),
            Path::Cpu => cpu::forward(self.kind, &matrix, visible),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::forward(self.kind, &matrix, visible),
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
