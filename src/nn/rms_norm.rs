use super::Param;
use crate::device::DType;
use crate::error::Result;
use crate::tensor::Tensor;

/// `x / sqrt(mean(x²) + eps) * weight` over the last axis.
#[derive(Debug)]
pub struct RmsNorm {
    /// `[width]`
    pub weight: Param,
    eps: f64,
}

crate::module!(RmsNorm { weight });

impl RmsNorm {
    /// A layer with scale 1.
    pub fn new(width: usize, eps: f64) -> Result<Self> {
        Ok(Self { weight: Param::new(Tensor::ones(&[width], DType::F32)?)?, eps })
    }

    /// `[.., width]` to the same.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x.rms_norm(&self.weight.tensor(), self.eps)
    }
}
