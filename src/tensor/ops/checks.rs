//! The checks that many ops share.

use crate::device::{DType, Dims, Layout};
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

/// The position of `axis` among `rank` axes.
pub(super) fn resolve_axis(op: &'static str, axis: isize, rank: usize, shape: &[usize]) -> Result<usize> {
    let position = if axis < 0 { axis.saturating_add(rank as isize) } else { axis };
    ensure!((0..rank as isize).contains(&position), op, "axis {axis} is out of range for shape {shape:?}");
    Ok(position as usize)
}

impl Tensor {
    pub(in crate::tensor) fn axis(&self, op: &'static str, axis: isize) -> Result<usize> {
        resolve_axis(op, axis, self.rank(), self.shape())
    }

    pub(super) fn distinct_axes(&self, op: &'static str, axes: &[isize]) -> Result<Dims> {
        let mut positions = Dims::default();
        for &axis in axes {
            let position = self.axis(op, axis)?;
            ensure!(!positions.contains(&position), op, "axes {axes:?} name axis {position} twice");
            positions.push(position);
        }
        Ok(positions)
    }

    /// The shape of the operand called `name`, which must have `N` axes.
    pub(crate) fn dims_for<const N: usize>(&self, op: &'static str, name: &str) -> Result<[usize; N]> {
        let problem =
            |_| Error::invalid(op, format_args!("{name} needs {N} axes, got shape {:?}", self.shape()));
        self.shape().try_into().map_err(problem)
    }

    pub(crate) fn expect_shape(&self, op: &'static str, name: &str, shape: &[usize]) -> Result<()> {
        ensure!(self.shape() == shape, op, "{name} needs shape {shape:?}, got {:?}", self.shape());
        Ok(())
    }

    /// Refuses operands of another dtype or on another device.
    pub(super) fn expect_alike<'a>(
        &self,
        op: &'static str,
        others: impl IntoIterator<Item = &'a Tensor>,
    ) -> Result<()> {
        for other in others {
            ensure!(
                self.dtype() == other.dtype(),
                op,
                "dtypes {} and {} differ",
                self.dtype(),
                other.dtype()
            );
            self.expect_beside(op, other)?;
        }
        Ok(())
    }

    fn expect_beside(&self, op: &'static str, other: &Self) -> Result<()> {
        ensure!(
            self.device() == other.device(),
            op,
            "devices {} and {} differ",
            self.device(),
            other.device()
        );
        Ok(())
    }

    /// Refuses a mask or an index that is not of `dtype`, or is on another device.
    pub(super) fn expect_companion(
        &self,
        op: &'static str,
        name: &str,
        other: &Self,
        dtype: DType,
    ) -> Result<()> {
        ensure!(other.dtype() == dtype, op, "{name} must be {dtype}, got {other:?}");
        self.expect_beside(op, other)
    }

    /// [`Self::expect_alike`], for ops that take floating-point numbers only.
    pub(super) fn expect_floats<'a>(
        &self,
        op: &'static str,
        others: impl IntoIterator<Item = &'a Tensor>,
    ) -> Result<()> {
        ensure!(self.dtype().is_float(), op, "needs a floating-point dtype, got {}", self.dtype());
        self.expect_alike(op, others)
    }
}

/// The shape that two shapes broadcast to.
pub(super) fn joint_shape(op: &'static str, a: &[usize], b: &[usize]) -> Result<Dims> {
    let problem = || Error::invalid(op, format_args!("shapes {a:?} and {b:?} do not broadcast"));
    let shape = broadcast_shape(a, b).ok_or_else(problem)?;
    Layout::check_shape(op, &shape).map(|()| shape)
}

/// The same, if they do.
pub(super) fn broadcast_shape(a: &[usize], b: &[usize]) -> Option<Dims> {
    let rank = a.len().max(b.len());
    let len =
        |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |own| shape[own]);
    let joint = |axis| match (len(a, axis), len(b, axis)) {
        (1, len) | (len, 1) => Some(len),
        (a, b) => (a == b).then_some(a),
    };
    (0..rank).map(joint).collect()
}
