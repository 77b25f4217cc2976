use std::f32::consts::TAU;

use super::{Distribution, Dropout};
use crate::device::simd::vectorized;
use crate::device::{Array, Order, PhiloxState, threads};
use crate::error::Result;
use crate::kernels::{TASK_ELEMENTS, floats};

/// The random words that are generated at a time, in a loop that vectorises.
const BLOCK_WORDS: usize = 256;

pub(super) fn sample(
    shape: &[usize],
    distribution: Distribution,
    bits: u32,
    draw: PhiloxState,
) -> Result<Array> {
    let mut out = floats::output(shape, Order::RowMajor)?;
    let to_unit_interval = |word: u32, bits: u32| (word >> (32 - bits)) as f32 / (1 << bits) as f32;
    for_each_block(out.floats_mut(), draw, |_, out, words| match distribution {
        Distribution::Uniform => {
            out.iter_mut().zip(words).for_each(|(out, &word)| *out = to_unit_interval(word, bits))
        }
        // The Box-Muller transform: two uniform numbers give two normal ones.
        Distribution::Normal => {
            for (pair, words) in out.chunks_mut(2).zip(words.chunks(2)) {
                let radius = (-2.0 * (1.0 - to_unit_interval(words[0], 24)).ln()).sqrt();
                let (sin, cos) = (TAU * to_unit_interval(words[1], 24)).sin_cos();
                pair.iter_mut().zip([cos, sin]).for_each(|(out, direction)| *out = radius * direction);
            }
        }
    });
    Ok(out)
}

pub(super) fn integers(out: &mut [i64], low: i64, choices: u64, draw: PhiloxState) {
    threads::for_each_chunk(out, TASK_ELEMENTS, |start, out| {
        for (pair, block) in out.chunks_mut(2).zip(start as u64 / 2..) {
            for (slot, words) in pair.iter_mut().zip(draw.block(block).chunks(2)) {
                let fraction = u64::from(words[0]) | u64::from(words[1]) << 32;
                let choice = (u128::from(fraction) * u128::from(choices)) >> 64;
                *slot = low.wrapping_add_unsigned(choice as u64);
            }
        }
    });
}

pub(super) fn dropout(dropout: Dropout, x: &Array, order: Order) -> Result<Array> {
    let x = floats::dense(x, order)?;
    let mut y = floats::output(x.shape(), order)?;
    let x = x.floats();
    let threshold = dropout.threshold();
    let scale = dropout.scale() as f32;
    for_each_block(y.floats_mut(), dropout.draw, |start, y, words| {
        vectorized!(|_simd| for ((y, x), word) in y.iter_mut().zip(&x[start..]).zip(words) {
            let scaled = x * scale;
            *y = if word >> 8 >= threshold { scaled } else { 0.0 };
        });
    });
    Ok(y)
}

/// Calls `work(start, part, words)` with the random words that belong to each part of `out`.
fn for_each_block(
    out: &mut [f32],
    draw: PhiloxState,
    work: impl Fn(usize, &mut [f32], &[u32; BLOCK_WORDS]) + Sync,
) {
    threads::for_each_chunk(out, TASK_ELEMENTS, |task_start, out| {
        let mut words = [0; BLOCK_WORDS];
        for (out, start) in out.chunks_mut(BLOCK_WORDS).zip((task_start..).step_by(BLOCK_WORDS)) {
            vectorized!(|_simd| for block in 0..BLOCK_WORDS / 4 {
                words[4 * block..][..4].copy_from_slice(&draw.block((start / 4 + block) as u64));
            });
            work(start, out, &words);
        }
    });
}
