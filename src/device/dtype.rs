//! The types that a tensor's elements can have.

use std::fmt;

use bytemuck::{CheckedBitPattern, NoUninit, Pod};
use half::{bf16, f16};

/// The type of a tensor's elements.
///
/// ```
/// # use oculograd::{DType, Element, Tensor, bf16};
/// let x = Tensor::from_slice(&[bf16::ONE], &[1])?;
/// assert_eq!((x.dtype(), bf16::DTYPE.size(), x.dtype().is_float()), (DType::BF16, 2, true));
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DType {
    /// Computed by the plain reference kernels: for checking, not for speed.
    F64,
    /// The type that the fast kernels compute in.
    #[default]
    F32,
    /// Stored in 16 bits with the range of `f32`; computed in `f32`.
    BF16,
    /// IEEE half precision; computed in `f32`.
    F16,
    /// Signed integers. Arithmetic wraps.
    I64,
    /// Bytes. Arithmetic wraps.
    U8,
    /// One byte each, 0 or 1.
    Bool,
}

impl DType {
    /// The bytes that one element takes.
    pub fn size(self) -> usize {
        with_number_type!(self, T => size_of::<T>())
    }

    /// Whether this is a floating-point type, the only kind that has gradients.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::BF16 | Self::F16)
    }

    /// Whether `value` is in this type's range, so that converting it at most rounds it.
    pub(crate) fn holds(self, value: f64) -> bool {
        match self {
            Self::I64 => (i64::MIN as f64..-(i64::MIN as f64)).contains(&value),
            Self::U8 => (0.0..256.0).contains(&value),
            Self::Bool => !value.is_nan(),
            _ => {
                !value.is_finite()
                    || with_number_type!(self, T => Number::to_f64(<T as Number>::from_f64(value)).is_finite())
            }
        }
    }

    /// The accumulation type, for sums and statistics over elements of this type.
    pub(crate) fn widened(self) -> Self {
        match self {
            Self::F64 => Self::F64,
            Self::F32 | Self::BF16 | Self::F16 => Self::F32,
            Self::I64 | Self::U8 | Self::Bool => Self::I64,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A Rust type that a tensor can hold: one for each [`DType`].
pub trait Element: NoUninit + CheckedBitPattern + Send + Sync + sealed::Sealed {
    /// The matching dtype.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),+) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )+};
}
elements!(f64 => F64, f32 => F32, bf16 => BF16, f16 => F16, i64 => I64, u8 => U8, bool => Bool);

/// The type that stores an element in memory, with conversions. A `bool` is stored as a `u8`.
pub(crate) trait Number: Element + Pod {
    fn to_f64(self) -> f64;
    fn from_f64(value: f64) -> Self;
    fn from_i64(value: i64) -> Self;
    fn cast<T: Number>(self) -> T;
}

macro_rules! numbers {
    ($($type:ty: $value:ident => $to_f64:expr, $from_f64:expr, $from_i64:expr, $cast:expr;)+) => {$(
        impl Number for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                let $value = self;
                $to_f64
            }
            #[inline(always)]
            fn from_f64($value: f64) -> Self {
                $from_f64
            }
            #[inline(always)]
            fn from_i64($value: i64) -> Self {
                $from_i64
            }
            #[inline(always)]
            fn cast<T: Number>(self) -> T {
                let $value = self;
                $cast
            }
        }
    )+};
}
numbers! {
    f64: v => v, v, v as f64, T::from_f64(v);
    f32: v => v.into(), v as f32, v as f32, T::from_f64(v.into());
    bf16: v => v.to_f32().into(), bf16::from_f32(v as f32), bf16::from_f32(v as f32), v.to_f32().cast();
    f16: v => v.to_f32().into(), f16::from_f32(v as f32), f16::from_f32(v as f32), v.to_f32().cast();
    i64: v => v as f64, v as i64, v, T::from_i64(v);
    u8: v => v.into(), v as i64 as u8, v as u8, T::from_i64(v.into());
}

/// Evaluates `$body` with `$T` naming the [`Number`] that stores `$dtype`.
macro_rules! with_number_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_number_type!(@arms $dtype, $T, $body,
            F64 f64, F32 f32, BF16 half::bf16, F16 half::f16, I64 i64, U8 u8, Bool u8)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($name:ident $type:ty),+) => {
        match $dtype {
            $($crate::device::DType::$name => {
                type $T = $type;
                $body
            })+
        }
    };
}
pub(crate) use with_number_type;
