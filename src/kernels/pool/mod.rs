//! 2-D average pooling, max pooling and resizing of `[batch, channels, height, width]`.
//!
//! Windows are separable: each [`Axis`] says which inputs an output reads and with what weights (its taps).
//! Nearest and bilinear resizing are averages with taps of their own. The fast kernels work channels-last.
//!
//! The backward kernel of an average needs only the geometry. That of a maximum needs the `argmax` that the
//! forward kernel returns.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;
mod taps;

use std::ops::Range;

use super::Path;
use super::copy::cast;
use crate::device::{Array, Order};
use crate::error::Result;

/// The input length, the output length and the windows along one spatial axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub input: usize,
    pub output: usize,
    pub windows: Windows,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Windows {
    /// Windows of a fixed size. An average counts the padding as zeros.
    Sliding { kernel: usize, stride: usize, padding: usize },
    /// Adaptive pooling: windows as equal in size as the lengths allow. They may overlap.
    Adaptive,
    /// Nearest-neighbour resizing: one input for each output.
    Nearest,
    /// Linear interpolation between the two inputs around each output's position.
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
                let (first, fraction) = self.position(output);
                first..first + 1 + usize::from(fraction > 0.0)
            }
        }
    }

    /// The outputs in whose windows an input is.
    fn readers(&self, input: usize) -> Range<usize> {
        let [step, start, divisor] = self.coordinate_map();
        let first_at = |scaled: isize| ((scaled - start).max(0) as usize).div_ceil(step as usize);
        let scaled = input as isize * divisor;
        let (first, end) = match self.windows {
            Windows::Sliding { kernel, stride, padding } => (
                (input + padding + 1).saturating_sub(kernel).div_ceil(stride),
                (input + padding) / stride + 1,
            ),
            Windows::Adaptive => (input * self.output / self.input, first_at(scaled + divisor)),
            Windows::Nearest => (first_at(scaled), first_at(scaled + divisor)),
            // Coordinates beyond either end read the input at that end.
            Windows::Linear { .. } => (
                if input == 0 { 0 } else { first_at(scaled - divisor + 1) },
                if input + 1 == self.input { self.output } else { first_at(scaled + divisor) },
            ),
        };
        first.min(self.output)..end.min(self.output)
    }

    /// The weight in an output's average of an input in its window.
    fn weight(&self, output: usize, input: usize) -> f64 {
        match self.windows {
            Windows::Sliding { kernel, .. } => 1.0 / kernel as f64,
            Windows::Adaptive => 1.0 / self.window(output).len() as f64,
            Windows::Nearest | Windows::Linear { .. } => match self.position(output) {
                (first, fraction) if first == input => 1.0 - fraction,
                (_, fraction) => fraction,
            },
        }
    }

    /// `[step, start, divisor]`, such that output `i` lies at input coordinate
    /// `(i * step + start) / divisor`. Integers keep the coordinate exact.
    fn coordinate_map(&self) -> [isize; 3] {
        let input = self.input as isize;
        let output = self.output as isize;
        match self.windows {
            Windows::Linear { align_corners: true } => [input - 1, 0, (output - 1).max(1)],
            Windows::Linear { align_corners: false } => [2 * input, input - output, 2 * output],
            _ => [input, 0, output],
        }
    }

    /// The input at or before an output's coordinate, and the weight of the next input in an interpolation.
    fn position(&self, output: usize) -> (usize, f64) {
        let [step, start, divisor] = self.coordinate_map();
        let scaled = (output as isize * step + start).max(0);
        let first = (scaled / divisor) as usize;
        let interpolates = matches!(self.windows, Windows::Linear { .. }) && first + 1 < self.input;
        let fraction = if interpolates { (scaled % divisor) as f64 / divisor as f64 } else { 0.0 };
        (first, fraction)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pool {
    /// Height, then width.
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

    /// The maxima, and their `i64` indices `y * width + x` in the input plane. A tie goes to the first, but
    /// among NaNs the last wins.
    pub(crate) fn maximum(&self, x: &Array) -> Result<[Array; 2]> {
        let [y, argmax] = match Path::of(&[x]) {
            Path::Reference => reference::maximum(self, x),
            Path::Cpu => cpu::maximum(self, x),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::maximum(self, x),
        }?;
        Ok([cast(&y, x.dtype())?, argmax])
    }

    pub(crate) fn maximum_backward(&self, argmax: &Array, upstream: &Array) -> Result<Array> {
        let dx = match Path::of(&[upstream]) {
            Path::Reference => reference::maximum_backward(self, argmax, upstream),
            Path::Cpu => cpu::maximum_backward(self, argmax, upstream),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::maximum_backward(self, argmax, upstream),
        };
        cast(&dx?, upstream.dtype())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::ndarray::indices;

    #[test]
    fn readers_are_the_inverse_of_windows() {
        let check = |axis: Axis| {
            for input in 0..axis.input {
                let expected = (0..axis.output).filter(|&output| axis.window(output).contains(&input));
                assert!(axis.readers(input).eq(expected), "input {input} of {axis:?}");
            }
        };
        let linear = |align_corners| Windows::Linear { align_corners };
        for [input, output, kind] in indices([20, 20, 4]) {
            let windows = [Windows::Adaptive, Windows::Nearest, linear(false), linear(true)][kind];
            check(Axis { input: input + 1, output: output + 1, windows });
        }
        for [extra, kernel, stride, padding] in indices([9, 6, 5, 4]) {
            let [kernel, stride] = [kernel + 1, stride + 1];
            let padding = padding.min(kernel / 2);
            let windows = Windows::Sliding { kernel, stride, padding };
            check(Axis { input: kernel + extra, output: (extra + 2 * padding) / stride + 1, windows });
        }
    }
}
