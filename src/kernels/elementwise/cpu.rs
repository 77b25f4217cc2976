//! An operand that is dense in the result's order is read in place. Any other is gathered, a block at a time,
//! into scratch memory that stays in the L1 cache. So the arithmetic only ever sees contiguous slices.

use super::{Binary, Unary, broadcast, result_order};
use crate::device::simd::*;
use crate::device::{Array, DType, Order, StridedIter, threads};
use crate::error::Result;
use crate::kernels::copy::{cast, gather};
use crate::kernels::{TASK_ELEMENTS, floats};

const BLOCK: usize = 2048;

pub(super) fn unary(function: Unary, x: &Array) -> Result<Array> {
    let order = x.layout().order();
    let mut y = floats::output(x.shape(), order)?;
    for_each_block(y.floats_mut(), [&cast(x, DType::F32)?], order, |y, [x]| {
        vectorized!(|simd| unary_block(simd, function, y, x));
    });
    Ok(y)
}

pub(super) fn binary(function: Binary, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let a = broadcast(&cast(a, DType::F32)?, shape);
    let b = broadcast(&cast(b, DType::F32)?, shape);
    let order = result_order(&a, &b);
    let mut y = floats::output(shape, order)?;
    for_each_block(y.floats_mut(), [&a, &b], order, |y, [a, b]| {
        vectorized!(|simd| binary_block(simd, function, y, a, b));
    });
    Ok(y)
}

pub(super) fn select(condition: &Array, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let expand = |x: &Array| cast(x, DType::F32).map(|x| broadcast(&x, shape));
    let condition = expand(condition)?;
    let a = expand(a)?;
    let b = expand(b)?;
    let order = result_order(&a, &b);
    let mut y = floats::output(shape, order)?;
    for_each_block(y.floats_mut(), [&condition, &a, &b], order, |y, [condition, a, b]| {
        vectorized!(|simd| for at in vector_starts(simd, y.len()) {
            let is_false = load(simd, condition, at).simd_eq(0.0);
            store(simd, y, at, is_false.select(load(simd, b, at), load(simd, a, at)));
        });
    });
    Ok(y)
}

pub(super) fn accumulate(total: &mut Array, x: &Array, order: Order) {
    for_each_block(total.floats_mut(), [x], order, |total, [x]| {
        vectorized!(|_simd| total.iter_mut().zip(x).for_each(|(total, x)| *total += x));
    });
}

/// Calls `work` in parallel on each block of `out`, with the matching elements of every operand.
fn for_each_block<const N: usize>(
    out: &mut [f32],
    operands: [&Array; N],
    order: Order,
    work: impl Fn(&mut [f32], [&[f32]; N]) + Sync,
) {
    let strided =
        operands.map(|x| (!x.layout().is_dense(order)).then(|| StridedIter::new([x.layout()], order)));
    threads::for_each_chunk(out, TASK_ELEMENTS, |task_start, out| {
        threads::with_scratch(N * BLOCK, |scratch| {
            for (out, start) in out.chunks_mut(BLOCK).zip((task_start..).step_by(BLOCK)) {
                let mut blocks: [&[f32]; N] = [&[]; N];
                for (operand, buffer) in scratch.chunks_mut(BLOCK).enumerate() {
                    blocks[operand] = match &strided[operand] {
                        None => &operands[operand].floats()[start..][..out.len()],
                        Some(iter) => {
                            gather(&mut buffer[..out.len()], operands[operand].host_buffer(), iter, start);
                            &buffer[..out.len()]
                        }
                    };
                }
                work(out, blocks);
            }
        });
    });
}

#[inline(always)]
fn unary_block<S: Simd>(simd: S, function: Unary, y: &mut [f32], values: &[f32]) {
    macro_rules! map_vectors {
        ($x:ident => $result:expr) => {
            for start in vector_starts(simd, y.len()) {
                let $x = load(simd, values, start);
                store(simd, y, start, $result);
            }
        };
    }
    let zero = splat(simd, 0.0);
    let one = splat(simd, 1.0);
    match function {
        Unary::Neg => map_vectors!(x => -x),
        Unary::Abs => map_vectors!(x => x.abs()),
        Unary::Sign => map_vectors!(x => x.simd_gt(zero).select(one, x.simd_lt(zero).select(-one, zero))),
        Unary::Exp => map_vectors!(x => math::exp(simd, x)),
        Unary::Log => map_vectors!(x => math::ln(simd, x)),
        Unary::Sqrt => map_vectors!(x => x.sqrt()),
        Unary::Tanh => map_vectors!(x => math::tanh(simd, x)),
        Unary::Sigmoid => map_vectors!(x => math::sigmoid(simd, x)),
        Unary::Silu => map_vectors!(x => x * math::sigmoid(simd, x)),
        Unary::Softplus => map_vectors!(x => math::softplus(simd, x)),
        Unary::Gelu => map_vectors!(x => x * math::normal_cdf_pdf(simd, x)[0]),
        Unary::GeluDerivative => map_vectors!(x => {
            let [cdf, pdf] = math::normal_cdf_pdf(simd, x);
            x.mul_add(pdf, cdf)
        }),
        Unary::Sin => y.iter_mut().zip(values).for_each(|(y, x)| *y = x.sin()),
        Unary::Cos => y.iter_mut().zip(values).for_each(|(y, x)| *y = x.cos()),
        Unary::LeakyRelu(slope) => map_vectors!(x => math::leaky_relu(simd, x, slope as f32)),
        Unary::AddScalar(scalar) => map_vectors!(x => x + scalar as f32),
        Unary::MultiplyBy(scalar) => map_vectors!(x => x * scalar as f32),
        Unary::DivideBy(scalar) => map_vectors!(x => x / scalar as f32),
        Unary::ReverseDivide(scalar) => map_vectors!(x => splat(simd, scalar as f32) / x),
        Unary::Pow(1.0) => y.copy_from_slice(values),
        Unary::Pow(2.0) => map_vectors!(x => x * x),
        Unary::Pow(exponent) => y.iter_mut().zip(values).for_each(|(y, x)| *y = x.powf(exponent as f32)),
    }
}

#[inline(always)]
fn binary_block<S: Simd>(simd: S, function: Binary, y: &mut [f32], left: &[f32], right: &[f32]) {
    macro_rules! map_vectors {
        ($a:ident, $b:ident => $result:expr) => {
            for start in vector_starts(simd, y.len()) {
                let $a = load(simd, left, start);
                let $b = load(simd, right, start);
                store(simd, y, start, $result);
            }
        };
    }
    let zero = splat(simd, 0.0);
    let one = splat(simd, 1.0);
    match function {
        Binary::Add => map_vectors!(a, b => a + b),
        Binary::Sub => map_vectors!(a, b => a - b),
        Binary::Mul => map_vectors!(a, b => a * b),
        Binary::Div => map_vectors!(a, b => a / b),
        Binary::LeakyReluBackward(slope) => {
            map_vectors!(a, b => math::leaky_relu_backward(simd, a, b, slope as f32))
        }
        Binary::Equal => map_vectors!(a, b => a.simd_eq(b).select(one, zero)),
        Binary::NotEqual => map_vectors!(a, b => a.simd_eq(b).select(zero, one)),
        Binary::Less => map_vectors!(a, b => a.simd_lt(b).select(one, zero)),
        Binary::LessEqual => map_vectors!(a, b => a.simd_le(b).select(one, zero)),
        // `a == a` is false only for a NaN, which is then the result.
        Binary::Max => map_vectors!(a, b => a.simd_eq(a).select(a.simd_gt(b).select(a, b), a)),
        Binary::Min => map_vectors!(a, b => a.simd_eq(a).select(a.simd_lt(b).select(a, b), a)),
    }
}
