use std::ops::Range;

use super::{Loss, Operands, Target};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{floats, rows_per_task};

impl Operands {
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

/// Computed in `f64`, where the squares of small differences do not underflow.
#[inline(always)]
fn l2_norm(term: &[f32]) -> f64 {
    term.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt()
}

pub(super) fn forward(loss: Loss, prediction: &Array, target: &Target) -> Result<Array> {
    let operands = Operands::new(loss, prediction, target)?;
    let count = prediction.numel();
    let sums = threads::map(count.div_ceil(operands.task_len()), |task| {
        let elements = task * operands.task_len()..count.min((task + 1) * operands.task_len());
        threads::with_scratch(elements.len(), |differences| {
            vectorized!(|simd| {
                operands.subtract(elements, differences);
                match loss {
                    Loss::Distance => differences.chunks(operands.term_len).map(l2_norm).sum(),
                    Loss::Squared | Loss::Absolute => sum_powers(simd, differences, loss == Loss::Squared),
                }
            })
        })
    });
    let mean = sums.iter().sum::<f64>() / operands.terms as f64;
    floats::from_f64(&[], std::iter::once(mean))
}

/// The sum of squares or of absolute values: in `f32` within short blocks, and in `f64` across them.
#[inline(always)]
fn sum_powers<S: Simd>(simd: S, differences: &[f32], squared: bool) -> f64 {
    let mut total = 0.0;
    for block in differences.chunks(32 * lanes(simd)) {
        let mut sum = splat(simd, 0.0);
        for at in vector_starts(simd, block.len()) {
            let x = load(simd, block, at);
            sum = if squared { x.mul_add(x, sum) } else { sum + x.abs() };
        }
        total += f64::from(sum.reduce_sum());
    }
    total
}

pub(super) fn backward(loss: Loss, prediction: &Array, target: &Target, upstream: &Array) -> Result<Array> {
    let operands = Operands::new(loss, prediction, target)?;
    let scale = floats::dense(upstream, Order::RowMajor)?.floats()[0] / operands.terms as f32;
    let mut gradient = floats::output(prediction.shape(), operands.order)?;
    threads::for_each_chunk(gradient.floats_mut(), operands.task_len(), |start, out| {
        vectorized!(|_simd| {
            operands.subtract(start..start + out.len(), out);
            match loss {
                Loss::Squared => out.iter_mut().for_each(|x| *x *= 2.0 * scale),
                Loss::Absolute => {
                    out.iter_mut().for_each(|x| *x = if *x == 0.0 { 0.0 } else { x.signum() * scale })
                }
                Loss::Distance => {
                    for term in out.chunks_mut(operands.term_len) {
                        let norm = l2_norm(term);
                        let factor = if norm == 0.0 { 0.0 } else { f64::from(scale) / norm };
                        term.iter_mut().for_each(|x| *x = (f64::from(*x) * factor) as f32);
                    }
                }
            }
        });
    });
    Ok(gradient)
}
