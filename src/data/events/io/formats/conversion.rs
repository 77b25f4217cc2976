//! From the numbers in a row of text, NPY or HDF5 to an event: units, wraps and whole pixels.

use std::fmt;

use super::Packet;
use crate::data::events::TimeUnit;

/// A value as a file holds it. Integers stay exact: nanoseconds since 1970 do not fit a float.
#[derive(Clone, Copy)]
pub(in crate::data) enum Number {
    Integer(i64),
    Float(f64),
}

impl Number {
    #[inline(always)]
    fn to_integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(value),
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
    /// The offset that the file states, and the period for each wrap so far.
    offset: i128,
    /// The previous timestamp, without the offset.
    previous: i128,
    wraps: u64,
}

impl Conversion {
    pub(super) fn new(
        unit: TimeUnit,
        time_bits: Option<u32>,
        offset: Option<Number>,
    ) -> Result<Self, String> {
        if let Some(bits @ (0 | 64..)) = time_bits {
            return Err(format!("the option --time-bits is {bits}; expected 1 to 63"));
        }
        let period = time_bits.map(|bits| i128::from(unit.nanoseconds()) << bits);
        let offset = offset.map_or(Some(0), |offset| nanoseconds(offset, unit));
        Ok(Self {
            unit,
            period,
            offset: offset.ok_or("its t_offset is too large or not a number")?,
            previous: 0,
            wraps: 0,
        })
    }

    #[inline(always)]
    pub(super) fn push(&mut self, [t, x, y, p]: [Number; 4], packet: &mut Packet) -> Result<(), String> {
        match (self.microseconds(t), x.to_integer(), y.to_integer(), p.to_integer()) {
            (Some(t), Some(x), Some(y), Some(p)) => packet.push_numbers(t, x, y, p),
            _ => Err(self.describe([t, x, y, p], packet.next_number())),
        }
    }

    #[cold]
    fn describe(&self, [t, others @ ..]: [Number; 4], number: u64) -> String {
        match ["x", "y", "p"].into_iter().zip(others).find(|(_, value)| value.to_integer().is_none()) {
            Some((name, value)) => {
                format!("event {number} has {name} = {value}; expected a small whole number")
            }
            None => format!("event {number} has t = {t} {}, which is too large or not a number", self.unit),
        }
    }

    #[inline(always)]
    fn microseconds(&mut self, t: Number) -> Option<i64> {
        let time = nanoseconds(t, self.unit)?;
        let previous = std::mem::replace(&mut self.previous, time);
        if let Some(period) = self.period.filter(|&period| previous.max(time) < period) {
            // A wrap is a step back by more than half of the period. An event that is a little late may undo one.
            if (period / 2..period).contains(&(previous - time - 1)) {
                self.offset += period;
                self.wraps += 1;
            } else if self.wraps > 0 && time - previous >= period - period / 256 {
                self.offset -= period;
                self.wraps -= 1;
            }
        }
        let rounded = time + self.offset + 500;
        match i64::try_from(rounded) {
            // This division is many times quicker than the other.
            Ok(rounded) => Some(rounded.div_euclid(1000)),
            Err(_) => rounded.div_euclid(1000).try_into().ok(),
        }
    }
}

#[inline(always)]
fn nanoseconds(count: Number, unit: TimeUnit) -> Option<i128> {
    match count {
        Number::Integer(count) => Some(i128::from(count) * i128::from(unit.nanoseconds())),
        Number::Float(count) => {
            (count.abs() < 1e20).then(|| (count * unit.nanoseconds() as f64).round() as i128)
        }
    }
}
