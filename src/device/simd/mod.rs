//! Choosing the instruction set at run time, and moving vectors to and from slices.
//!
//! A kernel is written once, generic over [`Simd`], and entered through [`vectorized!`]. Everything that it
//! calls must be `#[inline(always)]`: only inlined code is compiled for the chosen instruction set.

pub(crate) mod math;

use std::sync::LazyLock;

pub(crate) use fearless_simd::prelude::*;

/// The widest vector of `f32` at level `S`.
pub(crate) type Vector<S> = <S as Simd>::f32s;

/// The lanes of the widest vector at any level.
pub(crate) const MAX_LANES: usize = 16;

const LEVEL_VARIABLE: &str = "OCULOGRAD_SIMD";

/// An instruction set, with the token that proves that the processor has it.
#[derive(Clone, Copy)]
pub(crate) enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    Plain(fearless_simd::Fallback),
}

impl Level {
    pub(crate) fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Plain(_) => "plain",
        }
    }

    /// Whether this level has native bf16 dot products.
    pub(crate) fn has_bf16(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx512(_) = self {
            return std::arch::is_x86_feature_detected!("avx512bf16");
        }
        false
    }

    /// What this processor can run, best first.
    fn available() -> Vec<Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::new().as_neon().map(Self::Neon),
            Some(Self::Plain(fearless_simd::Fallback::new())),
        ];
        levels.into_iter().flatten().collect()
    }

    fn choose() -> Self {
        let levels = Self::available();
        let forced = std::env::var(LEVEL_VARIABLE).unwrap_or_default();
        let found =
            levels.iter().find(|level| forced.is_empty() || forced.eq_ignore_ascii_case(level.name()));
        found.copied().unwrap_or_else(|| {
            let names: Vec<_> = levels.iter().map(|level| level.name()).collect();
            eprintln!("{LEVEL_VARIABLE}={forced} is ignored: this processor has {}", names.join(", "));
            levels[0]
        })
    }
}

/// The level that this process uses.
pub(crate) fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(Level::choose);
    *LEVEL
}

/// Evaluates `$body`, compiled for the current level, with `$simd` bound to that level's token.
macro_rules! vectorized {
    (|$simd:ident| $body:expr) => {
        match $crate::device::simd::level() {
            #[cfg(target_arch = "x86_64")]
            $crate::device::simd::Level::Avx512($simd) => vectorized!(@enter $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::device::simd::Level::Avx2($simd) => vectorized!(@enter $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::device::simd::Level::Neon($simd) => vectorized!(@enter $simd, $body),
            $crate::device::simd::Level::Plain($simd) => vectorized!(@enter $simd, $body),
        }
    };
    (@enter $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}
pub(crate) use vectorized;

#[inline(always)]
pub(crate) fn lanes<S: Simd>(_: S) -> usize {
    Vector::<S>::LEN
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::<S>::splat(simd, value)
}

/// Where each vector starts in a slice of `len` values. The last one may be partial.
#[inline(always)]
pub(crate) fn vector_starts<S: Simd>(simd: S, len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(lanes(simd))).map(move |index| index * lanes(simd))
}

/// The vector at `start`. Lanes past the end of `values` are 0.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32], start: usize) -> Vector<S> {
    #[cold]
    fn padded(values: &[f32], start: usize) -> [f32; MAX_LANES] {
        let mut padded = [0.0; MAX_LANES];
        padded[..values.len() - start].copy_from_slice(&values[start..]);
        padded
    }
    match values.get(start..start + lanes(simd)) {
        Some(whole) => Vector::<S>::from_slice(simd, whole),
        None => Vector::<S>::from_slice(simd, &padded(values, start)[..lanes(simd)]),
    }
}

/// Writes `vector` at `start`. Lanes past the end of `values` are dropped.
#[inline(always)]
pub(crate) fn store<S: Simd>(simd: S, values: &mut [f32], start: usize, vector: Vector<S>) {
    #[cold]
    fn partial(values: &mut [f32], start: usize, vector: &[f32]) {
        let values = &mut values[start..];
        values.copy_from_slice(&vector[..values.len()]);
    }
    match values.get_mut(start..start + lanes(simd)) {
        Some(whole) => vector.store_slice(whole),
        None => {
            let mut spilled = [0.0; MAX_LANES];
            vector.store_slice(&mut spilled[..lanes(simd)]);
            partial(values, start, &spilled);
        }
    }
}

/// Prefetches the cache line at `address`, which need not be valid, into the L2 cache.
#[inline(always)]
pub(crate) fn prefetch(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    let _ = address;
}
