//! Average and maximum over the windows of `[batch, channels, height, width]`.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use std::ops::Range;

use super::Path;
use super::copy::cast;
use crate::device::Array;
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
        }
    }

    /// What an average over that window divides by.
    fn divisor(&self, output: usize) -> usize {
        match self.windows {
            Windows::Sliding { kernel, .. } => kernel,
            Windows::Adaptive => self.window(output).len(),
        }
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
