//! A warp's registers, stored so that an instruction is a loop over 32 neighbouring words.

pub const WARP_SIZE: usize = 32;

/// A set of lanes.
pub type Mask = u32;

type Row = [u32; WARP_SIZE];

/// Keeps vector loads from straddling cache lines.
#[derive(Clone)]
#[repr(align(64))]
struct Aligned(Row);

#[inline]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % WARP_SIZE);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A 64-bit register is wide: it takes two rows, the low halves first. Above a value of fewer than 32 bits
/// a row may hold anything.
#[derive(Clone, Copy)]
pub struct Register {
    pub row: u32,
    pub wide: bool,
}

impl Register {
    /// The register `count` places on, in a run of registers of this width.
    pub fn nth(self, count: u32) -> Self {
        Self { row: self.row + (count << u32::from(self.wide)), ..self }
    }
}

/// A type that a lane can read from a register or write to one.
pub trait Lane: Copy + 'static {
    const WIDE: bool = size_of::<Self>() == 8;
    fn from_register(bits: u64) -> Self;
    fn into_register(self) -> u64;
}

macro_rules! integer_lanes {
    ($($integer:ty),+) => {$(
        impl Lane for $integer {
            #[inline(always)]
            fn from_register(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn into_register(self) -> u64 {
                self as u64
            }
        }
    )+};
}
integer_lanes!(i16, u16, i32, u32, i64, u64);

impl Lane for f32 {
    #[inline(always)]
    fn from_register(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    #[inline(always)]
    fn into_register(self) -> u64 {
        self.to_bits().into()
    }
}

#[derive(Default)]
pub struct Registers {
    rows: Vec<Aligned>,
}

impl Registers {
    /// Makes room for `rows`. Old values stay, as they do on hardware.
    pub fn reserve(&mut self, rows: usize) {
        // One spare row lets the last register be read as a wide one.
        self.rows.resize(self.rows.len().max(rows + 1), Aligned([0; WARP_SIZE]));
    }

    #[inline]
    pub fn row(&self, register: Register) -> &Row {
        &self.rows[register.row as usize].0
    }

    #[inline]
    pub fn row_mut(&mut self, register: Register) -> &mut Row {
        &mut self.rows[register.row as usize].0
    }

    #[inline]
    pub fn get(&self, register: Register, lane: usize) -> u64 {
        let high = if register.wide { self.rows[register.row as usize + 1].0[lane] } else { 0 };
        u64::from(high) << 32 | u64::from(self.row(register)[lane])
    }

    #[inline]
    pub fn set(&mut self, register: Register, lane: usize, value: u64) {
        self.row_mut(register)[lane] = value as u32;
        if register.wide {
            self.rows[register.row as usize + 1].0[lane] = (value >> 32) as u32;
        }
    }

    pub fn fill(&mut self, register: Register, value: u64, active: Mask) {
        self.commit(register.row, &[value as u32; WARP_SIZE], active);
        if register.wide {
            self.commit(register.row + 1, &[(value >> 32) as u32; WARP_SIZE], active);
        }
    }

    /// The lanes in which a predicate holds.
    #[inline]
    pub fn truth(&self, predicate: Register) -> Mask {
        let bit = |(lane, &value): (usize, &u32)| (value & 1).wrapping_neg() & 1 << lane;
        self.row(predicate).iter().enumerate().map(bit).fold(0, |mask, bit| mask | bit)
    }

    #[inline(always)]
    pub fn map<A: Lane, B: Lane, C: Lane, D: Lane>(
        &mut self,
        destination: Register,
        sources: [Register; 3],
        active: Mask,
        function: impl Fn(A, B, C) -> D,
    ) {
        #[inline(always)]
        fn read<T: Lane>(rows: &[Aligned], lane: usize) -> T {
            T::from_register(
                u64::from(rows[0].0[lane]) | if T::WIDE { u64::from(rows[1].0[lane]) << 32 } else { 0 },
            )
        }
        let rows = |index: usize| &self.rows[sources[index].row as usize..][..2];
        let (a, b, c) = (rows(0), rows(1), rows(2));
        let (mut low, mut high) = ([0; WARP_SIZE], [0; WARP_SIZE]);
        // With a count that it knows, the compiler unrolls the loop and then fails to vectorise it.
        for lane in 0..std::hint::black_box(WARP_SIZE).min(WARP_SIZE) {
            let result = function(read(a, lane), read(b, lane), read(c, lane)).into_register();
            (low[lane], high[lane]) = (result as u32, (result >> 32) as u32);
        }
        self.commit(destination.row, &low, active);
        if D::WIDE {
            self.commit(destination.row + 1, &high, active);
        }
    }

    #[inline(always)]
    pub fn commit(&mut self, row: u32, values: &Row, active: Mask) {
        #[inline(never)]
        fn blend(row: &mut Row, values: &Row, active: Mask) {
            lanes(active).for_each(|lane| row[lane] = values[lane]);
        }
        let row = &mut self.rows[row as usize].0;
        if active == Mask::MAX { *row = *values } else { blend(row, values, active) }
    }
}
