//! Moves, logic, and operations on fields of bits.

use super::integer::wrapping;
use super::{each_lane, map};
use crate::machine::lanes;
use crate::ptx::{Action, Checked, Decoder, Kind, Line, Type};

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    if line.name == "mov" && line.operands.iter().any(|operand| operand.starts_with('{')) {
        return repack(decoder, line);
    }
    line.allow(match line.name {
        "shf" => "l r wrap clamp",
        "bfind" => "shiftamt",
        _ => "",
    })?;
    let [d, a, b, c, e] = decoder.operands(line)?;
    let (sources, of) = ([a, b, c], line.source_type());
    let spare = 64 - of.bits;
    Ok(match line.name {
        "mov" if of == Type::PREDICATE => wrapping(of, d, sources, |a, _, _| u64::from(a != 0)),
        "mov" => wrapping(of, d, sources, |a, _, _| a),
        "selp" if of.bits == 64 => map(d, sources, |a: u64, b: u64, p: u32| if p != 0 { a } else { b }),
        "selp" => map(d, sources, |a: u32, b: u32, p: u32| if p != 0 { a } else { b }),
        "xor" if of == Type::PREDICATE => wrapping(of, d, sources, |a, b, _| (a ^ b) & 1),
        "not" if of == Type::PREDICATE => wrapping(of, d, sources, |a, _, _| !a & 1),
        "and" => wrapping(of, d, sources, |a, b, _| a & b),
        "or" => wrapping(of, d, sources, |a, b, _| a | b),
        "xor" => wrapping(of, d, sources, |a, b, _| a ^ b),
        "not" => wrapping(of, d, sources, |a, _, _| !a),
        "cnot" => each_lane(d, [a], move |[a]| u64::from(of.extend(a) == 0)),
        "popc" => each_lane(d, [a], move |[a]| of.extend(a).count_ones().into()),
        "clz" => each_lane(d, [a], move |[a]| (of.extend(a).leading_zeros() - spare).into()),
        "brev" => each_lane(d, [a], move |[a]| a.reverse_bits() >> spare),
        "bfind" => {
            let as_shift = line.has("shiftamt");
            each_lane(d, [a], move |[a]| {
                let value = of.integer(a);
                let highest = value.max(!value).checked_ilog2();
                highest.map_or(u32::MAX, |bit| if as_shift { of.bits - 1 - bit } else { bit }).into()
            })
        }
        "shf" => {
            let (left, clamp) = (line.has("l"), line.has("clamp"));
            map(d, sources, move |low: u32, high: u32, by: u32| {
                let (both, by) =
                    (u64::from(high) << 32 | u64::from(low), if clamp { by.min(32) } else { by % 32 });
                (both >> if left { 32 - by } else { by }) as u32
            })
        }
        "prmt" => map(d, sources, permute),
        "lop3" => each_lane(d, [a, b, c, e], truth_table),
        "bfe" => each_lane(d, sources, move |[value, start, length]| {
            let (value, bits) = (of.integer(value) >> (start & 0xff).min(64), (length as u32 & 0xff).min(64));
            if bits == 0 { 0 } else { Type { bits, ..of }.extend(value as u64) }
        }),
        "bfi" => each_lane(d, [a, b, c, e], |[field, base, start, length]| {
            let (start, length) = (start as u32 & 0xff, length as u32 & 0xff);
            let mask = (!u64::MAX.unbounded_shl(length)).unbounded_shl(start);
            base & !mask | field.unbounded_shl(start) & mask
        }),
        _ => return line.unknown(),
    })
}

/// `mov` between a register and a vector of its parts, the low part first.
fn repack<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    line.allow("")?;
    let of = line.source_type();
    let (to, from) = (decoder.vector(line.operand(0)?, of)?, decoder.vector(line.operand(1)?, of)?);
    let part = |count: usize| Type { kind: Kind::Unsigned, bits: of.bits / count as u32, paired: false };
    let (to_part, from_part) = (part(to.len()), part(from.len()));
    Ok(Action::Compute(Box::new(move |registers, active| {
        for lane in lanes(active) {
            let parts = from.iter().rev().map(|&register| from_part.extend(registers.get(register, lane)));
            let whole = parts.fold(0, |whole: u64, part| whole.unbounded_shl(from_part.bits) | part);
            for (index, &register) in (0..).zip(&to) {
                registers.set(register, lane, to_part.extend(whole >> (index * to_part.bits)));
            }
        }
    })))
}

fn permute(low: u32, high: u32, selectors: u32) -> u32 {
    let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| {
        let selector = (selectors >> shift) as usize;
        let byte = bytes[selector & 7];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}

fn truth_table([a, b, c, table]: [u64; 4]) -> u64 {
    let pick = |value: u64, wanted: u32| if wanted != 0 { value } else { !value };
    let true_rows = (0..8).filter(|row| table >> row & 1 == 1);
    true_rows.fold(0, |result, row| result | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
}
