//! What each opcode means. Decoding picks a closure once, so that running it is a plain loop over the lanes.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod memory;
mod mma;
mod rounding;
mod warp;

use crate::machine::{Lane, Register, Registers, WARP_SIZE, lanes};
use crate::ptx::{Action, Checked, Decoder, Line};

pub fn decode<'a>(decoder: &mut Decoder<'a>, line: &Line<'a>) -> Checked<Action> {
    match line.name {
        "ld" | "ldu" | "st" | "atom" | "red" | "cp" | "ldmatrix" | "cvta" | "membar" | "fence" => {
            memory::decode(decoder, line)
        }
        "bar" | "barrier" | "shfl" | "vote" | "redux" | "activemask" => warp::decode(decoder, line),
        "mma" => mma::decode(decoder, line),
        "cvt" => convert::decode(decoder, line),
        "setp" | "set" | "testp" => compare::decode(decoder, line),
        "mov" | "selp" | "and" | "or" | "xor" | "not" | "cnot" | "lop3" | "shf" | "prmt" | "bfe" | "bfi"
        | "bfind" | "clz" | "popc" | "brev" => bits::decode(decoder, line),
        _ if line.types.is_empty() => line.unknown(),
        _ if line.source_type().is_float() => float::decode(decoder, line),
        _ => integer::decode(decoder, line),
    }
}

/// Applies a cheap `function` to all lanes, in a loop that vectorises, and keeps the active ones' results.
pub fn map<A: Lane, B: Lane, C: Lane, D: Lane>(
    destination: Register,
    sources: [Register; 3],
    function: impl Fn(A, B, C) -> D + Send + Sync + 'static,
) -> Action {
    Action::Compute(Box::new(move |registers, active| registers.map(destination, sources, active, &function)))
}

/// Applies `function` to the bits of the active lanes only, one by one: for what is costly or rare.
fn each_lane<const N: usize>(
    destination: Register,
    sources: [Register; N],
    function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Action {
    Action::Compute(Box::new(move |registers: &mut Registers, active| {
        for lane in lanes(active) {
            let result = function(sources.map(|source| registers.get(source, lane)));
            registers.set(destination, lane, result);
        }
    }))
}

const ALL_LANES: u64 = (1 << WARP_SIZE) - 1;

/// Evaluates `$body` with `$T` as the Rust type for the integer type `$type`.
macro_rules! with_integer {
    ($type:expr, $T:ident => $body:expr) => {
        with_integer!($type, $T => $body, (true, ..=16) i16, (true, 17..=32) i32, (true, _) i64,
            (false, ..=16) u16, (false, 17..=32) u32, (false, _) u64)
    };
    ($type:expr, $T:ident => $body:expr, $($pattern:tt $rust:ty),+) => {
        match ($type.kind == $crate::ptx::Kind::Signed, $type.bits) {
            $($pattern => {
                type $T = $rust;
                $body
            })+
        }
    };
}
use with_integer;
