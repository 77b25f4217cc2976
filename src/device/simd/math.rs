//! Elementary functions on vectors, within 4 units in the last place. Each propagates NaN.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E};

use super::*;

/// ln 2 in two parts, for Cody and Waite's range reduction. The first has few enough bits that its product with
/// an exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
/// 1.5 * 2^23. Adding it rounds a small number to an integer, which is then in the low bits of the mantissa.
const ROUNDING_BIAS: f32 = 12_582_912.0;

/// Horner's rule.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: Vector<S>, highest_first: [f32; N]) -> Vector<S> {
    let mut sum = splat(simd, highest_first[0]);
    for &coefficient in &highest_first[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// `(exp(x) - 1) / x` for `|x|` up to ln 2 / 2, by Taylor's series.
#[inline(always)]
fn expm1_over_x<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    polynomial(simd, x, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0])
}

/// `2^n` for a whole `n` from -126 to 127, given as `n + ROUNDING_BIAS`.
#[inline(always)]
fn power_of_two<S: Simd>(rounded: Vector<S>) -> Vector<S> {
    Vector::<S>::from_bits((rounded.to_bits() + 127) << 23)
}

#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let x = x.simd_lt(-105.0).select(splat(simd, -105.0), x.simd_gt(89.0).select(splat(simd, 89.0), x));
    let n = x.mul_add(LOG2_E, ROUNDING_BIAS) - ROUNDING_BIAS;
    let reduced = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    // 2^n is applied as two factors, so that the result can be subnormal or overflow to infinity.
    let first = n.mul_add(0.5, ROUNDING_BIAS);
    let second = n - (first - ROUNDING_BIAS) + ROUNDING_BIAS;
    expm1_over_x(simd, reduced).mul_add(reduced, 1.0) * power_of_two::<S>(first) * power_of_two::<S>(second)
}

/// `2^x`, with `x` clamped to [-126, 126], which makes it quicker than [`exp`].
#[inline(always)]
pub(crate) fn clamped_exp2<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    /// `(ln 2)^n / n!`, for `n` from 6 down to 0.
    const SERIES: [f32; 7] =
        [1.540_353e-4, 1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, LN_2, 1.0];
    let x = x.abs().simd_gt(126.0).select(splat(simd, 126.0).copysign(x), x);
    let rounded = x + ROUNDING_BIAS;
    polynomial(simd, x - (rounded - ROUNDING_BIAS), SERIES) * power_of_two::<S>(rounded)
}

/// `ln(1 + x)` for `x` from -0.3 to 1, by the series of `2 atanh(x / (2 + x))`.
#[inline(always)]
fn ln_1p<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let s = x / (x + 2.0);
    let odd_reciprocals = [1.0 / 13.0, 1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 1.0 / 5.0, 1.0 / 3.0];
    let square = s * s;
    // 2s = x - xs, which keeps the rounding of s out of the leading term.
    s.mul_add((square + square).mul_sub(polynomial(simd, square, odd_reciprocals), x), x)
}

#[inline(always)]
pub(crate) fn ln<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let subnormal = x.simd_lt(f32::MIN_POSITIVE);
    let bits = subnormal.select(x * 8_388_608.0, x).to_bits();
    // Split x into 2^n and a factor from 1/sqrt 2 to sqrt 2.
    let shifted = bits + (1f32.to_bits() - FRAC_1_SQRT_2.to_bits());
    let factor = Vector::<S>::from_bits((shifted & 0x007f_ffff) + FRAC_1_SQRT_2.to_bits());
    let n = Vector::<S>::from_bits((shifted >> 23) + ROUNDING_BIAS.to_bits()) - (ROUNDING_BIAS + 127.0);
    let n = subnormal.select(n - 23.0, n);
    let value = n.mul_add(LN_2_HIGH, n.mul_add(LN_2_LOW, ln_1p(simd, factor - 1.0)));
    let out_of_domain = x.simd_eq(0.0).select(splat(simd, f32::NEG_INFINITY), splat(simd, f32::NAN));
    x.simd_gt(0.0).select(x.simd_lt(f32::INFINITY).select(value, x), out_of_domain)
}

#[inline(always)]
pub(crate) fn sigmoid<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let small = exp(simd, -x.abs());
    x.simd_lt(0.0).select(small, splat(simd, 1.0)) / (small + 1.0)
}

#[inline(always)]
pub(crate) fn tanh<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let twice = x.abs() * -2.0;
    let exp_m1 = twice.simd_gt(-LN_2 / 2.0).select(expm1_over_x(simd, twice) * twice, exp(simd, twice) - 1.0);
    (exp_m1 / (exp_m1 + 2.0)).copysign(x)
}

#[inline(always)]
pub(crate) fn softplus<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    leaky_relu(simd, x, 0.0) + ln_1p(simd, exp(simd, -x.abs()))
}

/// The CDF and the density of the standard normal distribution. Their relative error grows with `x²`, but only where
/// they are tiny, so the absolute error stays small.
#[inline(always)]
pub(crate) fn normal_cdf_pdf<S: Simd>(simd: S, x: Vector<S>) -> [Vector<S>; 2] {
    /// A minimax fit, within 7e-8, of `Φ(-|x|) / (t exp(-x²/2))` in `t = 1 / (1 + |x| / 4)`.
    const TAIL: [f32; 9] = [
        0.025_173_511,
        -0.150_107_1,
        0.290_468_4,
        -0.199_219_66,
        0.197_143_54,
        0.034_935_508,
        0.103_22,
        0.098_592_89,
        0.099_792_86,
    ];
    let gaussian = exp(simd, x * x * -0.5);
    let t = splat(simd, 1.0) / x.abs().mul_add(0.25, 1.0);
    let tail = polynomial(simd, t, TAIL) * t * gaussian;
    [x.simd_lt(0.0).select(tail, splat(simd, 1.0) - tail), gaussian * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2 / 2.0)]
}

/// Flushes tiny values to zero. A moving average this small no longer moves a weight, and would decay into the
/// subnormal numbers, which many processors take a hundred times as long to multiply.
#[inline(always)]
pub(crate) fn flush_tiny_to_zero<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    x.abs().simd_lt(1e-30).select(splat(simd, 0.0), x)
}

/// `value`, times `slope` where `input` is 0 or less: leaky ReLU's gradient rule. A slope of 0 gives 0 even for an
/// infinite `value`.
#[inline(always)]
pub(crate) fn leaky_relu_backward<S: Simd>(
    simd: S,
    value: Vector<S>,
    input: Vector<S>,
    slope: f32,
) -> Vector<S> {
    input.simd_le(0.0).select(if slope == 0.0 { splat(simd, 0.0) } else { value * slope }, value)
}

/// Leaky ReLU.
#[inline(always)]
pub(crate) fn leaky_relu<S: Simd>(simd: S, x: Vector<S>, slope: f32) -> Vector<S> {
    leaky_relu_backward(simd, x, x, slope)
}
