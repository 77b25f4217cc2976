//! The settings of an op, in a form that code outside the crate can read.

use std::fmt;

use crate::device::{DType, Device};

/// The value of one setting of an op, such as an axis or a stride. See [`OpCall`](crate::OpCall).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// A flag.
    Bool(bool),
    /// An axis, a length or a count.
    Int(i64),
    /// A shape, or a number for each axis.
    Ints(Vec<i64>),
    /// Any other number.
    Float(f64),
    /// A dtype, a device, or a choice such as `Reflect`.
    Text(String),
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Ints(values) => write!(f, "{values:?}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// A type that a field of an op can have.
pub(crate) trait ToAttribute {
    /// `None` for a setting that was left out.
    fn to_attribute(&self) -> Option<Attribute>;
}

/// Those of the named `fields` that are set.
pub(crate) fn attributes(fields: &[(&'static str, &dyn ToAttribute)]) -> Vec<(&'static str, Attribute)> {
    fields.iter().filter_map(|(name, value)| Some((*name, value.to_attribute()?))).collect()
}

macro_rules! convertible {
    ($($type:ty => |$value:ident| $attribute:expr;)+) => {$(
        impl ToAttribute for $type {
            fn to_attribute(&self) -> Option<Attribute> {
                let $value = self;
                Some($attribute)
            }
        }
    )+};
}

convertible! {
    bool => |flag| Attribute::Bool(*flag);
    i64 => |number| Attribute::Int(*number);
    isize => |axis| Attribute::Int(*axis as i64);
    usize => |length| Attribute::Int(*length as i64);
    f64 => |number| Attribute::Float(*number);
    &[isize] => |axes| Attribute::Ints(axes.iter().map(|&axis| axis as i64).collect());
    &[usize] => |lengths| Attribute::Ints(lengths.iter().map(|&length| length as i64).collect());
    &str => |text| Attribute::Text(text.to_string());
    String => |text| Attribute::Text(text.clone());
    DType => |dtype| Attribute::Text(dtype.to_string());
    Device => |device| Attribute::Text(device.to_string());
}

impl<const N: usize> ToAttribute for [usize; N] {
    fn to_attribute(&self) -> Option<Attribute> {
        self.as_slice().to_attribute()
    }
}

impl<T: ToAttribute> ToAttribute for Option<T> {
    fn to_attribute(&self) -> Option<Attribute> {
        self.as_ref()?.to_attribute()
    }
}
