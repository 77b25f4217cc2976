//! The unit of the timestamps in a file.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::{Error, Result};

/// What a timestamp counts. It parses from `s`, `ms`, `us` and `ns`, or from the whole word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// `s`
    Seconds,
    /// `ms`
    Milliseconds,
    /// `us`
    Microseconds,
    /// `ns`
    Nanoseconds,
}

impl TimeUnit {
    pub(in crate::data) fn nanoseconds(self) -> i64 {
        match self {
            Self::Seconds => 1_000_000_000,
            Self::Milliseconds => 1_000_000,
            Self::Microseconds => 1_000,
            Self::Nanoseconds => 1,
        }
    }
}

impl FromStr for TimeUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "s" | "sec" | "seconds" => Ok(Self::Seconds),
            "ms" | "msec" | "milliseconds" => Ok(Self::Milliseconds),
            "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "microseconds" => Ok(Self::Microseconds),
            "ns" | "nsec" | "nanoseconds" => Ok(Self::Nanoseconds),
            _ => Err(Error::invalid("time unit", format!("`{text}` is not s, ms, us or ns"))),
        }
    }
}

impl Display for TimeUnit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Seconds => "s",
            Self::Milliseconds => "ms",
            Self::Microseconds => "us",
            Self::Nanoseconds => "ns",
        })
    }
}
