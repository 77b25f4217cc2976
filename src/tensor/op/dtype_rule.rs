//! The one rule on dtypes and devices: nothing is converted silently.

use crate::device::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// What an op takes. All its inputs are on one device, and all but a [companion](Self::with_companion) have one
/// dtype.
#[derive(Clone, Copy)]
pub(crate) struct DTypeRule {
    accepted: Accepted,
    companion: Option<Companion>,
    widens: bool,
    /// The inputs from this position on may also have the widened dtype.
    first_statistic: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Accepted {
    Floats,
    Numbers,
    Any,
    Unchecked,
}

/// An input with a dtype of its own, such as a mask or an index.
#[derive(Clone, Copy)]
struct Companion {
    position: usize,
    role: &'static str,
    dtype: DType,
}

impl DTypeRule {
    /// Floating-point dtypes.
    pub(crate) const FLOATS: Self = Self::accepting(Accepted::Floats);
    /// All but `bool`.
    pub(crate) const NUMBERS: Self = Self::accepting(Accepted::Numbers);
    /// Any one dtype.
    pub(crate) const ANY: Self = Self::accepting(Accepted::Any);
    /// Any mix of dtypes and devices.
    pub(crate) const UNCHECKED: Self = Self::accepting(Accepted::Unchecked);

    const fn accepting(accepted: Accepted) -> Self {
        Self { accepted, companion: None, widens: false, first_statistic: usize::MAX }
    }

    /// The same, but the input at `position`, which errors call `role`, must be of `dtype`.
    pub(crate) const fn with_companion(self, position: usize, role: &'static str, dtype: DType) -> Self {
        Self { companion: Some(Companion { position, role, dtype }), ..self }
    }

    /// The same, but the inputs from `position` on are statistics, which may be `f32` beside half precision.
    pub(crate) const fn with_statistics_from(self, position: usize) -> Self {
        Self { first_statistic: position, ..self }
    }

    /// The same for a composite op that is given half-precision inputs as `f32`, so that it rounds only once, at
    /// its end.
    pub(crate) const fn widening(self) -> Self {
        Self { widens: true, ..self }
    }

    /// The dtype of the inputs, if they are to be widened.
    #[inline]
    pub(super) fn dtype_to_widen(self, inputs: &[&Tensor]) -> Option<DType> {
        let dtype = inputs.first().filter(|_| self.widens)?.dtype();
        (dtype != dtype.widened()).then_some(dtype)
    }

    #[inline]
    pub(super) fn check(self, op: &'static str, inputs: &[&Tensor]) -> Result<()> {
        match inputs {
            _ if self.accepted == Accepted::Unchecked => Ok(()),
            // Most ops have one input, and for a view the loop would take as long as the op.
            [only] if self.companion.is_none() => self.check_accepted(op, only.dtype()),
            _ => self.check_each(op, inputs),
        }
    }

    fn check_each(&self, op: &'static str, inputs: &[&Tensor]) -> Result<()> {
        let mut shared_dtype: Option<DType> = None;
        for (position, input) in inputs.iter().enumerate() {
            let dtype = input.dtype();
            match (self.companion.filter(|companion| companion.position == position), shared_dtype) {
                (Some(Companion { role, dtype: needed, .. }), _) => {
                    ensure!(dtype == needed, op, "{role} must be {needed}, got {input:?}");
                }
                (None, Some(shared)) => {
                    let is_wide_statistic = position >= self.first_statistic && dtype == shared.widened();
                    ensure!(dtype == shared || is_wide_statistic, op, "dtypes {shared} and {dtype} differ");
                }
                (None, None) => {
                    self.check_accepted(op, dtype)?;
                    shared_dtype = Some(dtype);
                }
            }
            let [first, own] = [inputs[0].device(), input.device()];
            ensure!(own == first, op, "devices {first} and {own} differ");
        }
        Ok(())
    }

    #[inline]
    fn check_accepted(self, op: &'static str, dtype: DType) -> Result<()> {
        let (is_accepted, needed) = match self.accepted {
            Accepted::Floats => (dtype.is_float(), "a floating-point dtype"),
            Accepted::Numbers => (dtype != DType::Bool, "numbers"),
            Accepted::Any | Accepted::Unchecked => return Ok(()),
        };
        ensure!(is_accepted, op, "needs {needed}, got {dtype}; convert with to_dtype first");
        Ok(())
    }
}
