//! The processor's peak arithmetic rate and memory bandwidth on all threads: the roofline that the cases are held to.

use std::hint::black_box;

use criterion::Criterion;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

/// Multiply-adds in `peak/arithmetic`, and bytes read and written in `peak/memory`.
const WORK: usize = 1 << 30;
const TASKS: usize = 256;
/// Enough independent accumulators to hide the latency of a multiply-add.
const ACCUMULATORS: usize = 12;

pub fn measure(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("peak");
    group.bench_function("arithmetic", |bencher| {
        bencher.iter(|| {
            (0..TASKS)
                .into_par_iter()
                .map(|_| dispatch!(Level::new(), simd => multiply_adds(simd)))
                .sum::<f32>()
        });
    });
    let mut values = Vec::new();
    group.bench_function("memory", |bencher| {
        values.resize(WORK / 2 / size_of::<f32>(), 1f32);
        bencher.iter(|| {
            values
                .par_chunks_mut(1 << 18)
                .for_each(|chunk| chunk.iter_mut().for_each(|value| *value = -*value))
        });
    });
    group.finish();
}

#[inline(always)]
fn multiply_adds<S: Simd>(simd: S) -> f32 {
    let mut sums = black_box([S::f32s::splat(simd, 1.0); ACCUMULATORS]);
    let factor = black_box(S::f32s::splat(simd, 0.5));
    for _ in 0..WORK / TASKS / ACCUMULATORS / S::f32s::LEN {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, factor);
        }
    }
    sums.iter().map(|sum| sum.reduce_sum()).sum()
}
