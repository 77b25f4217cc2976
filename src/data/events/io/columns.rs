//! Which column of a table holds t, x, y and p, and the names that people give them.

use std::fmt;
use std::str::FromStr;

use super::TimeUnit;
use crate::data::events::Sensor;
use crate::data::text::words;
use crate::{Error, Result};

/// The names of t, x, y and p, the usual one first.
const NAMES: [&[&str]; 4] = [
    &["t", "ts", "time", "times", "timestamp", "timestamps"],
    &["x", "xs"],
    &["y", "ys"],
    &["p", "ps", "pol", "polarity", "polarities", "on"],
];

/// The order of a table's columns. It parses from `x,y,p,t` or `xypt`; `_` is a column to skip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnOrder {
    /// The indices of the columns t, x, y and p.
    pub(super) indices: [usize; 4],
    pub(super) count: usize,
}

impl ColumnOrder {
    /// The order of columns with these names, if each of the four is there once.
    pub(super) fn named(names: &[impl AsRef<str>]) -> Option<Self> {
        let index = |role: usize| {
            let mut indices = (0..names.len()).filter(|&index| role_of(names[index].as_ref()) == Some(role));
            indices.next().filter(|_| indices.next().is_none())
        };
        Some(Self { indices: [index(0)?, index(1)?, index(2)?, index(3)?], count: names.len() })
    }

    /// The unit in the name of the time's column, as in `t_us` or `Time (s)`.
    pub(super) fn time_unit_in(self, names: &[impl AsRef<str>]) -> Option<TimeUnit> {
        words(names.get(self.indices[0])?.as_ref()).last()?.parse().ok()
    }

    /// The sensor in the names `x@640` and `y@480`.
    pub(super) fn sensor_in(self, names: &[impl AsRef<str>]) -> Option<Sensor> {
        let side = |role: usize| Some(names.get(self.indices[role])?.as_ref().split_once('@')?.1);
        Sensor::from_sides(side(1)?, side(2)?)
    }
}

/// Whether this is a name for a column of times.
pub(super) fn is_time(name: &str) -> bool {
    role_of(name) == Some(0) || name.parse::<TimeUnit>().is_ok()
}

/// The index in [`NAMES`] of what a name stands for. A unit or the sensor's side may follow it.
fn role_of(name: &str) -> Option<usize> {
    let name = name.split('@').next()?.to_lowercase();
    let mut words = words(&name);
    let first = words.next()?;
    let role = NAMES.iter().position(|names| names.contains(&first))?;
    let is_unit = |word: &str| match role {
        0 => word == "stamp" || word.parse::<TimeUnit>().is_ok(),
        _ => ["px", "pixel", "pixels"].contains(&word),
    };
    words.all(is_unit).then_some(role)
}

impl FromStr for ColumnOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names: Vec<&str> = match text.trim() {
            text if text.contains(',') => text.split(',').map(str::trim).collect(),
            text if text.contains(' ') => text.split_whitespace().collect(),
            letters => letters.split_inclusive(|_| true).collect(),
        };
        let all_known = names.iter().all(|&name| name == "_" || role_of(name).is_some());
        Self::named(&names).filter(|_| all_known).ok_or_else(|| {
            let problem =
                format!("`{text}` must have t, x, y and p once each, and _ for any other: such as _,x,y,p,t");
            Error::invalid("columns", problem)
        })
    }
}

impl fmt::Display for ColumnOrder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = vec!["_"; self.count];
        for (index, aliases) in self.indices.into_iter().zip(NAMES) {
            names[index] = aliases[0];
        }
        formatter.write_str(&names.join(","))
    }
}
