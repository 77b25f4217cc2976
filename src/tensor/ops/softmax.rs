//! Softmax and its logarithm.

use crate::error::Result;
use crate::kernels::softmax::{Kind, Softmax};
use crate::tensor::Tensor;
use crate::tensor::modes::is_recording;
use crate::tensor::record::record_saving_result;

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
        self.normalized("softmax", Kind::Plain, axis)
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
        self.normalized("log_softmax", Kind::Log, axis)
    }

    pub(super) fn normalized(&self, op: &'static str, kind: Kind, axis: isize) -> Result<Self> {
        self.expect_floats(op, [])?;
        let softmax = Softmax { kind, axis: self.axis(op, axis)? };
        record_saving_result(op, softmax.forward(&self.array)?, self, move |upstream, y| match kind {
            _ if !is_recording() => softmax.backward(&y.array, &upstream.array).map(Self::constant),
            Kind::Log => upstream.sub(y.exp()?.mul(upstream.sum_over(&[axis], true)?)?),
            _ => upstream.sub(upstream.mul(&y)?.sum_over(&[axis], true)?)?.mul(y),
        })
    }
}
