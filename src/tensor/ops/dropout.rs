//! Dropout.

use crate::device::Rng;
use crate::error::{Result, ensure};
use crate::kernels::random::Dropout;
use crate::tensor::Tensor;
use crate::tensor::record::record_unary;

impl Tensor {
    /// Zeroes each element with the given probability, and scales the others to keep the mean.
    ///
    /// ```
    /// # use oculograd::{DType, Rng, Tensor};
    /// let y = Tensor::ones(&[100], DType::F32)?.dropout(0.5, &mut Rng::new(0))?;
    /// assert_eq!((y.min()?.item()?, y.max()?.item()?), (0.0, 2.0));
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn dropout(&self, probability: f64, rng: &mut Rng) -> Result<Self> {
        self.expect_floats("dropout", [])?;
        ensure!((0.0..=1.0).contains(&probability), "dropout", "{probability} is not a probability");
        self.masked(Dropout { probability, draw: rng.draw() })
    }

    /// The backward pass draws the same mask again, so none is saved.
    fn masked(&self, dropout: Dropout) -> Result<Self> {
        record_unary("dropout", dropout.apply(&self.array)?, self, move |upstream| upstream.masked(dropout))
    }
}
