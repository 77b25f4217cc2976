use crate::error::Result;
use crate::nn::{Mode, Module, Visitor};
use crate::tensor::Tensor;

/// In training, zeroes each element with this probability and scales the others to keep the mean.
///
/// ```
/// # use oculograd::{DType, Rng, Tensor, nn::{Dropout, Mode}};
/// let y = Dropout(0.75).forward(&Tensor::ones(&[100], DType::F32)?, &mut Mode::Train(Rng::new(0)))?;
/// assert_eq!(y.max()?.item()?, 4.0);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Dropout(pub f64);

impl Module for Dropout {
    fn visit(&self, _: &mut Visitor) {}
}

impl Dropout {
    /// Takes any shape. In evaluation it returns `x`.
    pub fn forward(&self, x: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        match mode {
            Mode::Train(rng) if self.0 != 0.0 => x.dropout(self.0, rng),
            _ => Ok(x.clone()),
        }
    }
}
