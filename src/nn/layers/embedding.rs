use crate::device::Rng;
use crate::error::Result;
use crate::nn::{Init, Param};
use crate::tensor::Tensor;

crate::module! {
    /// A table with a learned vector for each token.
    ///
    /// ```
    /// # use oculograd::{Rng, Tensor, nn::Embedding};
    /// let table = Embedding::new(100, 16, &mut Rng::new(0))?;
    /// let tokens = Tensor::from_slice(&[5i64, 99, 5], &[1, 3])?;
    /// assert_eq!(table.forward(&tokens)?.shape(), [1, 3, 16]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Embedding {
        /// `[tokens, width]`
        pub weight: Param,
    }
}

impl Embedding {
    /// A table of standard normal numbers.
    pub fn new(tokens: usize, width: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self { weight: Init::Normal { mean: 0.0, deviation: 1.0 }.param(&[tokens, width], rng)? })
    }

    /// `i64` tokens of any shape to `[.., width]`. One outside the table is an error, as in
    /// [`Tensor::index_select`].
    pub fn forward(&self, tokens: &Tensor) -> Result<Tensor> {
        self.weight.tensor().embedding(tokens)
    }
}
