//! Weighted average and maximum over the windows of `[batch, channels, height, width]`. Resizing is such an average.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use std::ops::Range;

use super::Path;
use super::copy::cast;
use crate::device::{Array, Order};
use crate::error::Result;

/// The windows along one axis.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub input: usize,
    pub output: usize,
    pub windows: Windows,
}

#[derive(Clone, Copy)]
pub(crate) enum Windows {
    /// Of one size. An average counts the padding as zeros.
    Sliding { kernel: usize, stride: usize, padding: usize },
    /// As even as the lengths allow; they may overlap.
    Adaptive,
    /// Of one input each.
    Nearest,
    /// The two inputs around each output's position, weighted by how near they are.
    Linear { align_corners: bool },
}

impl Axis {
    /// The inputs of one output.
    fn window(&self, output: usize) -> Range<usize> {
        match self.windows {
            Windows::Sliding { kernel, stride, padding } => {
                (output * stride).saturating_sub(padding)..self.input.min(output * stride + kernel - padding)
            }
            Windows::Adaptive => {
                output * self.input / self.output..((output + 1) * self.input).div_ceil(self.output)
            }
            Windows::Nearest | Windows::Linear { .. } => {
                let (first, past) = self.position(output);
                first..first + 1 + usize::from(past > 0.0)
            }
        }
    }

    /// The inputs of one output, each with its share in the average.
    fn shares(&self, output: usize) -> impl Iterator<Item = (usize, f64)> + use<> {
        let window = self.window(output);
        let axis = *self;
        let share = move |input| match axis.windows {
            Windows::Sliding { kernel, .. } => 1.0 / kernel as f64,
            Windows::Adaptive => 1.0 / axis.window(output).len() as f64,
            Windows::Nearest | Windows::Linear { .. } => match axis.position(output) {
                (first, past) if first == input => 1.0 - past,
                (_, past) => past,
            },
        };
        window.map(move |input| (input, share(input)))
    }

    /// In resizing, output `i` lies at input `(i * step + start) / divisor`. Whole numbers keep that exact.
    fn spacing(&self) -> [isize; 3] {
        let input = self.input as isize;
        let output = self.output as isize;
        match self.windows {
            Windows::Linear { align_corners: true } => [input - 1, 0, (output - 1).max(1)],
            Windows::Linear { align_corners: false } => [2 * input, input - output, 2 * output],
            _ => [input, 0, output],
        }
    }

    /// The input at or before an output's position, and how far it is on the way to the next.
    fn position(&self, output: usize) -> (usize, f64) {
        let [step, start, divisor] = self.spacing();
        let scaled = (output as isize * step + start).max(0);
        let first = (scaled / divisor) as usize;
        let blends = matches!(self.windows, Windows::Linear { .. }) && first + 1 < self.input;
        (first, if blends { (scaled % divisor) as f64 / divisor as f64 } else { 0.0 })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Pool {
    pub axes: [Axis; 2],
}

impl Pool {
    fn input_shape(&self, like: &Array) -> [usize; 4] {
        [like.shape()[0], like.shape()[1], self.axes[0].input, self.axes[1].input]
    }

    fn output_shape(&self, like: &Array) -> [usize; 4] {
        [like.shape()[0], like.shape()[1], self.axes[0].output, self.axes[1].output]
    }

    pub(crate) fn average(&self, x: &Array) -> Result<Array> {
        if self.output_shape(x).contains(&0) {
            return Array::empty(&self.output_shape(x), Order::ChannelsLast, x.options());
        }
        let y = match Path::of(&[x]) {
            Path::Reference => reference::average(self, x),
            Path::Cpu => cpu::average(self, x),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::average(self, x),
        };
        cast(&y?, x.dtype())
    }

    pub(crate) fn average_backward(&self, upstream: &Array) -> Result<Array> {
        let dx = match Path::of(&[upstream]) {
            Path::Reference => reference::average_backward(self, upstream),
            Path::Cpu => cpu::average_backward(self, upstream),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::average_backward(self, upstream),
        };
        cast(&dx?, upstream.dtype())
    }

    /// The maxima, and as `i64` where each lies in its plane: the first of equals, or the last NaN.
    pub(crate) fn maximum(&self, x: &Array) -> Result<[Array; 2]> {
        let [y, places] = match Path::of(&[x]) {
            Path::Reference => reference::maximum(self, x),
            Path::Cpu => cpu::maximum(self, x),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::maximum(self, x),
        }?;
        Ok([cast(&y, x.dtype())?, places])
    }

    pub(crate) fn maximum_backward(&self, places: &Array, upstream: &Array) -> Result<Array> {
        let dx = match Path::of(&[upstream]) {
            Path::Reference => reference::maximum_backward(self, places, upstream),
            Path::Cpu => cpu::maximum_backward(self, places, upstream),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::maximum_backward(self, places, upstream),
        };
        cast(&dx?, upstream.dtype())
    }
}
