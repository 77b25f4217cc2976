//! Device memory that knows who touched each byte, and the addresses that lead to it.
//!
//! Each allocation and each shared array has a wide window of addresses to itself, so that no stray index
//! lands in a neighbour. It gets only the alignment that is promised.

mod buffer;
mod heap;
mod history;

pub use buffer::Buffer;
pub use heap::{Heap, MAX_ALLOCATION, Touch};
pub use history::{Accessor, History};

use crate::ptx::Space;

const WINDOW_BITS: u32 = 38;
const SHARED_WINDOW_BITS: u32 = 22;
/// The spaces that the first windows of generic addresses lead to. Allocations take the rest.
const WINDOWS: [Space; 4] = [Space::Global, Space::Shared, Space::Local, Space::Parameter];

/// The generic address of a space's address 0.
pub fn generic_base(space: Space) -> u64 {
    (WINDOWS.iter().position(|&window| window == space).unwrap_or(0) as u64) << WINDOW_BITS
}

/// The space that a generic address is in, and the address there.
#[inline]
pub fn specialise(address: u64) -> (Space, u64) {
    match WINDOWS.get((address >> WINDOW_BITS) as usize) {
        Some(&space) => (space, address % (1 << WINDOW_BITS)),
        None => (Space::Global, address),
    }
}

pub fn shared_address(index: usize, alignment: usize) -> u64 {
    ((2 * index + 1) << (SHARED_WINDOW_BITS - 1) | alignment) as u64
}

#[inline]
pub fn shared_index(address: u64) -> usize {
    (address >> SHARED_WINDOW_BITS) as usize
}
