use crate::device::Rng;
use crate::error::Result;
use crate::nn::{Init, Param};
use crate::tensor::Tensor;

crate::module! {
    /// `x · weightᵀ + bias`.
    ///
    /// ```
    /// # use oculograd::{DType, Rng, Tensor, nn::Linear};
    /// let layer = Linear::new(3, 8, &mut Rng::new(0))?;
    /// assert_eq!(layer.forward(&Tensor::ones(&[4, 10, 3], DType::F32)?)?.shape(), [4, 10, 8]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Linear {
        /// `[outputs, inputs]`
        pub weight: Param,
        /// `[outputs]`
        pub bias: Option<Param>,
    }
}

impl Linear {
    /// A layer with a bias.
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let layer = Self::without_bias(inputs, outputs, rng)?;
        Ok(Self { bias: Some(Init::for_fan_in(inputs).param(&[outputs], rng)?), ..layer })
    }

    /// A layer without a bias.
    pub fn without_bias(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self { weight: Init::for_fan_in(inputs).param(&[outputs, inputs], rng)?, bias: None })
    }

    /// `[.., inputs]` to `[.., outputs]`.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x.linear(&self.weight.tensor(), self.bias.as_ref().map(Param::tensor).as_ref())
    }
}
