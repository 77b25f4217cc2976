//! A warp's side of a memory instruction: its lanes, their addresses, and its copies in flight.

use std::ops::Range;

use super::{Mask, Register, Registers, WARP_SIZE, lanes};
use crate::memory;
use crate::ptx::{Address, Checked, Space};

/// A warp that executes one instruction.
pub struct Request<'a> {
    pub registers: &'a mut Registers,
    pub copies: &'a mut AsyncCopies,
    pub first_thread: usize,
    pub instruction: usize,
    pub active: Mask,
}

pub struct LaneFault {
    pub lane: usize,
    pub what: String,
}

impl LaneFault {
    pub fn of_first(lanes: Mask, what: String) -> Self {
        Self { lane: lanes.trailing_zeros() as usize, what }
    }
}

/// The `cp.async` copies of a warp that have not been waited for.
#[derive(Default)]
pub struct AsyncCopies {
    pub committed_groups: [u32; WARP_SIZE],
    pub in_flight: Vec<AsyncCopy>,
}

pub struct AsyncCopy {
    pub lane: usize,
    pub group: u32,
    pub array: usize,
    pub span: Range<usize>,
}

impl AsyncCopies {
    pub fn commit(&mut self, active: Mask) {
        lanes(active).for_each(|lane| self.committed_groups[lane] += 1);
    }
}

/// Where one lane's access goes.
pub type Place = (Space, u64);

impl Request<'_> {
    #[inline]
    pub fn place(&self, address: Address, lane: usize) -> Place {
        let at = self.registers.get(address.base, lane).wrapping_add(address.offset);
        match address.space {
            Space::Generic => memory::specialise(at),
            Space::Global => (Space::Global, at),
            space => (space, if address.base.wide { at } else { (at as u32).into() }),
        }
    }

    /// What [`Self::place`] gives for all lanes, in a space that is not generic.
    #[inline]
    pub fn addresses(&self, Address { base, offset, .. }: Address) -> [u64; WARP_SIZE] {
        let (low, high) =
            (self.registers.row(base), self.registers.row(Register { row: base.row + 1, ..base }));
        let width = if base.wide { u64::MAX } else { u32::MAX.into() };
        std::array::from_fn(|lane| {
            (u64::from(high[lane]) << 32 | u64::from(low[lane])).wrapping_add(offset) & width
        })
    }

    #[inline]
    pub fn each_lane(
        &mut self,
        mut step: impl FnMut(&mut Self, usize) -> Checked<()>,
    ) -> Result<(), LaneFault> {
        lanes(self.active).try_for_each(|lane| step(self, lane).map_err(|what| LaneFault { lane, what }))
    }
}
