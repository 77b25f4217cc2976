//! Softmax and its logarithm.

use crate::device::Array;
use crate::error::Result;
use crate::kernels::softmax::{Kind, Softmax};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, DTypeRule, Op, Primitive, attributes};

impl Tensor {
    /// `exp(x)`, scaled to sum to 1 along `axis`, without overflow.
    ///
    /// ```
    /// # use oculograd::Tensor;
    /// let x = Tensor::from_slice(&[1000f32, 1000.0, f32::NEG_INFINITY], &[3])?;
    /// assert_eq!(x.softmax(-1)?.to_vec::<f32>()?, [0.5, 0.5, 0.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn softmax(&self, axis: isize) -> Result<Self> {
        SoftmaxOp { kind: Kind::Plain, axis }.apply(&[self])
    }

    /// The logarithm of [`softmax`](Self::softmax), which stays finite where that rounds to 0.
    ///
    /// ```
    /// # use oculograd::Tensor;
    /// let x = Tensor::from_slice(&[0f32, 1000.0], &[2])?;
    /// assert_eq!(x.log_softmax(0)?.to_vec::<f32>()?, [-1000.0, 0.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn log_softmax(&self, axis: isize) -> Result<Self> {
        SoftmaxOp { kind: Kind::Log, axis }.apply(&[self])
    }
}

pub(super) struct SoftmaxOp {
    pub kind: Kind,
    pub axis: isize,
}

impl Op for SoftmaxOp {
    fn name(&self) -> &'static str {
        if self.kind == Kind::Log { "log_softmax" } else { "softmax" }
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[("axis", &self.axis)])
    }
}

impl Primitive for SoftmaxOp {
    type Results = Array;
    /// The kernel's settings, and the result.
    type Saved = (Softmax, Array);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let x = inputs[0];
        let softmax = Softmax { kind: self.kind, axis: x.axis(self.name(), self.axis)? };
        let y = softmax.forward(&x.array)?;
        Ok((y.clone(), (softmax, y)))
    }

    fn backward((softmax, y): &Self::Saved, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        if !context.is_recorded {
            return Ok(vec![Some(Tensor::constant(softmax.backward(y, &upstream.array)?))]);
        }
        // What that kernel does, in ops, so that it can be differentiated.
        let y = context.result(y);
        let axes = [softmax.axis as isize];
        let gradient = match softmax.kind {
            Kind::Log => upstream.sub(y.exp()?.mul(upstream.sum_over(&axes, true)?)?)?,
            _ => upstream.sub(upstream.mul(&y)?.sum_over(&axes, true)?)?.mul(y)?,
        };
        Ok(vec![Some(gradient)])
    }
}
