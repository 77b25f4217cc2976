//! Decodes the instructions that touch memory. `machine::access` runs them.

use super::integer::wrapping;
use crate::memory::generic_base;
use crate::ptx::{Action, Checked, Decoder, Line, Space, Transfer, Type, literal};

/// Modifiers that change nothing here: cache hints, scopes, and what the operands say anyway.
const HINTS: &str = "global shared shared::cta local param const v2 v4 nc ca cg cs lu cv wb wt weak \
                     volatile L1::evict_normal L1::evict_first L1::evict_last L1::no_allocate \
                     L2::64B L2::128B L2::256B";

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    let of = line.source_type();
    match line.name {
        "membar" | "fence" if line.has("cta") => Ok(Action::Compute(Box::new(|_, _| ()))),
        "membar" | "fence" => Ok(Action::Fence),
        "cvta" => {
            let ([d, a], base) = (decoder.operands(line)?, generic_base(space(line)));
            let shift = decoder.constant(if line.has("to") { base.wrapping_neg() } else { base });
            Ok(wrapping(of, d, [a, shift, shift], |a, shift, _| a.wrapping_add(shift)))
        }
        "cp" => copy_async(decoder, line),
        "ldmatrix" => {
            line.allow("sync aligned m8n8 x1 x2 x4 trans shared shared::cta")?;
            let transfer = transfer(decoder, line, line.operand(1)?, line.operand(0)?)?;
            Ok(Action::LoadMatrix {
                members: decoder.constant(super::ALL_LANES),
                transfer,
                transposed: line.has("trans"),
            })
        }
        "atom" | "red" => {
            let Some(update) = line.modifiers.iter().find_map(|name| update(name, of)) else {
                return line.unknown();
            };
            let (old, at) = if line.name == "atom" { (line.operand(0)?, 1) } else { ("_", 0) };
            let first = decoder.register(line.operand(at + 1)?, of)?;
            let second = decoder.register(line.operands.get(at + 2).unwrap_or(&"0"), of)?;
            let transfer = transfer(decoder, line, line.operand(at)?, old)?;
            Ok(Action::Atomic { transfer, operands: [first, second], update })
        }
        "st" => line
            .allow(HINTS)
            .and(transfer(decoder, line, line.operand(0)?, line.operand(1)?))
            .map(Action::Store),
        _ => line
            .allow(HINTS)
            .and(transfer(decoder, line, line.operand(1)?, line.operand(0)?))
            .map(Action::Load),
    }
}

fn space(line: &Line) -> Space {
    let named = |modifier: &&str| match *modifier {
        "global" | "const" => Some(Space::Global),
        "shared" | "shared::cta" => Some(Space::Shared),
        "local" => Some(Space::Local),
        "param" => Some(Space::Parameter),
        _ => None,
    };
    line.modifiers.iter().find_map(named).unwrap_or(Space::Generic)
}

fn transfer<'a>(
    decoder: &mut Decoder<'a>,
    line: &Line<'a>,
    address: &'a str,
    values: &'a str,
) -> Checked<Transfer> {
    let element = line.source_type();
    let registers = decoder.vector(values, element)?;
    let stated = line.modifiers.iter().find_map(|modifier| modifier.strip_prefix(['v', 'x'])?.parse().ok());
    if registers.len() != stated.unwrap_or(1) || !(1..=16).contains(&(registers.len() * element.bytes())) {
        return Err(format!("`{}` cannot move {} registers", line.opcode, registers.len()));
    }
    Ok(Transfer { address: decoder.address(address, space(line))?, element, registers })
}

fn copy_async<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    let number =
        |index| literal(line.operand(index)?, Type::U32).ok_or("`cp.async` needs a constant".to_owned());
    Ok(match line.modifiers[..] {
        ["async", "commit_group"] => Action::CommitCopies,
        ["async", "wait_group"] => Action::WaitForCopies { pending: number(0)? as u32 },
        ["async", "wait_all"] => {
            decoder.emit(Action::CommitCopies);
            Action::WaitForCopies { pending: 0 }
        }
        ["async", cache @ ("ca" | "cg"), ..] => {
            line.allow(&format!("async {HINTS}"))?;
            let size = number(2)?;
            if !matches!((cache, size), ("ca", 4 | 8) | (_, 16)) {
                return Err(format!("`{}` cannot copy {size} bytes", line.opcode));
            }
            let last = line.operands.get(3).unwrap_or(&line.operands[2]);
            let mut source_size = decoder.register(last, Type::U32)?;
            if decoder.is_predicate(source_size) {
                let ignores_source = std::mem::replace(&mut source_size, decoder.temporary());
                decoder.emit(super::each_lane(source_size, [ignores_source], move |[p]| (!p & 1) * size));
            }
            let to = decoder.address(line.operand(0)?, Space::Shared)?;
            let from = decoder.address(line.operand(1)?, Space::Global)?;
            Action::CopyAsync { to, from, size: size as usize, source_size }
        }
        _ => return line.unknown(),
    })
}

/// The atomic operation called `name`. Sums of floats are left out, as their result depends on the order.
pub fn update(name: &str, of: Type) -> Option<fn(Type, [u64; 3]) -> u64> {
    Some(match name {
        "exch" => |_, [_, a, _]| a,
        _ if of.is_float() => return None,
        "add" => |_, [old, a, _]| old.wrapping_add(a),
        "and" => |_, [old, a, _]| old & a,
        "or" => |_, [old, a, _]| old | a,
        "xor" => |_, [old, a, _]| old ^ a,
        "min" => |of, [old, a, _]| of.integer(old).min(of.integer(a)) as u64,
        "max" => |of, [old, a, _]| of.integer(old).max(of.integer(a)) as u64,
        "inc" => |of, [old, limit, _]| if old >= of.extend(limit) { 0 } else { old + 1 },
        "dec" => |of, [old, limit, _]| if old == 0 || old > of.extend(limit) { limit } else { old - 1 },
        "cas" => |of, [old, expected, new]| if of.extend(old) == of.extend(expected) { new } else { old },
        _ => return None,
    })
}
