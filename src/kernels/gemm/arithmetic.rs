//! One multiply-add of the micro-kernel, for one k in `f32` or for two in bf16, and the conversion to bf16.
//!
//! In bf16, each 32-bit word is a pair: the value at k in its low half, and that at k + 1 in its high half
//! (the VNNI layout). Words are carried as `f32`s. A packed panel of B gets one row of pairs for every two
//! rows. A is not packed, so a copy of it gets a pair in the place of *every* element, and all offsets into A
//! stay valid.

use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{TASK_ELEMENTS, floats};

const HIGH_HALF: u32 = 0xffff_0000;

pub(super) trait Arithmetic {
    /// The values of k in one 32-bit word.
    const K_PER_WORD: usize;

    /// # Safety
    /// The processor must have this arithmetic.
    unsafe fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S>;
}

pub(super) struct F32;

impl Arithmetic for F32 {
    const K_PER_WORD: usize = 1;

    #[inline(always)]
    unsafe fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        a.mul_add(b, sum)
    }
}

/// bf16 for any processor: slower than `f32`, with the results of [`NativeBf16`].
pub(super) struct EmulatedBf16;

impl Arithmetic for EmulatedBf16 {
    const K_PER_WORD: usize = 2;

    #[inline(always)]
    unsafe fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        let a = a.to_bits();
        let b = b.to_bits();
        let float = Vector::<S>::from_bits;
        let with_high_halves = float(a & HIGH_HALF).mul_add(float(b & HIGH_HALF), sum);
        float(a << 16).mul_add(float(b << 16), with_high_halves)
    }
}

/// AVX-512 BF16's `vdpbf16ps`, which also flushes subnormal numbers to 0.
#[cfg(target_arch = "x86_64")]
pub(super) struct NativeBf16;

#[cfg(target_arch = "x86_64")]
impl Arithmetic for NativeBf16 {
    const K_PER_WORD: usize = 2;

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

/// A pair of A reduced to its first value, for the odd element at either end of a segment. With
/// `to_high_half`, the value moves up to meet the second value of a pair of B.
#[inline(always)]
pub(super) fn half_pair(word: f32, to_high_half: bool) -> f32 {
    f32::from_bits(if to_high_half { word.to_bits() << 16 } else { word.to_bits() & !HIGH_HALF })
}

/// Rounds both to the nearest bf16, ties to even.
#[inline(always)]
fn pair(first: f32, second: f32) -> f32 {
    let rounded = |x: f32| {
        if x.is_nan() { 0x7fc0_0000 } else { x.to_bits().wrapping_add(0x7fff + (x.to_bits() >> 16 & 1)) }
    };
    f32::from_bits(rounded(first) >> 16 | rounded(second) & HIGH_HALF)
}

/// Pairs each element of A with the one at the next k, or with 0 if that is out of bounds.
pub(super) fn a_to_bf16_pairs(a: &[f32], k_stride: isize) -> Result<Array> {
    let mut words = floats::output(&[a.len()], Order::RowMajor)?;
    threads::for_each_chunk(words.floats_mut(), TASK_ELEMENTS, |start, words| {
        let own = &a[start..];
        let next = start.wrapping_add_signed(k_stride);
        match a.get(next..).filter(|next| next.len() >= words.len()) {
            Some(next) => {
                vectorized!(|_simd| for ((word, &own), &next) in words.iter_mut().zip(own).zip(next) {
                    *word = pair(own, next);
                })
            }
            None => {
                for (index, word) in words.iter_mut().enumerate() {
                    *word = pair(own[index], a.get(next.wrapping_add(index)).copied().unwrap_or(0.0));
                }
            }
        }
    });
    Ok(words)
}

/// Turns `rows` rows of a packed panel into half as many rows of pairs, in place. `packed` must have room for
/// an even number of rows.
pub(super) fn panel_to_bf16_pairs(packed: &mut [f32], rows: usize, width: usize) {
    packed[rows * width..rows.next_multiple_of(2) * width].fill(0.0);
    vectorized!(|_simd| for row in 0..rows.div_ceil(2) {
        let (first, second) = packed[2 * row * width..].split_at_mut(width);
        first.iter_mut().zip(second).for_each(|(first, second)| *first = pair(*first, *second));
        packed.copy_within(2 * row * width..(2 * row + 1) * width, row * width);
    });
}
