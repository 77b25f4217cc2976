//! The 32-bit index arithmetic of kernels.
//!
//! Every array and integer is checked on its way into a launch, so a tensor that is too large for 32-bit indices
//! is an error and never a wrong result.

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, Result};

/// Leaves room to round up to whole blocks and to step once past the end.
const MAX_INDEX: usize = (1 << 31) - (1 << 24);

/// A size, stride or offset as a kernel's `int`.
pub(crate) fn int<T: TryInto<i32> + std::fmt::Display + Copy>(value: T) -> Result<i32> {
    let fits = value.try_into().ok().filter(|value: &i32| value.unsigned_abs() as usize <= MAX_INDEX);
    fits.ok_or_else(|| {
        Error::Cuda(format!("a size of {value} is past the kernels' limit of {MAX_INDEX} elements"))
    })
}

/// A number to divide by with a multiplication and a shift: `Divisor` of `common.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Divisor {
    value: i32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// Exact for dividends under 2^31 (Granlund and Montgomery, 1994). A value of 0 divides as 1 does.
    pub(crate) fn new(value: usize) -> Result<Self> {
        let divisor = value.max(1) as u64;
        let value = int(value)?;
        let shift = divisor.next_power_of_two().ilog2();
        let multiplier = (((1 << shift) - divisor) << 32) / divisor + 1;
        Ok(Self { value, multiplier: multiplier as u32, shift })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Rng;

    #[test]
    fn a_divisor_is_exact_over_the_whole_range() {
        let rng = &mut Rng::new(0);
        for _ in 0..20_000 {
            let bits = rng.integer(0..=30);
            let value = rng.integer(1..=1 << bits);
            let Divisor { multiplier, shift, .. } = Divisor::new(value).unwrap();
            let multiple = rng.integer(1..=i32::MAX as usize / value) * value;
            for dividend in [0, multiple - 1, multiple, i32::MAX as usize].map(|dividend| dividend as u32) {
                let high = ((u64::from(dividend) * u64::from(multiplier)) >> 32) as u32;
                assert_eq!(high.checked_add(dividend).unwrap() >> shift, dividend / value as u32);
            }
        }
    }
}
