//! Convolutions of an input with few channels that is mostly zeros, such as event frames: each value that is
//! not 0 is sent through the kernel, and the rest cost nothing.

use super::{Geometry, Operand};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::reduce::sum_parts;
use crate::kernels::{TASK_ELEMENTS, floats};

const MOST_CHANNELS: usize = 8;
/// A product here loads and stores its sum, and costs about five of the dense kernel's.
const DENSEST: f64 = 0.15;

/// Whether `x`, the input, is sparse enough.
pub(super) fn pays(geometry: &Geometry, x: &[f32]) -> bool {
    let count = |task: usize| {
        let values = &x[task * TASK_ELEMENTS..x.len().min((task + 1) * TASK_ELEMENTS)];
        vectorized!(|_simd| values.iter().map(|&value| u32::from(value != 0.0)).sum::<u32>() as usize)
    };
    let possible = geometry.groups == 1
        && geometry.in_channels <= MOST_CHANNELS
        && geometry.out_channels.is_multiple_of(MAX_LANES);
    possible
        && (threads::map(x.len().div_ceil(TASK_ELEMENTS), count).iter().sum::<usize>() as f64)
            < DENSEST * x.len() as f64
}

/// For each position of the input, the offsets that it is linked to in an image of the output and in the weight.
struct Reach {
    links: [Vec<Vec<[usize; 2]>>; 2],
    ins: usize,
    outs: usize,
}

impl Reach {
    fn new(geometry: &Geometry) -> Self {
        let (ins, outs, across) = (geometry.in_channels, geometry.out_channels, geometry.axes[1]);
        let strides = [[across.output * outs, across.kernel * ins * outs], [outs, ins * outs]];
        let mut links =
            geometry.axes.map(|axis| axis.links_by([Operand::Input, Operand::Output, Operand::Weight]));
        for (links, [output, tap]) in links.iter_mut().zip(strides) {
            links.iter_mut().flatten().for_each(|link| *link = [link[0] * output, link[1] * tap]);
        }
        Self { links, ins, outs }
    }

    fn image_len(&self) -> usize {
        self.links[0].len() * self.links[1].len() * self.ins
    }

    /// Adds `value * from[one side of a link]` to `to[the other]`, for all values of one image that are not 0.
    /// `TO` is 0 if `to` is the output, and 1 if it is the weight.
    fn scatter<const TO: usize>(&self, image: &[f32], from: &[f32], to: &mut [f32]) {
        let [down, across] = &self.links;
        vectorized!(|simd| for (line, down) in image.chunks(across.len() * self.ins).zip(down) {
            for first in vector_starts(simd, line.len()) {
                let mut live = load(simd, line, first).simd_ne(0.0).to_bitmask();
                while live != 0 {
                    let at = first + live.trailing_zeros() as usize;
                    let (value, channel, across) =
                        (splat(simd, line[at]), at % self.ins * self.outs, &across[at / self.ins]);
                    for row in down {
                        for column in across {
                            let link = [row[0] + column[0], row[1] + column[1] + channel];
                            let (from, to) =
                                (&from[link[1 - TO]..][..self.outs], &mut to[link[TO]..][..self.outs]);
                            for (to, from) in
                                to.chunks_exact_mut(lanes(simd)).zip(from.chunks_exact(lanes(simd)))
                            {
                                value.mul_add(load(simd, from, 0), load(simd, to, 0)).store_slice(to);
                            }
                        }
                    }
                    live &= live - 1;
                }
            }
        });
    }
}

pub(super) fn forward(geometry: &Geometry, [x, weight]: [&[f32]; 2], bias: Option<&[f32]>) -> Result<Array> {
    let mut y = floats::output(&geometry.shape(Operand::Output), Order::ChannelsLast)?;
    let (reach, image_len) = (Reach::new(geometry), y.numel() / geometry.batch);
    let blank_line =
        bias.map_or_else(|| vec![0.0; reach.outs], <[f32]>::to_vec).repeat(geometry.axes[1].output);
    threads::for_each(y.floats_mut().chunks_mut(image_len).zip(x.chunks(reach.image_len())), |(y, x)| {
        y.chunks_mut(blank_line.len()).for_each(|line| line.copy_from_slice(&blank_line));
        reach.scatter::<0>(x, weight, y);
    });
    Ok(y)
}

pub(super) fn weight_gradient(geometry: &Geometry, [x, upstream]: [&[f32]; 2]) -> Result<Array> {
    let (reach, shape) = (Reach::new(geometry), geometry.shape(Operand::Weight));
    let size = shape.iter().product();
    let mut parts = floats::output(&[geometry.batch, size], Order::RowMajor)?;
    let images = x.chunks(reach.image_len()).zip(upstream.chunks(upstream.len() / geometry.batch));
    threads::for_each(parts.floats_mut().chunks_mut(size).zip(images), |(sums, (x, upstream))| {
        sums.fill(0.0);
        reach.scatter::<1>(x, upstream, sums);
    });
    floats::reinterpret(sum_parts(&parts)?, &shape, Operand::Weight.order())
}
