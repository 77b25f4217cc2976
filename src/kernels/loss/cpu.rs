use std::ops::Range;

use super::{Loss, Pair, Target};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{floats, rows_per_task};

impl Pair {
    fn task_len(&self) -> usize {
        self.term_len * rows_per_task(self.term_len)
    }

    /// Writes the differences of `elements` to `out`, where they stay in the cache for the next pass.
    #[inline(always)]
    fn subtract(&self, elements: Range<usize>, out: &mut [f32]) {
        let pairs = out.iter_mut().zip(&self.prediction.floats()[elements.clone()]);
        match self.target {
            Target::Values(ref target) => {
                pairs.zip(&target.floats()[elements]).for_each(|((out, x), y)| *out = x - y)
            }
            Target::Constant(target) => pairs.for_each(|(out, x)| *out = x - target as f32),
        }
    }
}

/// In `f64`, where the squares of small differences do not vanish.
#[inline(always)]
fn length(term: &[f32]) -> f64 {
    term.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt()
}

pub(super) fn forward(loss: Loss, prediction: &Array, target: &Target) -> Result<Array> {
    let pair = Pair::new(loss, prediction, target)?;
    let count = prediction.numel();
    let sums = threads::map(count.div_ceil(pair.task_len()), |task| {
        let elements = task * pair.task_len()..count.min((task + 1) * pair.task_len());
        threads::with_scratch(elements.len(), |differences| {
            vectorized!(|simd| {
                pair.subtract(elements, differences);
                match loss {
                    Loss::Distance => differences.chunks(pair.term_len).map(length).sum(),
                    Loss::Squared | Loss::Absolute => sum_powers(simd, differences, loss == Loss::Squared),
                }
            })
        })
    });
    floats::rounded(&[], [sums.iter().sum::<f64>() / pair.terms as f64].into_iter())
}

#[inline(always)]
fn sum_powers<S: Simd>(simd: S, differences: &[f32], squared: bool) -> f64 {
    let mut total = 0.0;
    for chain in differences.chunks(32 * lanes(simd)) {
        let mut sum = splat(simd, 0.0);
        for at in vector_starts(simd, chain.len()) {
            let x = load(simd, chain, at);
            sum = if squared { x.mul_add(x, sum) } else { sum + x.abs() };
        }
        total += f64::from(sum.reduce_sum());
    }
    total
}

pub(super) fn backward(loss: Loss, prediction: &Array, target: &Target, upstream: &Array) -> Result<Array> {
    let pair = Pair::new(loss, prediction, target)?;
    let scale = floats::dense(upstream, Order::RowMajor)?.floats()[0] / pair.terms as f32;
    let mut gradient = floats::output(prediction.shape(), pair.order)?;
    threads::for_each_chunk(gradient.floats_mut(), pair.task_len(), |start, out| {
        vectorized!(|_simd| {
            pair.subtract(start..start + out.len(), out);
            match loss {
                Loss::Squared => out.iter_mut().for_each(|x| *x *= 2.0 * scale),
                Loss::Absolute => {
                    out.iter_mut().for_each(|x| *x = if *x == 0.0 { 0.0 } else { x.signum() * scale })
                }
                Loss::Distance => {
                    for term in out.chunks_mut(pair.term_len) {
                        let length = length(term);
                        let factor = if length == 0.0 { 0.0 } else { f64::from(scale) / length };
                        term.iter_mut().for_each(|x| *x = (f64::from(*x) * factor) as f32);
                    }
                }
            }
        });
    });
    Ok(gradient)
}
