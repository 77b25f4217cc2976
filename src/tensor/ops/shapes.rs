//! The rules on axes and shapes that many ops share.

use crate::device::{Dims, Layout};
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

    /// The shape, as a value that does not borrow the tensor.
    pub(super) fn owned_shape(&self) -> Dims {
        self.array.layout().shape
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
