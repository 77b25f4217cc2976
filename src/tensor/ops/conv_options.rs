//! The settings of a convolution, and the geometry that follows from them and from the shapes.

use crate::kernels::conv::{Axis, Geometry, Operand, PaddingMode};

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
        Self {
            stride: [1; N],
            padding: [0; N],
            dilation: [1; N],
            output_padding: [0; N],
            groups: 1,
            padding_mode: PaddingMode::Zeros,
        }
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

    /// The geometry for an `x` and a `weight` of these shapes, or what is wrong with them. `result` is the output for
    /// a convolution, and the input for a transposed one, whose `x` then stands for the output.
    pub(super) fn geometry(
        &self,
        result: Operand,
        x: &[usize],
        weight: &[usize],
    ) -> Result<Geometry, &'static str> {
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
        let in_channels = weight[1].saturating_mul(self.groups);
        let out_channels = weight[0];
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
            let [stride, padding, dilation, output_padding] = settings.map(|setting| setting[index]);
            let given = Axis { kernel: weight[2 + index], stride, padding, dilation, ..flat };
            *axis = match result {
                Operand::Output => forward_axis(Axis { input: x[2 + index], ..given }, output_padding),
                _ => transposed_axis(Axis { output: x[2 + index], ..given }, output_padding),
            }?;
        }
        Ok(Geometry { batch: x[0], in_channels, out_channels, groups: self.groups, axes })
    }
}

/// The inputs from the first tap of the kernel to the last.
fn span(axis: &Axis) -> usize {
    (axis.kernel - 1) * axis.dilation + 1
}

/// Fills in the output's length.
fn forward_axis(axis: Axis, output_padding: usize) -> Result<Axis, &'static str> {
    if output_padding > 0 {
        return Err("only a transposed convolution takes output padding");
    } else if axis.mode == PaddingMode::Reflect && axis.padding >= axis.input {
        return Err("reflected padding must be narrower than the input");
    }
    let room = (axis.input + 2 * axis.padding).checked_sub(span(&axis));
    Ok(Axis { output: room.ok_or("the kernel is larger than the padded input")? / axis.stride + 1, ..axis })
}

/// Fills in the input's length.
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
