//! From the numbers in a row of text, NPY or HDF5 to an event: units, wraps and whole pixels.

use std::fmt;

use super::Packet;
use crate::data::events::TimeUnit;

/// A value as a file holds it. Integers stay exact: nanoseconds since 1970 do not fit a float.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    fn to_integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => value.try_into().ok(),
            Self::Float(value) => (value as i64 as f64 == value).then_some(value as i64),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(formatter, "{value}"),
            Self::Float(value) => write!(formatter, "{value:?}"),
        }
    }
}

/// Converts rows to events. It computes times in nanoseconds, so that unwrapping a counter is exact in every unit.
pub(super) struct Conversion {
    unit: TimeUnit,
    /// The period of the timestamp counter, if it wraps.
    period: Option<i128>,
    /// The period times the number of wraps so far.
    offset: i128,
    /// The previous timestamp, as the file holds it and in nanoseconds.
    previous: Option<(Number, i128)>,
}

impl Conversion {
    pub(super) fn new(unit: TimeUnit, time_bits: Option<u32>) -> Result<Self, String> {
        if let Some(bits @ (0 | 64..)) = time_bits {
            return Err(format!("the option --time-bits is {bits}; expected 1 to 63"));
        }
        let period = time_bits.map(|bits| i128::from(unit.nanoseconds()) << bits);
        Ok(Self { unit, period, offset: 0, previous: None })
    }

    pub(super) fn push(&mut self, [t, x, y, p]: [Number; 4], packet: &mut Packet) -> Result<(), String> {
        let number = packet.validator.next_number();
        let to_integer = |name: &str, value: Number| {
            value
                .to_integer()
                .ok_or_else(|| format!("event {number} has {name} = {value}; expected a small whole number"))
        };
        let x = to_integer("x", x)?;
        let y = to_integer("y", y)?;
        let p = to_integer("p", p)?;
        packet.push(self.microseconds(t, number)?, x, y, p)
    }

    fn microseconds(&mut self, t: Number, number: u64) -> Result<i64, String> {
        let unit = self.unit;
        let impossible = || format!("event {number} has t = {t} {unit}, which is too large or not a number");
        let time = match t {
            Number::Integer(count) => count * i128::from(unit.nanoseconds()),
            Number::Float(count) if count.abs() < 1e20 => (count * unit.nanoseconds() as f64).round() as i128,
            Number::Float(_) => return Err(impossible()),
        };
        if let Some((before, time_before)) = self.previous.replace((t, time))
            && time < time_before
        {
            // A wrap is a step back by more than half of the period.
            let is_wrap = |&period: &i128| {
                time_before < period && (period / 2..period).contains(&(time_before - time - 1))
            };
            self.offset += self.period.filter(is_wrap).ok_or_else(|| {
                format!(
                    "time runs backward at event {number}, from {before} to {t} {unit}; \
                     if a counter wraps there, give its width with the option --time-bits"
                )
            })?;
        }
        let rounded_us = (time + self.offset + 500).div_euclid(1000);
        rounded_us.try_into().map_err(|_| impossible())
    }
}
