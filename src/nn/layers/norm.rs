//! The norms that treat each sample alone, and so need no mode. They start with scale 1 and shift 0.

use crate::device::DType;
use crate::error::{Error, Result, ensure};
use crate::nn::Param;
use crate::tensor::Tensor;

const EPS: f64 = 1e-5;

fn filled(len: usize, value: f64) -> Result<Param> {
    Param::new(Tensor::full(&[len], value, DType::F32)?)
}

crate::module! {
    /// Applies [`Tensor::layer_norm`] over the last axis.
    ///
    /// ```
    /// # use oculograd::{Tensor, nn::LayerNorm};
    /// let norm = LayerNorm { eps: 0.0, ..LayerNorm::new(2)? };
    /// assert_eq!(norm.forward(&Tensor::from_slice(&[3f32, 7.0], &[2])?)?.to_vec::<f32>()?, [-1.0, 1.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct LayerNorm {
        /// `[width]`
        pub weight: Param,
        /// `[width]`
        pub bias: Param,
        /// Added to the variance; 1e-5 by default.
        pub eps: f64,
    }
}

impl LayerNorm {
    /// A layer for `width` features.
    pub fn new(width: usize) -> Result<Self> {
        Ok(Self { weight: filled(width, 1.0)?, bias: filled(width, 0.0)?, eps: EPS })
    }

    /// `[.., width]` to the same.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x.layer_norm(&self.weight.tensor(), &self.bias.tensor(), self.eps)
    }
}

crate::module! {
    /// Applies [`Tensor::rms_norm`].
    ///
    /// ```
    /// # use oculograd::{Tensor, nn::RmsNorm};
    /// let x = Tensor::from_slice(&[2f32, -2.0], &[2])?;
    /// assert_eq!(RmsNorm::new(2, 0.0)?.forward(&x)?.to_vec::<f32>()?, [1.0, -1.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct RmsNorm {
        /// `[width]`
        pub weight: Param,
        /// Added to the mean square.
        pub eps: f64,
    }
}

impl RmsNorm {
    /// A layer for `width` features. Models differ in their `eps`, so it has no default.
    pub fn new(width: usize, eps: f64) -> Result<Self> {
        Ok(Self { weight: filled(width, 1.0)?, eps })
    }

    /// `[.., width]` to the same.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x.rms_norm(&self.weight.tensor(), self.eps)
    }
}

crate::module! {
    /// Applies [`Tensor::group_norm`].
    ///
    /// ```
    /// # use oculograd::{DType, Tensor, nn::GroupNorm};
    /// let images = Tensor::ones(&[2, 32, 5, 5], DType::F32)?;
    /// assert_eq!(GroupNorm::new(8, 32)?.forward(&images)?.abs()?.max()?.item()?, 0.0);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct GroupNorm {
        /// `[channels]`
        pub weight: Param,
        /// `[channels]`
        pub bias: Param,
        /// The number of groups of adjacent channels. Each has its own statistics.
        pub groups: usize,
        /// Added to the variance; 1e-5 by default.
        pub eps: f64,
    }
}

impl GroupNorm {
    /// A layer for `channels` in `groups` of equal size.
    pub fn new(groups: usize, channels: usize) -> Result<Self> {
        let fits = groups > 0 && channels.is_multiple_of(groups);
        ensure!(fits, "group_norm", "{groups} groups do not divide {channels} channels");
        Ok(Self { weight: filled(channels, 1.0)?, bias: filled(channels, 0.0)?, groups, eps: EPS })
    }

    /// `[batch, channels, ..]` to the same.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x.group_norm(self.groups, &self.weight.tensor(), &self.bias.tensor(), self.eps)
    }
}

crate::module! {
    /// Applies [`Tensor::instance_norm`]: PyTorch's `InstanceNorm1d`, `2d` and `3d` in one.
    ///
    /// ```
    /// # use oculograd::nn::{InstanceNorm, Module};
    /// assert_eq!(InstanceNorm::new().parameter_count(), 0);
    /// assert_eq!(InstanceNorm::affine(16)?.parameter_count(), 32);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct InstanceNorm {
        /// `[channels]`
        pub weight: Option<Param>,
        /// `[channels]`
        pub bias: Option<Param>,
        /// Added to the variance; 1e-5 by default.
        pub eps: f64,
    }
}

impl Default for InstanceNorm {
    fn default() -> Self {
        Self { weight: None, bias: None, eps: EPS }
    }
}

impl InstanceNorm {
    /// A layer without parameters, as is PyTorch's default.
    pub fn new() -> Self {
        Self::default()
    }

    /// A layer that also scales and shifts each of `channels`.
    pub fn affine(channels: usize) -> Result<Self> {
        Ok(Self { weight: Some(filled(channels, 1.0)?), bias: Some(filled(channels, 0.0)?), eps: EPS })
    }

    /// `[batch, channels, ..]` to the same.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match [&self.weight, &self.bias].map(|param| param.as_ref().map(Param::tensor)) {
            [Some(weight), Some(bias)] => x.instance_norm(Some([&weight, &bias]), self.eps),
            [None, None] => x.instance_norm(None, self.eps),
            _ => Err(Error::invalid("instance_norm", "needs both a weight and a bias, or neither")),
        }
    }
}
