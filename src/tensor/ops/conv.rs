//! Convolutions and transposed convolutions.

use crate::device::Layout;
use crate::error::{Error, Result, ensure};
use crate::kernels::conv::{self, Axis, Geometry, Operand, PaddingMode};
use crate::tensor::Tensor;
use crate::tensor::record::{record, when};

/// Far above any real use, and low enough that no position overflows.
const LARGEST_SETTING: usize = 1 << 24;

/// The settings of a convolution over `N` axes, with PyTorch's defaults. The methods set all axes at once.
///
/// ```
/// # use oculograd::ConvOptions;
/// let halving = ConvOptions::<2>::default().stride(2).padding(1);
/// let uneven = ConvOptions { stride: [1, 2], ..halving };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvOptions<const N: usize> {
    /// The step from one window to the next.
    pub stride: [usize; N],
    /// Added at both ends of the input; taken off both ends of a transposed convolution's output.
    pub padding: [usize; N],
    /// The step from one tap of the kernel to the next.
    pub dilation: [usize; N],
    /// Added to the far end of a transposed convolution's output.
    pub output_padding: [usize; N],
    /// The channels are cut into this many groups that do not mix.
    pub groups: usize,
    /// What the padding holds. A transposed convolution takes zeros only.
    pub padding_mode: PaddingMode,
}

impl<const N: usize> Default for ConvOptions<N> {
    fn default() -> Self {
        let (stride, padding, dilation, output_padding) = ([1; N], [0; N], [1; N], [0; N]);
        Self { stride, padding, dilation, output_padding, groups: 1, padding_mode: PaddingMode::Zeros }
    }
}

impl<const N: usize> ConvOptions<N> {
    /// Sets the stride.
    pub fn stride(self, stride: usize) -> Self {
        Self { stride: [stride; N], ..self }
    }

    /// Sets the padding.
    pub fn padding(self, padding: usize) -> Self {
        Self { padding: [padding; N], ..self }
    }

    /// Sets the dilation.
    pub fn dilation(self, dilation: usize) -> Self {
        Self { dilation: [dilation; N], ..self }
    }

    /// Sets the output padding.
    pub fn output_padding(self, output_padding: usize) -> Self {
        Self { output_padding: [output_padding; N], ..self }
    }

    /// Sets the number of groups.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Sets what the padding holds.
    pub fn padding_mode(self, padding_mode: PaddingMode) -> Self {
        Self { padding_mode, ..self }
    }

    /// The geometry that makes `result`, the output or, when transposed, the input, from the two shapes.
    fn geometry(&self, result: Operand, x: &[usize], weight: &[usize]) -> Result<Geometry, &'static str> {
        let settings = [self.stride, self.padding, self.dilation, self.output_padding];
        if x.len() != N + 2 || weight.len() != N + 2 {
            return Err(
                "they are not [batch, channels, ..] and [channels, channels, ..] with the op's spatial axes",
            );
        } else if self.groups == 0
            || self.stride.contains(&0)
            || self.dilation.contains(&0)
            || weight[2..].contains(&0)
        {
            return Err("groups, stride, dilation and kernel size must be positive");
        } else if settings.as_flattened().iter().chain(&weight[2..]).any(|&setting| setting > LARGEST_SETTING)
        {
            return Err("stride, padding, dilation and kernel size are limited to 2^24");
        }
        let (in_channels, out_channels) = (weight[1].saturating_mul(self.groups), weight[0]);
        if x[1] != if result == Operand::Output { in_channels } else { out_channels } {
            return Err("the channels do not match");
        } else if !out_channels.is_multiple_of(self.groups) {
            return Err("the groups do not divide the channels");
        }
        // A convolution over one axis is one over two, the first of length 1.
        let flat = Axis {
            input: 1,
            kernel: 1,
            output: 1,
            stride: 1,
            padding: 0,
            dilation: 1,
            mode: self.padding_mode,
        };
        let mut axes = [flat; 2];
        for (index, axis) in axes[2 - N..].iter_mut().enumerate() {
            let [stride, padding, dilation, extra] = settings.map(|setting| setting[index]);
            let given = Axis { kernel: weight[2 + index], stride, padding, dilation, ..flat };
            *axis = match result {
                Operand::Output => forward_axis(Axis { input: x[2 + index], ..given }, extra),
                _ => transposed_axis(Axis { output: x[2 + index], ..given }, extra),
            }?;
        }
        Ok(Geometry { batch: x[0], in_channels, out_channels, groups: self.groups, axes })
    }
}

fn span(axis: &Axis) -> usize {
    (axis.kernel - 1) * axis.dilation + 1
}

fn forward_axis(axis: Axis, output_padding: usize) -> Result<Axis, &'static str> {
    if output_padding > 0 {
        return Err("only a transposed convolution takes output padding");
    } else if axis.mode == PaddingMode::Reflect && axis.padding >= axis.input {
        return Err("reflected padding must be narrower than the input");
    }
    let room = (axis.input + 2 * axis.padding).checked_sub(span(&axis));
    Ok(Axis { output: room.ok_or("the kernel is larger than the padded input")? / axis.stride + 1, ..axis })
}

fn transposed_axis(axis: Axis, output_padding: usize) -> Result<Axis, &'static str> {
    if axis.mode != PaddingMode::Zeros {
        return Err("a transposed convolution takes zero padding only");
    } else if output_padding >= axis.stride.max(axis.dilation) {
        return Err("the output padding must be less than the stride or the dilation");
    }
    let reach = axis.output.saturating_mul(axis.stride).saturating_add(span(&axis) + output_padding);
    let input = reach.checked_sub(axis.stride + 2 * axis.padding).filter(|&len| len > 0);
    Ok(Axis { input: input.ok_or("the padding leaves no output")?, ..axis })
}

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
        self.conv("conv1d", Operand::Output, weight, bias, options)
    }

    /// Convolves `[batch, in, height, width]` with a weight of `[out, in / groups, height, width]`.
    pub fn conv2d(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<2>) -> Result<Self> {
        self.conv("conv2d", Operand::Output, weight, bias, options)
    }

    /// The transpose of [`conv1d`](Self::conv1d), with a weight of `[in, out / groups, kernel]`.
    pub fn conv_transpose1d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: ConvOptions<1>,
    ) -> Result<Self> {
        self.conv("conv_transpose1d", Operand::Input, weight, bias, options)
    }

    /// The transpose of [`conv2d`](Self::conv2d), with a weight of `[in, out / groups, height, width]`.
    pub fn conv_transpose2d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: ConvOptions<2>,
    ) -> Result<Self> {
        self.conv("conv_transpose2d", Operand::Input, weight, bias, options)
    }

    /// A convolution's weight in the order in memory that the kernels read without a copy.
    pub(crate) fn as_conv_weight(&self) -> Result<Self> {
        match self.rank() {
            3 => self.unsqueeze(2)?.as_conv_weight()?.squeeze(2),
            _ => self.arranged(Operand::Weight.order()),
        }
    }

    fn conv<const N: usize>(
        &self,
        op: &'static str,
        result: Operand,
        weight: &Self,
        bias: Option<&Self>,
        options: ConvOptions<N>,
    ) -> Result<Self> {
        self.expect_floats(op, [weight].into_iter().chain(bias))?;
        let (x, w) = (self.shape(), weight.shape());
        let refuse =
            |problem| Error::invalid(op, format_args!("input {x:?}, weight {w:?}: {problem} ({options:?})"));
        let geometry = options.geometry(result, x, w).map_err(refuse)?;
        let shape = geometry.shape(result);
        Layout::check_shape(op, &shape)?;
        ensure!(
            bias.is_none_or(|bias| bias.shape() == [shape[1]]),
            op,
            "the bias needs shape [{}], got {bias:?}",
            shape[1]
        );
        match N {
            1 => {
                convolve(op, geometry, result, [&self.unsqueeze(2)?, &weight.unsqueeze(2)?], bias)?.squeeze(2)
            }
            _ => convolve(op, geometry, result, [self, weight], bias),
        }
    }
}

/// Any one operand from the other two. Each of those two gets its gradient in the same way, with the
/// upstream gradient in the place of the result.
fn convolve(
    op: &'static str,
    geometry: Geometry,
    result: Operand,
    given: [&Tensor; 2],
    bias: Option<&Tensor>,
) -> Result<Tensor> {
    let array = conv::convolve(&geometry, result, given.map(|x| &x.array), bias.map(|bias| &bias.array))?;
    // Each is saved only for the other's gradient.
    let saved = [0, 1].map(|which| given[1 - which].requires_grad().then(|| given[which].clone()));
    record(op, array, [Some(given[0]), Some(given[1]), bias], move |upstream, wanted| {
        // Arranged once here, not once by each kernel.
        let upstream = upstream.arranged(result.order())?;
        let gradient = |which: usize| {
            let (operand, other) =
                (result.others()[which], saved[1 - which].as_ref().expect("saved for this"));
            let given = operand.others().map(|role| if role == result { &upstream } else { other });
            convolve(op, geometry, operand, given, None)
        };
        let bias = when(wanted[2], || upstream.sum_over(&[0, 2, 3], false))?;
        Ok([when(wanted[0], || gradient(0))?, when(wanted[1], || gradient(1))?, bias])
    })
}
