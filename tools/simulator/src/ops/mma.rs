//! `mma.sync` with f32 accumulators, laid out as in the PTX manual's "Matrix Fragments for mma.m16n8k8"
//! and "for mma.m16n8k16".
//!
//! Call a register's worth of the depth axis a word: one TF32 value, or two 16-bit values, the low one first.
//! With `group = lane / 4` and `member = lane % 4`, register `i` of a lane holds
//!
//! | of | row | column |
//! |---|---|---|
//! | A | `group + 8 * (i % 2)` | word `member + 4 * (i / 2)` |
//! | B | word `member + 4 * i` | `group` |
//! | C and D | `group + 8 * (i / 2)` | `2 * member + i % 2` |

use super::rounding::{widen_bf16, widen_f16};
use crate::machine::{Mask, Register, Registers, WARP_SIZE};
use crate::ptx::{Action, Checked, Decoder, Line, Type};

const TF32_BITS: u32 = 0xffff_e000;

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    let (["sync", "aligned", shape, "row", "col"], &[Type::F32, of, other, Type::F32]) =
        (&line.modifiers[..], &line.types[..])
    else {
        return line.unknown();
    };
    let b_registers = match (*shape, of) {
        _ if of != other => return line.unknown(),
        ("m16n8k8", Type::TF32) | ("m16n8k16", Type::BF16 | Type::F16) => 2,
        ("m16n8k8", Type::BF16 | Type::F16) => 1,
        _ => return line.unknown(),
    };
    let mut fragment = |index| decoder.vector(line.operand(index)?, Type::F32);
    let fragments = [fragment(0)?, fragment(1)?, fragment(2)?, fragment(3)?];
    if fragments.each_ref().map(Vec::len) != [4, 2 * b_registers, b_registers, 4] {
        return Err(format!("`{}` has a fragment of the wrong length", line.opcode));
    }
    let exchange = move |registers: &mut Registers, active: Mask| {
        if active != Mask::MAX {
            return Err("divergent mma: it needs all 32 lanes".into());
        }
        let halves = |word: u32| [word as u16, (word >> 16) as u16];
        match of {
            Type::TF32 => multiply(registers, &fragments, |word| [f32::from_bits(word & TF32_BITS)]),
            Type::BF16 => multiply(registers, &fragments, |word| halves(word).map(widen_bf16)),
            _ => multiply(registers, &fragments, |word| halves(word).map(widen_f16)),
        }
        Ok(())
    };
    Ok(Action::Collective { members: decoder.constant(super::ALL_LANES), exchange: Box::new(exchange) })
}

fn multiply<const N: usize>(
    registers: &mut Registers,
    [d, a, b, c]: &[Vec<Register>; 4],
    unpack: impl Fn(u32) -> [f32; N],
) {
    let mut left = [[[0.0; N]; 8]; 16];
    for (i, &register) in a.iter().enumerate() {
        for (lane, &word) in registers.row(register).iter().enumerate() {
            left[lane / 4 + 8 * (i % 2)][lane % 4 + 4 * (i / 2)] = unpack(word);
        }
    }
    let mut right = [[[0.0; 8]; N]; 8];
    for (i, &register) in b.iter().enumerate() {
        for (lane, &word) in registers.row(register).iter().enumerate() {
            for (row, value) in right[lane % 4 + 4 * i].iter_mut().zip(unpack(word)) {
                row[lane / 4] = value;
            }
        }
    }
    let mut product = [[0.0f32; 8]; 16];
    for (sums, row) in product.iter_mut().zip(&left) {
        for (x, ys) in row.as_flattened().iter().zip(right.as_flattened()) {
            *sums = std::array::from_fn(|column| sums[column] + x * ys[column]);
        }
    }
    let results: [[u32; WARP_SIZE]; 4] = std::array::from_fn(|i| {
        let addends = registers.row(c[i]);
        std::array::from_fn(|lane| {
            (product[lane / 4 + 8 * (i / 2)][2 * (lane % 4) + i % 2] + f32::from_bits(addends[lane]))
                .to_bits()
        })
    });
    for (&register, result) in d.iter().zip(results) {
        *registers.row_mut(register) = result;
    }
}
