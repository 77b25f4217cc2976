//! `cvt`.

use super::rounding::{Exact, Format, Rounding};
use super::{each_lane, map, with_integer};
use crate::ptx::{Action, Checked, Decoder, Line, Type};

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    line.allow("rn rna rz rm rp rni rzi rmi rpi ftz sat relu")?;
    let [to, from] = line.types[..] else { return line.unknown() };
    let [d, a, b] = decoder.operands(line)?;
    let (output, input, rounding) = (Format::new(to, line), Format::new(from, line), Rounding::of(line));
    let narrow = move |bits| output.write(Exact(input.read(bits), 0.0));
    Ok(match (to.is_float(), from.is_float()) {
        (false, false) if line.has("sat") => each_lane(d, [a], move |[a]| to.saturate(from.integer(a))),
        (false, false) if to.bits >= 32 && from.bits >= 16 && d.wide == (to.bits == 64) => {
            with_integer!(from, T => match d.wide {
                true => map(d, [a; 3], |a: T, _: u32, _: u32| i128::from(a) as u64),
                false => map(d, [a; 3], |a: T, _: u32, _: u32| i128::from(a) as u32),
            })
        }
        (false, false) => each_lane(d, [a], move |[a]| to.extend(from.extend(a))),
        (false, true) => each_lane(d, [a], move |[a]| match input.read(a) {
            // The manual gives NaN this value when either type has 64 bits, and zero otherwise.
            value if value.is_nan() && (from == Type::F64 || to.bits == 64) => 1 << (to.bits - 1),
            value => to.saturate(rounding.to_integer(value) as i128),
        }),
        (true, false) if from.bits < 64 => {
            each_lane(d, [a], move |[a]| output.write(Exact(from.extend(a) as i64 as f64, 0.0)))
        }
        (true, false) => each_lane(d, [a], move |[a]| {
            let nearest = from.integer(a) as f64;
            output.write(Exact(nearest, (from.integer(a) - nearest as i128).signum() as i32 as f64))
        }),
        (true, true) if to.paired => {
            each_lane(d, [a, b], move |[high, low]| narrow(high) << 16 | narrow(low))
        }
        (true, true) if line.modifiers.iter().any(|modifier| modifier.ends_with('i')) => {
            each_lane(d, [a], move |[a]| output.write(Exact(rounding.to_integer(input.read(a)), 0.0)))
        }
        (true, true) => each_lane(d, [a], move |[a]| narrow(a)),
    })
}
