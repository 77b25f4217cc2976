//! The sizes and settings of a convolution, and which positions of its three operands meet.

use crate::device::Order;

/// What a convolution sees beyond the edge of its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum PaddingMode {
    /// Zeros.
    #[default]
    Zeros,
    /// The input, mirrored about its first and last element.
    Reflect,
}

/// One of the three arrays of the forward convolution. An array's gradient has the same role as the array: so
/// the data gradient is an `Input`, computed from an `Output` and the `Weight`. Input and output are the
/// *activations*.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Input,
    Weight,
    Output,
}

/// The geometry along one spatial axis. `input`, `kernel` and `output` are lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub input: usize,
    pub kernel: usize,
    pub output: usize,
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
    pub mode: PaddingMode,
}

impl Axis {
    /// The input position that this position of the padded input holds, or `None` if it holds a zero.
    pub(super) fn input_at(&self, padded: usize) -> Option<usize> {
        let position = padded as isize - self.padding as isize;
        let last = self.input as isize - 1;
        match self.mode {
            PaddingMode::Zeros => (0..=last).contains(&position).then_some(position as usize),
            PaddingMode::Reflect => Some((last - (last - position.abs()).abs()) as usize),
        }
    }

    /// Every `[input position, tap, output position]` such that the output reads that input through that tap.
    /// Taps that fall on zero padding are left out. `Operand as usize` indexes the triple.
    pub(super) fn connections(self) -> impl Iterator<Item = [usize; 3]> {
        (0..self.output).flat_map(move |output| {
            (0..self.kernel).filter_map(move |tap| {
                let input = self.input_at(output * self.stride + tap * self.dilation)?;
                Some([input, tap, output])
            })
        })
    }

    /// How many [connections](Self::connections) there are at stride and dilation 1, with padding narrower
    /// than the kernel.
    pub(super) fn connection_count(&self) -> usize {
        let on_padding = if self.mode == PaddingMode::Zeros { self.padding * (self.padding + 1) } else { 0 };
        (self.output * self.kernel).saturating_sub(on_padding)
    }

    pub(super) fn len(&self, operand: Operand) -> usize {
        [self.input, self.kernel, self.output][operand as usize]
    }
}

/// A forward convolution. Its two gradients, and the transposed convolution, have the same geometry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Geometry {
    pub batch: usize,
    pub in_channels: usize,
    pub out_channels: usize,
    pub groups: usize,
    /// Height, then width.
    pub axes: [Axis; 2],
}

impl Geometry {
    pub(super) fn reflects(&self) -> bool {
        self.axes.iter().any(|axis| axis.mode == PaddingMode::Reflect && axis.padding > 0)
    }

    /// The same convolution, of an input that has been padded explicitly.
    pub(super) fn padded(&self) -> Self {
        let widen = |axis: Axis| Axis {
            input: axis.input + 2 * axis.padding,
            padding: 0,
            mode: PaddingMode::Zeros,
            ..axis
        };
        Self { axes: self.axes.map(widen), ..*self }
    }

    /// The input and the output channels of one group.
    pub(super) fn channels_per_group(&self) -> [usize; 2] {
        [self.in_channels / self.groups, self.out_channels / self.groups]
    }

    pub(super) fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.in_channels && self.groups == self.out_channels
    }

    /// The same for the convolution and for each of its gradients. Taps on padding count.
    #[cfg(feature = "cuda")]
    pub(super) fn multiply_adds(&self) -> usize {
        let per_channel_pair: usize = self.axes.iter().map(|axis| axis.output * axis.kernel).product();
        self.batch * per_channel_pair * self.out_channels * (self.in_channels / self.groups)
    }

    /// The logical shape, as in PyTorch: NCHW, or OIHW for the weight.
    pub(crate) fn shape(&self, operand: Operand) -> [usize; 4] {
        let [height, width] = self.axes.map(|axis| axis.len(operand));
        match operand {
            Operand::Input => [self.batch, self.in_channels, height, width],
            Operand::Weight => [self.out_channels, self.in_channels / self.groups, height, width],
            Operand::Output => [self.batch, self.out_channels, height, width],
        }
    }
}

impl Operand {
    /// The order in memory that the kernels read without a copy, and write: NHWC, or HWIO for the weight.
    pub(crate) fn order(self) -> Order {
        match self {
            Self::Input | Self::Output => Order::ChannelsLast,
            Self::Weight => Order::of(&[2, 3, 1, 0]),
        }
    }

    /// The two operands that this one is computed from, in the order in which the kernels take them. The
    /// first is always an activation.
    pub(crate) fn others(self) -> [Self; 2] {
        match self {
            Self::Input => [Self::Output, Self::Weight],
            Self::Weight => [Self::Input, Self::Output],
            Self::Output => [Self::Input, Self::Weight],
        }
    }
}
