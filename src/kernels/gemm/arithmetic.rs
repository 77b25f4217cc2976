//! What one multiply-add of a tile does: one term in `f32`, or two in bf16.
//!
//! For bf16, each 32-bit word holds a term in its low half and the next in its high half. A gets such a word in
//! the place of every element, so all the offsets of a plan hold as they are. B gets one row for each two.

use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{TASK_ELEMENTS, floats};

const HIGH_HALF: u32 = 0xffff_0000;

pub(super) trait Arithmetic {
    /// The terms in a word.
    const TERMS: usize;

    /// # Safety
    /// The processor must have this arithmetic.
    unsafe fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S>;
}

pub(super) struct Single;

impl Arithmetic for Single {
    const TERMS: usize = 1;

    #[inline(always)]
    unsafe fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        a.mul_add(b, sum)
    }
}

/// bf16 for any processor: slower than `f32`, with the results of [`NativePairs`].
pub(super) struct Pairs;

impl Arithmetic for Pairs {
    const TERMS: usize = 2;

    #[inline(always)]
    unsafe fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        let (a, b, float) = (a.to_bits(), b.to_bits(), Vector::<S>::from_bits);
        float(a << 16).mul_add(float(b << 16), float(a & HIGH_HALF).mul_add(float(b & HIGH_HALF), sum))
    }
}

/// AVX-512 BF16's `vdpbf16ps`, which also takes subnormal numbers for 0.
#[cfg(target_arch = "x86_64")]
pub(super) struct NativePairs;

#[cfg(target_arch = "x86_64")]
impl Arithmetic for NativePairs {
    const TERMS: usize = 2;

    #[inline(always)]
    unsafe fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        use std::arch::x86_64::__m512;
        use std::mem::transmute_copy;

        // Not the intrinsic: that would not inline into code that is compiled without the extension.
        #[inline]
        #[target_feature(enable = "avx512f")]
        unsafe fn dot(mut sum: __m512, a: __m512, b: __m512) -> __m512 {
            // SAFETY: the caller's promise; the instruction touches these registers only.
            unsafe {
                std::arch::asm!(
                    "vdpbf16ps {}, {}, {}",
                    inout(zmm_reg) sum,
                    in(zmm_reg) a,
                    in(zmm_reg) b,
                    options(pure, nomem, nostack),
                );
            }
            sum
        }
        assert_eq!(size_of::<Vector<S>>(), size_of::<__m512>());
        // SAFETY: both types are 16 floats, and the caller vouches for the instruction.
        unsafe { transmute_copy(&dot(transmute_copy(&sum), transmute_copy(&a), transmute_copy(&b))) }
    }
}

/// A word of A with only its first term: in the high half if `moved`, to meet the second term of a word of B.
#[inline(always)]
pub(super) fn lone_term(word: f32, moved: bool) -> f32 {
    f32::from_bits(if moved { word.to_bits() << 16 } else { word.to_bits() & !HIGH_HALF })
}

/// Rounds both to the nearest, ties to even.
#[inline(always)]
fn pair(first: f32, second: f32) -> f32 {
    let rounded = |x: f32| {
        if x.is_nan() { 0x7fc0_0000 } else { x.to_bits().wrapping_add(0x7fff + (x.to_bits() >> 16 & 1)) }
    };
    f32::from_bits(rounded(first) >> 16 | rounded(second) & HIGH_HALF)
}

/// Pairs each element with the one `step` on, or with 0 if there is none.
pub(super) fn pair_terms(a: &[f32], step: isize) -> Result<Array> {
    let mut words = floats::output(&[a.len()], Order::RowMajor)?;
    threads::for_each_chunk(words.floats_mut(), TASK_ELEMENTS, |start, words| {
        let (own, next) = (&a[start..], start.wrapping_add_signed(step));
        match a.get(next..).filter(|next| next.len() >= words.len()) {
            Some(next) => {
                vectorized!(|_simd| for ((word, &own), &next) in words.iter_mut().zip(own).zip(next) {
                    *word = pair(own, next);
                })
            }
            None => {
                for (nth, word) in words.iter_mut().enumerate() {
                    *word = pair(own[nth], a.get(next.wrapping_add(nth)).copied().unwrap_or(0.0));
                }
            }
        }
    });
    Ok(words)
}

/// Turns the first `rows` rows of a packed block into half as many, in place. It has room for an even number.
pub(super) fn pair_rows(packed: &mut [f32], rows: usize, width: usize) {
    packed[rows * width..rows.next_multiple_of(2) * width].fill(0.0);
    vectorized!(|_simd| for row in 0..rows.div_ceil(2) {
        let (first, second) = packed[2 * row * width..].split_at_mut(width);
        first.iter_mut().zip(second).for_each(|(first, second)| *first = pair(*first, *second));
        packed.copy_within(2 * row * width..(2 * row + 1) * width, row * width);
    });
}
