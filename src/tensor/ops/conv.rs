//! Convolutions and transposed convolutions.
//!
//! A convolution ties three arrays together: its input, its weight and its output. One primitive, [`ConvPass`],
//! computes any of the three from the other two, and that serves every need:
//!
//! | It computes | From | As |
//! |---|---|---|
//! | The output | The input and the weight | A convolution; the input's gradient of a transposed one |
//! | The input | The output and the weight | A transposed convolution; the input's gradient of a plain one |
//! | The weight | The input and the output | The weight's gradient of either |
//!
//! In a gradient, the upstream gradient takes the place of the result. The rule is thus written in the op itself,
//! which gives derivatives of any order.

use super::ConvOptions;
use crate::device::{Array, Layout};
use crate::error::{Error, Result, ensure};
use crate::kernels::conv::{self, Geometry, Operand};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, attributes};

/// # Convolutions
///
/// ```
/// # use oculograd::{ConvOptions, DType, PaddingMode, Tensor};
/// let (images, weight) = (Tensor::ones(&[1, 3, 8, 8], DType::F32)?, Tensor::ones(&[16, 3, 4, 4], DType::F32)?);
/// let halving = ConvOptions::default().stride(2).padding(1);
/// let features = images.conv2d(&weight, None, halving.padding_mode(PaddingMode::Reflect))?;
/// assert_eq!((features.dims()?, features.min()?.item()?), ([1, 16, 4, 4], 48.0));
/// assert_eq!(features.conv_transpose2d(&weight, None, halving)?.shape(), images.shape());
/// assert_eq!(images.select(2, 0)?.conv1d(&weight.select(2, 0)?, None, Default::default())?.shape(), [1, 16, 5]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// Convolves `[batch, in, length]` with a weight of `[out, in / groups, kernel]`.
    pub fn conv1d(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<1>) -> Result<Self> {
        Convolution { name: "conv1d", wanted: Operand::Output, options }.apply_to(self, weight, bias)
    }

    /// Convolves `[batch, in, height, width]` with a weight of `[out, in / groups, height, width]`.
    pub fn conv2d(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<2>) -> Result<Self> {
        Convolution { name: "conv2d", wanted: Operand::Output, options }.apply_to(self, weight, bias)
    }

    /// The transpose of [`conv1d`](Self::conv1d), with a weight of `[in, out / groups, kernel]`.
    pub fn conv_transpose1d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: ConvOptions<1>,
    ) -> Result<Self> {
        Convolution { name: "conv_transpose1d", wanted: Operand::Input, options }.apply_to(self, weight, bias)
    }

    /// The transpose of [`conv2d`](Self::conv2d), with a weight of `[in, out / groups, height, width]`.
    pub fn conv_transpose2d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: ConvOptions<2>,
    ) -> Result<Self> {
        Convolution { name: "conv_transpose2d", wanted: Operand::Input, options }.apply_to(self, weight, bias)
    }

    /// A convolution's weight in the order in memory that the kernels read without a copy.
    pub(crate) fn as_conv_weight(&self) -> Result<Self> {
        match self.rank() {
            3 => self.unsqueeze(2)?.as_conv_weight()?.squeeze(2),
            _ => self.contiguous_in(Operand::Weight.order()),
        }
    }
}

/// The composite op that the user calls. It checks the shapes, lifts one axis to two, and applies [`ConvPass`].
struct Convolution<const N: usize> {
    name: &'static str,
    /// The output, or for a transposed convolution the input.
    wanted: Operand,
    options: ConvOptions<N>,
}

impl<const N: usize> Convolution<N> {
    fn apply_to(self, x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        self.apply(&Vec::from_iter([x, weight].into_iter().chain(bias)))
    }
}

impl<const N: usize> Op for Convolution<N> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        let ConvOptions { stride, padding, dilation, output_padding, groups, padding_mode } = &self.options;
        attributes(&[
            ("stride", stride),
            ("padding", padding),
            ("dilation", dilation),
            ("output_padding", output_padding),
            ("groups", groups),
            ("padding_mode", &format!("{padding_mode:?}")),
        ])
    }
}

impl<const N: usize> Composite for Convolution<N> {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let Self { name, wanted, options } = *self;
        let [x, weight] = [inputs[0], inputs[1]];
        let geometry = options.geometry(wanted, x.shape(), weight.shape()).map_err(|problem| {
            let shapes = format!("input {:?}, weight {:?}", x.shape(), weight.shape());
            Error::invalid(name, format_args!("{shapes}: {problem} ({options:?})"))
        })?;
        let shape @ [_, channels, ..] = geometry.shape(wanted);
        Layout::check_shape(name, &shape)?;
        let bias = inputs.get(2).copied();
        if let Some(bias) = bias {
            ensure!(bias.shape() == [channels], name, "the bias needs shape [{channels}], got {bias:?}");
        }
        let pass = ConvPass { geometry, wanted };
        if N == 2 {
            return pass.apply(inputs);
        }
        // The kernels know two axes only, so one axis gets a height of 1.
        let [x, weight] = [x.unsqueeze(2)?, weight.unsqueeze(2)?];
        pass.apply(&Vec::from_iter([&x, &weight].into_iter().chain(bias)))?.squeeze(2)
    }
}

/// The primitive op: one pass of a convolution (fprop, dgrad or wgrad). It computes one operand from the
/// [other two](Operand::others), and perhaps a bias.
#[derive(Clone, Copy)]
struct ConvPass {
    geometry: Geometry,
    wanted: Operand,
}

impl Op for ConvPass {
    fn name(&self) -> &'static str {
        "convolve"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }
}

impl Primitive for ConvPass {
    type Results = Array;
    /// The op, and its first two arguments. Each is kept only if the other needs a gradient.
    type Saved = (Self, [Option<Tensor>; 2]);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let [first, second] = [inputs[0], inputs[1]];
        let bias = inputs.get(2).map(|bias| &bias.array);
        let result = conv::convolve(&self.geometry, self.wanted, [&first.array, &second.array], bias)?;
        let saved =
            [second.requires_grad().then(|| first.clone()), first.requires_grad().then(|| second.clone())];
        Ok((result, (*self, saved)))
    }

    fn backward((op, saved): &Self::Saved, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        // Made dense once here, so that dgrad and wgrad do not each copy it.
        let upstream = upstream.contiguous_in(op.wanted.order())?;
        // For `conv2d`, argument 0 is `x` and gives the data gradient (dgrad); argument 1 is the weight and gives the
        // weight gradient (wgrad). Each is this op again, with `upstream` in the place of the forward result.
        let gradient_of_argument = |position: usize| {
            let wanted = op.wanted.others()[position];
            let other_argument = saved[1 - position].as_ref().expect("saved for this gradient");
            let given =
                wanted.others().map(|operand| if operand == op.wanted { &upstream } else { other_argument });
            Self { geometry: op.geometry, wanted }.apply(&given)
        };
        let of_bias = context.gradient(2, || upstream.sum_over(&[0, 2, 3], false))?;
        Ok(vec![
            context.gradient(0, || gradient_of_argument(0))?,
            context.gradient(1, || gradient_of_argument(1))?,
            of_bias,
        ])
    }
}
