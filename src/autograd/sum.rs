//! A running sum of gradients.

use crate::device::DType;
use crate::error::Result;
use crate::kernels::elementwise;
use crate::tensor::modes::is_recording;
use crate::tensor::op::Effect;
use crate::tensor::{Phase, Tensor};

/// Half-precision terms are added in `f32` and rounded once. In bf16, a sum of equal terms would stop growing
/// after 256 of them.
#[derive(Clone, Debug)]
pub(super) struct Sum {
    /// The only term, or else in the [widened](DType::widened) dtype.
    pub total: Tensor,
    /// That of the terms.
    pub dtype: DType,
}

impl Sum {
    pub(super) fn of(first: Tensor) -> Self {
        Self { dtype: first.dtype(), total: first }
    }

    /// In place, unless the addition is to be recorded or something shares the total's memory.
    pub(super) fn add(&mut self, term: &Tensor) -> Result<()> {
        self.total = self.total.widened()?;
        let term = term.widened()?;
        if is_recording() && (self.total.requires_grad() || term.requires_grad()) {
            self.total = self.total.add(term)?;
            return Ok(());
        }
        let add = || elementwise::accumulate(&mut self.total.array, &term.array);
        Effect { name: "accumulate", phase: Phase::Backward }.apply(&[&term], add)
    }

    pub(super) fn rounded(&self) -> Result<Tensor> {
        self.total.converted(self.dtype)
    }
}
