//! Operands that lie as the result does are read in place. Others are gathered, a block at a time, into
//! scratch memory that stays in the first-level cache. So the arithmetic only ever sees plain slices.

use super::{Binary, Unary, broadcast, result_order};
use crate::device::simd::*;
use crate::device::{Array, DType, Order, Walk, threads};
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
    let whole = |x: &Array| cast(x, DType::F32).map(|x| broadcast(&x, shape));
    let condition = whole(condition)?;
    let a = whole(a)?;
    let b = whole(b)?;
    let order = result_order(&a, &b);
    let mut y = floats::output(shape, order)?;
    for_each_block(y.floats_mut(), [&condition, &a, &b], order, |y, [condition, a, b]| {
        vectorized!(|simd| for at in vector_starts(simd, y.len()) {
            store(
                simd,
                y,
                at,
                load(simd, condition, at).simd_eq(0.0).select(load(simd, b, at), load(simd, a, at)),
            );
        });
    });
    Ok(y)
}

pub(super) fn accumulate(total: &mut Array, x: &Array, order: Order) {
    for_each_block(total.floats_mut(), [x], order, |total, [x]| {
        vectorized!(|_simd| total.iter_mut().zip(x).for_each(|(total, x)| *total += x));
    });
}

fn for_each_block<const N: usize>(
    out: &mut [f32],
    operands: [&Array; N],
    order: Order,
    work: impl Fn(&mut [f32], [&[f32]; N]) + Sync,
) {
    let walks = operands.map(|x| (!x.layout().is_dense(order)).then(|| Walk::new([x.layout()], order)));
    threads::for_each_chunk(out, TASK_ELEMENTS, |task_start, out| {
        threads::with_scratch(N * BLOCK, |scratch| {
            for (out, start) in out.chunks_mut(BLOCK).zip((task_start..).step_by(BLOCK)) {
                let mut blocks: [&[f32]; N] = [&[]; N];
                for (operand, spare) in scratch.chunks_mut(BLOCK).enumerate() {
                    blocks[operand] = match &walks[operand] {
                        None => &operands[operand].floats()[start..][..out.len()],
                        Some(walk) => {
                            gather(&mut spare[..out.len()], operands[operand].host_buffer(), walk, start);
                            &spare[..out.len()]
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
    macro_rules! each {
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
        Unary::Neg => each!(x => -x),
        Unary::Abs => each!(x => x.abs()),
        Unary::Sign => each!(x => x.simd_gt(zero).select(one, x.simd_lt(zero).select(-one, zero))),
        Unary::Exp => each!(x => math::exp(simd, x)),
        Unary::Log => each!(x => math::ln(simd, x)),
        Unary::Sqrt => each!(x => x.sqrt()),
        Unary::Tanh => each!(x => math::tanh(simd, x)),
        Unary::Sigmoid => each!(x => math::sigmoid(simd, x)),
        Unary::Silu => each!(x => x * math::sigmoid(simd, x)),
        Unary::Softplus => each!(x => math::softplus(simd, x)),
        Unary::Gelu => each!(x => x * math::normal(simd, x)[0]),
        Unary::GeluDerivative => each!(x => {
            let [distribution, density] = math::normal(simd, x);
            x.mul_add(density, distribution)
        }),
        Unary::Sin => y.iter_mut().zip(values).for_each(|(y, x)| *y = x.sin()),
        Unary::Cos => y.iter_mut().zip(values).for_each(|(y, x)| *y = x.cos()),
        Unary::LeakyRelu(slope) => each!(x => math::rectify(simd, x, slope as f32)),
        Unary::AddScalar(number) => each!(x => x + number as f32),
        Unary::MultiplyBy(number) => each!(x => x * number as f32),
        Unary::DivideBy(number) => each!(x => x / number as f32),
        Unary::ReverseDivide(number) => each!(x => splat(simd, number as f32) / x),
        Unary::Pow(1.0) => y.copy_from_slice(values),
        Unary::Pow(2.0) => each!(x => x * x),
        Unary::Pow(exponent) => y.iter_mut().zip(values).for_each(|(y, x)| *y = x.powf(exponent as f32)),
    }
}

#[inline(always)]
fn binary_block<S: Simd>(simd: S, function: Binary, y: &mut [f32], left: &[f32], right: &[f32]) {
    macro_rules! each {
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
        Binary::Add => each!(a, b => a + b),
        Binary::Sub => each!(a, b => a - b),
        Binary::Mul => each!(a, b => a * b),
        Binary::Div => each!(a, b => a / b),
        Binary::LeakyReluBackward(slope) => each!(a, b => math::gate(simd, a, b, slope as f32)),
        Binary::Equal => each!(a, b => a.simd_eq(b).select(one, zero)),
        Binary::NotEqual => each!(a, b => a.simd_eq(b).select(zero, one)),
        Binary::Less => each!(a, b => a.simd_lt(b).select(one, zero)),
        Binary::LessEqual => each!(a, b => a.simd_le(b).select(one, zero)),
        Binary::Max => each!(a, b => a.simd_eq(a).select(a.simd_gt(b).select(a, b), a)),
        Binary::Min => each!(a, b => a.simd_eq(a).select(a.simd_lt(b).select(a, b), a)),
    }
}
