//! The floating-point formats and rounding modes. Every format's values fit in an `f64`.

use crate::ptx::{Kind, Line, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    pub fn of(line: &Line) -> Self {
        let parse = |modifier: &&str| match modifier.trim_end_matches('i') {
            "rna" => Some(Self::NearestAway),
            "rz" => Some(Self::TowardZero),
            "rm" => Some(Self::Down),
            "rp" => Some(Self::Up),
            _ => None,
        };
        line.modifiers.iter().find_map(parse).unwrap_or(Self::NearestEven)
    }

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::TowardZero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Whether the mode takes `value` to a larger number (1), to a smaller one (-1), or to the nearest (0).
    fn direction(self, value: f64) -> f64 {
        match self {
            Self::NearestEven | Self::NearestAway => 0.0,
            Self::TowardZero => -value.signum(),
            Self::Down => -1.0,
            Self::Up => 1.0,
        }
    }
}

/// A result as the nearest `f64`, and what the exact result has beyond it. Only the sign of that matters.
#[derive(Clone, Copy)]
pub struct Exact(pub f64, pub f64);

impl Exact {
    pub fn sum(a: f64, b: f64) -> Self {
        let sum = a + b;
        let b_rounded = sum - a;
        Self(sum, (a - (sum - b_rounded)) + (b - b_rounded))
    }

    fn step(self) -> f64 {
        if self.1 > 0.0 { self.0.next_up() } else { self.0.next_down() }
    }

    /// Rounds to odd, after which rounding to a narrower format is as good as rounding once.
    fn sticky(self) -> f64 {
        if self.1.abs() > 0.0 && self.0.to_bits() & 1 == 0 { self.step() } else { self.0 }
    }
}

/// How an instruction reads and writes values of one type.
#[derive(Clone, Copy)]
pub struct Format {
    of: Type,
    rounding: Rounding,
    flushes: bool,
    saturates: bool,
    rectifies: bool,
}

impl Format {
    pub fn new(of: Type, line: &Line) -> Self {
        let flushes = line.has("ftz") && (of == Type::F32 || line.name != "cvt");
        Self {
            of,
            rounding: Rounding::of(line),
            flushes,
            saturates: line.has("sat"),
            rectifies: line.has("relu"),
        }
    }

    /// Whether Rust's own arithmetic gives the same results.
    pub fn is_plain(self) -> bool {
        self.rounding == Rounding::NearestEven && !(self.flushes || self.saturates || self.rectifies)
    }

    #[inline]
    pub fn read(self, bits: u64) -> f64 {
        self.flush(match (self.of.kind, self.of.bits) {
            (_, 64) => f64::from_bits(bits),
            (_, 32) => f32::from_bits(bits as u32).into(),
            (Kind::BrainFloat, _) => widen_bf16(bits as u16).into(),
            _ => widen_f16(bits as u16).into(),
        })
    }

    pub fn write(self, exact: Exact) -> u64 {
        let mut value = match self.of {
            Type::F64 if exact.1 * self.rounding.direction(exact.0) > 0.0 => exact.step(),
            Type::F64 => exact.0,
            _ => exact.sticky(),
        };
        if self.saturates {
            value = if value > 0.0 { value.min(1.0) } else { 0.0 };
        } else if self.rectifies && value < 0.0 {
            value = 0.0;
        }
        value = self.flush(value);
        match (self.of.kind, self.of.bits) {
            (_, 64) => value.to_bits(),
            (Kind::Float, 32) => self.to_f32(value).to_bits().into(),
            (Kind::TensorFloat, _) => self.narrow(value, 8, 10) << 13,
            (Kind::BrainFloat, _) => self.narrow(value, 8, 7),
            _ => self.narrow(value, 5, 10),
        }
    }

    #[inline]
    fn flush(self, value: f64) -> f64 {
        let smallest = match (self.of.kind, self.of.bits) {
            _ if !self.flushes => return value,
            (_, 64) => f64::MIN_POSITIVE,
            (Kind::Float, 16) => power_of_two(-14),
            _ => f32::MIN_POSITIVE.into(),
        };
        if value.abs() < smallest { 0f64.copysign(value) } else { value }
    }

    fn to_f32(self, value: f64) -> f32 {
        let (nearest, direction) = (value as f32, self.rounding.direction(value));
        match (value - f64::from(nearest)) * direction > 0.0 {
            true if direction > 0.0 => nearest.next_up(),
            true => nearest.next_down(),
            false => nearest,
        }
    }

    fn narrow(self, value: f64, exponent_bits: u32, mantissa_bits: u32) -> u64 {
        let sign_bit = 1 << (exponent_bits + mantissa_bits);
        let infinity = sign_bit - (1 << mantissa_bits);
        let sign = if value.is_sign_negative() { sign_bit } else { 0 };
        if !value.is_finite() {
            return if value.is_nan() { sign_bit - 1 } else { sign | infinity };
        }
        let lowest = 2 - (1 << (exponent_bits - 1));
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(lowest, 256);
        let steps = self.rounding.to_integer(value * power_of_two(mantissa_bits as i32 - exponent)).abs();
        // The leading one of `steps`, and any carry, add to the exponent field.
        let magnitude = (((exponent - lowest) as u64) << mantissa_bits).saturating_add(steps as u64);
        let stays_finite = self.rounding.direction(value) * value < 0.0;
        sign | magnitude.min(infinity - u64::from(stays_finite))
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline]
pub fn widen_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

#[inline]
pub fn widen_f16(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff) << 13);
    // Scaling moves the exponent to its new bias, and normalises subnormals.
    let finite = f32::from_bits(magnitude) * power_of_two(112) as f32;
    f32::from_bits(sign | if bits & 0x7c00 == 0x7c00 { magnitude | 0x7f80_0000 } else { finite.to_bits() })
}
