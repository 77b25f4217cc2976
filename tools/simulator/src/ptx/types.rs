//! The types that instructions name.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Also the untyped `.b` types, and predicates, which are held as 0 or 1.
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    TensorFloat,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    /// The width of one value.
    pub bits: u32,
    /// Whether a register holds two values, as in `.f16x2`.
    pub paired: bool,
}

impl Type {
    pub const PREDICATE: Self = Self::new(Kind::Unsigned, 1);
    pub const U32: Self = Self::new(Kind::Unsigned, 32);
    pub const F16: Self = Self::new(Kind::Float, 16);
    pub const BF16: Self = Self::new(Kind::BrainFloat, 16);
    pub const TF32: Self = Self::new(Kind::TensorFloat, 32);
    pub const F32: Self = Self::new(Kind::Float, 32);
    pub const F64: Self = Self::new(Kind::Float, 64);

    const fn new(kind: Kind, bits: u32) -> Self {
        Self { kind, bits, paired: false }
    }

    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::PREDICATE,
            "f16" => Self::F16,
            "bf16" => Self::BF16,
            "f16x2" => Self { paired: true, ..Self::F16 },
            "bf16x2" => Self { paired: true, ..Self::BF16 },
            "tf32" => Self::TF32,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ => match name.split_at_checked(1)? {
                (letter @ ("b" | "u" | "s"), bits @ ("8" | "16" | "32" | "64")) => {
                    Self::new(if letter == "s" { Kind::Signed } else { Kind::Unsigned }, bits.parse().ok()?)
                }
                _ => return None,
            },
        })
    }

    pub fn bytes(self) -> usize {
        (self.bits as usize / 8) << usize::from(self.paired)
    }

    pub fn is_float(self) -> bool {
        !matches!(self.kind, Kind::Unsigned | Kind::Signed)
    }

    /// Fills the bits above the type's width with its sign, or with zeros.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - (self.bits << u32::from(self.paired));
        if self.kind == Kind::Signed {
            ((value << spare) as i64 >> spare) as u64
        } else {
            value << spare >> spare
        }
    }

    /// The integer that the low bits of `value` stand for.
    #[inline]
    pub fn integer(self, value: u64) -> i128 {
        if self.kind == Kind::Signed { (self.extend(value) as i64).into() } else { self.extend(value).into() }
    }

    /// The nearest integer that the type can hold.
    pub fn saturate(self, value: i128) -> u64 {
        let lowest = if self.kind == Kind::Signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(lowest, lowest + (1 << self.bits) - 1) as u64
    }
}
