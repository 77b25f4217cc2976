use crate::device::Rng;
use crate::error::{Result, ensure};
use crate::nn::{Init, Module, Param, Visitor};
use crate::tensor::{ConvOptions, PaddingMode, Tensor};

/// The settings of a convolution layer over `N` axes. The methods set all axes at once.
///
/// ```
/// use oculograd::nn::{Conv2d, ConvConfig};
///
/// let halving = ConvConfig::kernel(3).stride(2).padding(1).without_bias();
/// let layer = Conv2d::new(64, 128, halving, &mut oculograd::Rng::new(0))?;
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvConfig<const N: usize> {
    /// The size of the kernel.
    pub kernel: [usize; N],
    /// Whether each output channel has a bias.
    pub bias: bool,
    /// Stride, padding and the rest.
    pub options: ConvOptions<N>,
}

macro_rules! option_setters {
    ($($name:ident: $Type:ty),+) => {$(
        #[doc = concat!("Sets [`ConvOptions::", stringify!($name), "`](field@ConvOptions::", stringify!($name), ").")]
        pub fn $name(self, $name: $Type) -> Self {
            Self { options: self.options.$name($name), ..self }
        }
    )+};
}

impl<const N: usize> ConvConfig<N> {
    /// A kernel of this size, with a bias and the default options.
    pub fn kernel(size: usize) -> Self {
        Self { kernel: [size; N], bias: true, options: ConvOptions::default() }
    }

    /// Leaves the bias out, as suits a layer that a norm follows.
    pub fn without_bias(self) -> Self {
        Self { bias: false, ..self }
    }

    option_setters!(stride: usize, padding: usize, dilation: usize, output_padding: usize);
    option_setters!(groups: usize, padding_mode: PaddingMode);
}

/// A convolution layer; see [`Conv1d`], [`Conv2d`] and [`ConvTranspose2d`].
///
/// ```
/// # use oculograd::{DType, Rng, Tensor, nn::{Conv1d, Conv2d, ConvConfig, ConvTranspose2d}};
/// let rng = &mut Rng::new(0);
/// let images = Tensor::ones(&[1, 3, 8, 8], DType::F32)?;
/// let features = Conv2d::new(3, 16, ConvConfig::kernel(2).stride(2), rng)?.forward(&images)?;
/// let doubled = ConvTranspose2d::new(16, 3, ConvConfig::kernel(2).stride(2), rng)?.forward(&features)?;
/// assert_eq!(Conv1d::new(3, 5, ConvConfig::kernel(3), rng)?.forward(&doubled.flatten(2, 3)?)?.shape(), [1, 5, 62]);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Debug)]
pub struct Conv<const N: usize, const TRANSPOSED: bool> {
    /// `[out, in / groups, kernel..]`, or `[in, out / groups, kernel..]` if transposed.
    pub weight: Param,
    /// `[out]`
    pub bias: Option<Param>,
    options: ConvOptions<N>,
}

/// A convolution over `[batch, channels, length]`.
pub type Conv1d = Conv<1, false>;
/// A convolution over `[batch, channels, height, width]`.
pub type Conv2d = Conv<2, false>;
/// A transposed convolution over `[batch, channels, height, width]`.
pub type ConvTranspose2d = Conv<2, true>;

impl<const N: usize, const TRANSPOSED: bool> Conv<N, TRANSPOSED> {
    fn with_channels(inputs: usize, outputs: usize, config: ConvConfig<N>, rng: &mut Rng) -> Result<Self> {
        let groups = config.options.groups;
        let fits = groups > 0 && inputs.is_multiple_of(groups) && outputs.is_multiple_of(groups);
        ensure!(fits, "conv", "{groups} groups do not divide {inputs} and {outputs} channels");
        let channels = if TRANSPOSED { [inputs, outputs / groups] } else { [outputs, inputs / groups] };
        let shape = [&channels, &config.kernel[..]].concat();
        let fan_in = shape[1..].iter().fold(1, |product, &len| len.saturating_mul(product));
        let init = Init::for_fan_in(fan_in);
        let weight = Param::new(init.tensor(&shape, rng)?.as_conv_weight()?)?;
        Ok(Self {
            weight,
            bias: config.bias.then(|| init.param(&[outputs], rng)).transpose()?,
            options: config.options,
        })
    }
}

impl<const N: usize, const TRANSPOSED: bool> Module for Conv<N, TRANSPOSED> {
    fn visit(&self, visitor: &mut Visitor) {
        visitor.part("weight", &self.weight);
        visitor.part("bias", &self.bias);
    }
}

macro_rules! impl_conv {
    ($($Layer:ident $axes:literal $op:ident),+) => {$(
        impl $Layer {
            /// A layer from `inputs` channels to `outputs`.
            pub fn new(inputs: usize, outputs: usize, config: ConvConfig<$axes>, rng: &mut Rng) -> Result<Self> {
                Self::with_channels(inputs, outputs, config, rng)
            }

            #[doc = concat!("Applies [`Tensor::", stringify!($op), "`].")]
            pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
                let weight = self.weight.tensor();
                let bias = self.bias.as_ref().map(Param::tensor);
                x.$op(&weight, bias.as_ref(), self.options)
            }
        }
    )+};
}
impl_conv!(Conv1d 1 conv1d, Conv2d 2 conv2d, ConvTranspose2d 2 conv_transpose2d);
