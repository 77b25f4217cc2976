//! `setp`, `set` and `testp`.

use std::num::FpCategory::{self, Infinite, Nan, Normal, Subnormal, Zero};

use super::rounding::{Exact, Format};
use super::{each_lane, map, with_integer};
use crate::machine::{Lane, Register};
use crate::ptx::{Action, Checked, Decoder, Line, Type};

// A comparison is the set of outcomes for which it holds.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    if line.name == "testp" {
        return classify(decoder, line);
    }
    let of = line.source_type();
    let Some(outcomes) = outcomes(line.mode()).filter(|_| !of.paired) else { return line.unknown() };
    line.allow(&format!("{} and or xor ftz", line.mode()))?;
    let (d, opposite) = decoder.pair(line.operand(0)?)?;
    let (a, b) = (decoder.register(line.operand(1)?, of)?, decoder.register(line.operand(2)?, of)?);
    if line.name == "setp" && opposite.is_none() && line.operands.len() == 3 {
        return Ok(compare(line, outcomes, d, [a, b, b]));
    }

    let holds = decoder.temporary();
    decoder.emit(compare(line, outcomes, holds, [a, b, b]));
    let other = decoder.register(line.operands.get(3).unwrap_or(&"0"), Type::PREDICATE)?;
    let combine: fn(u64, u64) -> u64 = match (line.has("and"), line.has("xor")) {
        (true, _) => |p, q| p & q,
        (_, true) => |p, q| p ^ q,
        _ => |p, q| p | q,
    };
    let truth = match line.types[..] {
        [to, _] if to.is_float() => Format::new(to, line).write(Exact(1.0, 0.0)),
        [_, _] => u64::MAX,
        _ => 1,
    };
    if let Some(opposite) = opposite {
        decoder.emit(each_lane(opposite, [holds, other], move |[p, q]| combine(!p, q) & 1));
    }
    Ok(each_lane(d, [holds, other], move |[p, q]| (combine(p, q) & 1) * truth))
}

fn outcomes(comparison: &str) -> Option<u32> {
    Some(match comparison {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => outcomes(comparison.strip_suffix('u')?)? | UNORDERED,
    })
}

fn compare(line: &Line, outcomes: u32, d: Register, sources: [Register; 3]) -> Action {
    fn of_type<T: Lane + PartialOrd>(outcomes: u32, d: Register, sources: [Register; 3]) -> Action {
        map(d, sources, move |a: T, b: T, _: u32| holds(outcomes, a, b))
    }
    let format = Format::new(line.source_type(), line);
    match line.source_type() {
        Type::F32 if format.is_plain() => of_type::<f32>(outcomes, d, sources),
        of if of.is_float() => {
            each_lane(d, sources, move |[a, b, _]| holds(outcomes, format.read(a), format.read(b)).into())
        }
        of => with_integer!(of, T => of_type::<T>(outcomes, d, sources)),
    }
}

#[inline(always)]
fn holds<T: PartialOrd>(outcomes: u32, a: T, b: T) -> u32 {
    let ordered = (u32::from(a < b) * LESS) | (u32::from(a == b) * EQUAL) | (u32::from(a > b) * GREATER);
    u32::from(outcomes & if ordered == 0 { UNORDERED } else { ordered } != 0)
}

fn classify<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    let wanted: &[FpCategory] = match line.mode() {
        "finite" => &[Zero, Subnormal, Normal],
        "infinite" => &[Infinite],
        "number" => &[Zero, Subnormal, Normal, Infinite],
        "notanumber" => &[Nan],
        "normal" => &[Zero, Normal],
        "subnormal" => &[Subnormal],
        _ => return line.unknown(),
    };
    let ([d, a], double) = (decoder.operands(line)?, line.source_type() == Type::F64);
    Ok(each_lane(d, [a], move |[a]| {
        let category =
            if double { f64::from_bits(a).classify() } else { f32::from_bits(a as u32).classify() };
        wanted.contains(&category).into()
    }))
}
