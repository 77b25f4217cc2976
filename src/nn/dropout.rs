use super::Mode;
use crate::error::Result;
use crate::tensor::Tensor;

/// In training, zeroes each element with this probability and scales the others to keep the mean.
#[derive(Clone, Copy, Debug)]
pub struct Dropout(pub f64);

impl Dropout {
    /// Any shape.
    pub fn forward(&self, x: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        match mode {
            Mode::Train(rng) if self.0 != 0.0 => x.dropout(self.0, rng),
            _ => Ok(x.clone()),
        }
    }
}
