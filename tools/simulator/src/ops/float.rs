//! Floating-point arithmetic. The `.approx` instructions are computed to full precision.

use super::rounding::{Exact, Format, Rounding};
use super::{each_lane, map};
use crate::machine::{Mask, Register, Registers};
use crate::ptx::{Action, Checked, Decoder, Line, Type};

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    line.allow("rn rz rm rp ftz sat relu approx full NaN")?;
    let [d, a, b, c] = decoder.operands(line)?;
    let (sources, of) = ([a, b, c], line.source_type());
    let format = Format::new(of, line);
    if of == Type::F32
        && format.is_plain()
        && let Some(action) = plain_f32(line, d, sources)
    {
        return Ok(action);
    }
    let function = exact(line)?;
    let apply =
        move |[a, b, c]: [u64; 3]| format.write(function(format.read(a), format.read(b), format.read(c)));
    Ok(each_lane(d, sources, move |bits| {
        if of.paired { apply(bits) | apply(bits.map(|pair| pair >> 16)) << 16 } else { apply(bits) }
    }))
}

/// The instructions that kernels spend their time on.
fn plain_f32(line: &Line, d: Register, sources: [Register; 3]) -> Option<Action> {
    Some(match line.name {
        "fma" | "mad" => fused_multiply_add(d, sources),
        "add" => map(d, sources, |a: f32, b: f32, _: f32| a + b),
        "sub" => map(d, sources, |a: f32, b: f32, _: f32| a - b),
        "mul" => map(d, sources, |a: f32, b: f32, _: f32| a * b),
        "div" => map(d, sources, |a: f32, b: f32, _: f32| a / b),
        "rcp" => map(d, sources, |a: f32, _: f32, _: f32| a.recip()),
        "sqrt" => map(d, sources, |a: f32, _: f32, _: f32| a.sqrt()),
        "neg" => map(d, sources, |a: f32, _: f32, _: f32| -a),
        "min" if !line.has("NaN") => map(d, sources, |a: f32, b: f32, _: f32| min(a.into(), b.into()) as f32),
        "max" if !line.has("NaN") => map(d, sources, |a: f32, b: f32, _: f32| max(a.into(), b.into()) as f32),
        "abs" => map(d, sources, |a: f32, _: f32, _: f32| a.abs()),
        _ => return None,
    })
}

fn fused_multiply_add(d: Register, sources: [Register; 3]) -> Action {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn fused(registers: &mut Registers, d: Register, sources: [Register; 3], active: Mask) {
            registers.map(d, sources, active, |a: f32, b: f32, c: f32| a.mul_add(b, c));
        }
        // SAFETY: the processor has both features.
        return Action::Compute(Box::new(move |registers, active| unsafe {
            fused(registers, d, sources, active)
        }));
    }
    Action::Compute(Box::new(move |registers: &mut Registers, active: Mask| {
        registers.map(d, sources, active, f32::mul_add);
    }))
}

fn exact(line: &Line) -> Checked<fn(f64, f64, f64) -> Exact> {
    let (double, nearest) = (line.source_type() == Type::F64, Rounding::of(line) == Rounding::NearestEven);
    Ok(match line.name {
        "add" => |a, b, _| Exact::sum(a, b),
        "sub" => |a, b, _| Exact::sum(a, -b),
        "mul" if double && !nearest => |a, b, _| Exact(a * b, a.mul_add(b, -(a * b))),
        "mul" => |a, b, _| Exact(a * b, 0.0),
        // The product of two narrower values is exact.
        "fma" | "mad" if !double => |a, b, c| Exact::sum(a * b, c),
        _ if double && !nearest => return line.unknown(),
        "fma" | "mad" => |a, b, c| Exact(a.mul_add(b, c), 0.0),
        "div" => |a, b, _| Exact(a / b, 0.0),
        "rcp" => |a, _, _| Exact(a.recip(), 0.0),
        "sqrt" => |a, _, _| Exact(a.sqrt(), 0.0),
        "rsqrt" => |a, _, _| Exact(a.sqrt().recip(), 0.0),
        "ex2" => |a, _, _| Exact(a.exp2(), 0.0),
        "lg2" => |a, _, _| Exact(a.log2(), 0.0),
        "sin" => |a, _, _| Exact(a.sin(), 0.0),
        "cos" => |a, _, _| Exact(a.cos(), 0.0),
        "tanh" => |a, _, _| Exact(a.tanh(), 0.0),
        "neg" => |a, _, _| Exact(-a, 0.0),
        "abs" => |a, _, _| Exact(a.abs(), 0.0),
        "copysign" => |sign, magnitude, _| Exact(magnitude.copysign(sign), 0.0),
        "min" if line.has("NaN") => {
            |a, b, _| Exact(if a.is_nan() || b.is_nan() { a + b } else { min(a, b) }, 0.0)
        }
        "max" if line.has("NaN") => {
            |a, b, _| Exact(if a.is_nan() || b.is_nan() { a + b } else { max(a, b) }, 0.0)
        }
        "min" => |a, b, _| Exact(min(a, b), 0.0),
        "max" => |a, b, _| Exact(max(a, b), 0.0),
        _ => return line.unknown(),
    })
}

/// Unlike `f64::min`, this puts -0 below +0.
#[inline]
fn min(a: f64, b: f64) -> f64 {
    if a == b { f64::from_bits(a.to_bits() | b.to_bits()) } else { a.min(b) }
}

#[inline]
fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}
