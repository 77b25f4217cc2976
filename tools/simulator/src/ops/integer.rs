//! Integer arithmetic.

use super::{each_lane, map, with_integer};
use crate::machine::{Register, lanes};
use crate::ptx::{Action, Checked, Decoder, Kind, Line, Type};

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    let [d, a, b, c] = decoder.operands(line)?;
    let (sources, of) = ([a, b, c], line.source_type());
    if line.has("cc") || matches!(line.name, "addc" | "subc" | "madc") {
        return with_carry(line, d, sources, decoder.carry);
    }
    if line.modifiers.len() > 1 {
        return line.unknown();
    }
    let signed = of.kind == Kind::Signed;
    // A missing third operand is zero, so `mul` is `mad`.
    Ok(match (line.name, line.mode()) {
        ("add", "") => wrapping(of, d, sources, |a, b, _| a.wrapping_add(b)),
        ("sub", "") => wrapping(of, d, sources, |a, b, _| a.wrapping_sub(b)),
        ("neg", "") => wrapping(of, d, sources, |a, _, _| a.wrapping_neg()),
        ("mul" | "mad", "lo") => wrapping(of, d, sources, |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        ("mul" | "mad", "wide") if of.bits == 32 && signed => {
            map(d, sources, |a: i32, b: i32, c: i64| (i64::from(a) * i64::from(b)).wrapping_add(c))
        }
        ("mul" | "mad", "wide") if of.bits == 32 => {
            map(d, sources, |a: u32, b: u32, c: u64| (u64::from(a) * u64::from(b)).wrapping_add(c))
        }
        ("mul" | "mad", "wide") => {
            each_lane(d, sources, move |[a, b, c]| (product(of, a, b) as u64).wrapping_add(c))
        }
        ("mul" | "mad", "hi") if of == Type::U32 => map(d, sources, |a: u32, b: u32, c: u32| {
            (((u64::from(a) * u64::from(b)) >> 32) as u32).wrapping_add(c)
        }),
        ("mul" | "mad", "hi") => {
            each_lane(d, sources, move |[a, b, c]| ((product(of, a, b) >> of.bits) as u64).wrapping_add(c))
        }
        ("mul24" | "mad24", "lo") => each_lane(d, sources, move |[a, b, c]| {
            (product(Type { bits: 24, ..of }, a, b) as u64).wrapping_add(c)
        }),
        ("add", "sat") => each_lane(d, [a, b], move |[a, b]| of.saturate(of.integer(a) + of.integer(b))),
        ("sub", "sat") => each_lane(d, [a, b], move |[a, b]| of.saturate(of.integer(a) - of.integer(b))),
        ("abs", "") => each_lane(d, [a], move |[a]| of.integer(a).unsigned_abs() as u64),
        ("sad", "") => each_lane(d, sources, move |[a, b, c]| {
            (of.integer(a).abs_diff(of.integer(b)) as u64).wrapping_add(c)
        }),
        // Division by zero gives an unspecified value, not a fault.
        ("div", "") => {
            with_integer!(of, T => map(d, sources, |a: T, b: T, _: u32| a.checked_div(b).unwrap_or(!0)))
        }
        ("rem", "") => {
            with_integer!(of, T => map(d, sources, |a: T, b: T, _: u32| a.checked_rem(b).unwrap_or(!0)))
        }
        ("min", "") => with_integer!(of, T => map(d, sources, |a: T, b: T, _: u32| a.min(b))),
        ("max", "") => with_integer!(of, T => map(d, sources, |a: T, b: T, _: u32| a.max(b))),
        ("shl", "") => with_integer!(of, T => map(d, sources, |a: T, by: u32, _: u32| a.unbounded_shl(by))),
        ("shr", "") => with_integer!(of, T => map(d, sources, |a: T, by: u32, _: u32| a.unbounded_shr(by))),
        _ => return line.unknown(),
    })
}

/// For functions whose low bits depend only on the low bits of their arguments, whatever the sign.
pub fn wrapping(
    of: Type,
    destination: Register,
    sources: [Register; 3],
    function: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static,
) -> Action {
    if of.bits == 64 {
        return map(destination, sources, function);
    }
    map(destination, sources, move |a: u32, b: u32, c: u32| function(a.into(), b.into(), c.into()) as u32)
}

fn product(of: Type, a: u64, b: u64) -> i128 {
    of.integer(a).wrapping_mul(of.integer(b))
}

fn with_carry(
    line: &Line,
    destination: Register,
    sources: [Register; 3],
    carry: Register,
) -> Checked<Action> {
    line.allow("cc lo hi")?;
    let of = line.source_type();
    let unsigned = move |value| Type { kind: Kind::Unsigned, ..of }.integer(value);
    let (reads_carry, writes_carry) = (line.name.ends_with('c'), line.has("cc"));
    let (subtracts, multiplies) = (line.name.starts_with("sub"), line.name.starts_with("mad"));
    let shift = if line.has("hi") { of.bits } else { 0 };
    Ok(Action::Compute(Box::new(move |registers, active| {
        for lane in lanes(active) {
            let [a, b, c] = sources.map(|source| registers.get(source, lane));
            let (left, right) = if multiplies { ((product(of, a, b) >> shift) as u64, c) } else { (a, b) };
            let right = unsigned(right) + if reads_carry { registers.get(carry, lane).into() } else { 0 };
            let total = if subtracts { unsigned(left) - right } else { unsigned(left) + right };
            registers.set(destination, lane, total as u64);
            if writes_carry {
                registers.set(carry, lane, (total >> of.bits) as u64 & 1);
            }
        }
    })))
}
