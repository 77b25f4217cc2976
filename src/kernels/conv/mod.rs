//! Two-dimensional convolution and its two gradients.
//!
//! A convolution links input positions, kernel taps and output positions in threes. Each kernel here takes
//! two of the three operands and sums over those links to get the third. A transposed convolution is the
//! one that gets the input.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod cuda_direct;
mod depthwise;
mod padding;
mod plans;
mod reference;
mod sparse;
mod winograd;

use super::Path;
use super::copy::cast;
use crate::device::{Array, Order};
use crate::error::Result;

/// What a convolution sees beyond the edge of its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum PaddingMode {
    /// Zeros.
    #[default]
    Zeros,
    /// The input, mirrored about its first and last element.
    Reflect,
}

/// One of the three arrays of a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Input,
    Weight,
    Output,
}

/// The geometry along one spatial axis.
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
    /// The input position at this place of the padded input, unless a zero is there.
    fn source(&self, padded: usize) -> Option<usize> {
        let (position, last) = (padded as isize - self.padding as isize, self.input as isize - 1);
        match self.mode {
            PaddingMode::Zeros => (0..=last).contains(&position).then_some(position as usize),
            PaddingMode::Reflect => Some((last - (last - position.abs()).abs()) as usize),
        }
    }

    /// Every link, as positions indexed by [`Operand`].
    fn links(self) -> impl Iterator<Item = [usize; 3]> {
        (0..self.output).flat_map(move |output| {
            (0..self.kernel).filter_map(move |tap| {
                Some([self.source(output * self.stride + tap * self.dilation)?, tap, output])
            })
        })
    }

    /// How many [links](Self::links) there are at stride and dilation 1, with padding narrower than the kernel.
    fn link_count(&self) -> usize {
        let over_the_edges =
            if self.mode == PaddingMode::Zeros { self.padding * (self.padding + 1) } else { 0 };
        (self.output * self.kernel).saturating_sub(over_the_edges)
    }

    fn len(&self, operand: Operand) -> usize {
        [self.input, self.kernel, self.output][operand as usize]
    }

    /// For each position of the first operand, the pairs of positions of the other two that it is linked to.
    fn links_by(self, [key, first, second]: [Operand; 3]) -> Vec<Vec<[usize; 2]>> {
        let mut lists = vec![Vec::new(); self.len(key)];
        for link in self.links() {
            lists[link[key as usize]].push([link[first as usize], link[second as usize]]);
        }
        lists
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Geometry {
    pub batch: usize,
    pub in_channels: usize,
    pub out_channels: usize,
    pub groups: usize,
    pub axes: [Axis; 2],
}

impl Geometry {
    fn reflects(&self) -> bool {
        self.axes.iter().any(|axis| axis.mode == PaddingMode::Reflect && axis.padding > 0)
    }

    /// The same convolution of an input that has its padding written out.
    fn padded(&self) -> Self {
        let widen = |axis: Axis| Axis {
            input: axis.input + 2 * axis.padding,
            padding: 0,
            mode: PaddingMode::Zeros,
            ..axis
        };
        Self { axes: self.axes.map(widen), ..*self }
    }

    fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.in_channels && self.groups == self.out_channels
    }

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
    /// The order in memory that the kernels read without a copy, and write.
    pub(crate) fn order(self) -> Order {
        match self {
            Self::Input | Self::Output => Order::ChannelsLast,
            Self::Weight => Order::of(&[2, 3, 1, 0]),
        }
    }

    /// The other two: an activation, then the weight or the output.
    pub(crate) fn others(self) -> [Self; 2] {
        match self {
            Self::Input => [Self::Output, Self::Weight],
            Self::Weight => [Self::Input, Self::Output],
            Self::Output => [Self::Input, Self::Weight],
        }
    }
}

/// Computes `wanted` from its [others](Operand::others). An activation can get a `bias` for each channel.
pub(crate) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    if geometry.shape(wanted).contains(&0) {
        return Array::empty(&geometry.shape(wanted), wanted.order(), given[0].options());
    }
    let result = match Path::of(&given) {
        Path::Reference => reference::convolve(geometry, wanted, given, bias),
        Path::Cpu => cpu::convolve(geometry, wanted, given, bias),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::convolve(geometry, wanted, given, bias),
    };
    cast(&result?, given[0].dtype())
}
