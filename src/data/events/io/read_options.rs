//! Options that supply what an event file does not state.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::{ColumnOrder, TimeUnit};
use crate::data::events::Sensor;
use crate::{Error, Result};

const NO_SENSOR: &str =
    "the size of the sensor is not stated; give it with the option --sensor, such as 640x480";
const NO_TIME_UNIT: &str =
    "the unit of time is not stated; give it with the option --time-unit: s, ms, us or ns";
const NO_COLUMNS: &str =
    "the columns are not named t, x, y and p; give their order with the option --columns, such as t,x,y,p";

/// What an event file does not state. Nothing is guessed: an option that is needed and missing is an error, and so
/// is one that the file contradicts. Errors name an option by its flag in the programs.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The size of the sensor: `--sensor`.
    pub sensor: Option<Sensor>,
    /// What timestamps count: `--time-unit`.
    pub time_unit: Option<TimeUnit>,
    /// The order of columns that have no known names: `--columns`.
    pub columns: Option<ColumnOrder>,
    /// The format, if the first bytes do not tell: `--format`.
    pub format: Option<EventFormat>,
    /// The width of a counter that wraps, from 1 to 63, for timestamps in text, NPY or HDF5: `--time-bits`.
    pub time_bits: Option<u32>,
    /// Which events of several: the number of an AEDAT4 stream, or the path of an HDF5 group or dataset: `--stream`.
    pub stream: Option<String>,
}

impl ReadOptions {
    /// The sensor that the file states, else the one given, else the default for such a file.
    pub(super) fn resolve_sensor(
        &self,
        stated: Option<Sensor>,
        default: Option<Sensor>,
    ) -> Result<Sensor, String> {
        Ok(reconcile("--sensor", stated, self.sensor)?.or(default).ok_or(NO_SENSOR)?)
    }

    /// The same for the unit of time.
    pub(super) fn resolve_time_unit(
        &self,
        stated: Option<TimeUnit>,
        default: Option<TimeUnit>,
    ) -> Result<TimeUnit, String> {
        Ok(reconcile("--time-unit", stated, self.time_unit)?.or(default).ok_or(NO_TIME_UNIT)?)
    }

    /// The same for the order of the columns.
    pub(super) fn resolve_columns(&self, stated: Option<ColumnOrder>) -> Result<ColumnOrder, String> {
        Ok(reconcile("--columns", stated, self.columns)?.ok_or(NO_COLUMNS)?)
    }
}

/// The value that the file states or that the option `flag` gives. Fails if both have one and they differ.
pub(super) fn reconcile<T: Display + PartialEq>(
    flag: &str,
    stated: Option<T>,
    given: Option<T>,
) -> Result<Option<T>, String> {
    match (stated, given) {
        (Some(stated), Some(given)) if stated != given => {
            Err(format!("the option {flag} is {given}, but the file states {stated}"))
        }
        (stated, given) => Ok(stated.or(given)),
    }
}

/// How events are stored. It parses from its name, or from an extension that only it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventFormat {
    /// HDF5: records, a table, or one array for each of t, x, y and p.
    Hdf5,
    /// iniVation's AEDAT 4.0.
    Aedat4,
    /// Prophesee's EVT 2.0.
    Evt2,
    /// Prophesee's EVT 3.0.
    Evt3,
    /// NumPy's NPY: records or a table.
    Npy,
    /// CSV or other text, one event a line.
    Text,
}

impl EventFormat {
    pub(super) const ALL: [Self; 6] =
        [Self::Hdf5, Self::Aedat4, Self::Evt2, Self::Evt3, Self::Npy, Self::Text];

    pub(super) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Hdf5 => &["h5", "hdf5"],
            Self::Aedat4 => &["aedat4"],
            Self::Evt2 | Self::Evt3 => &["raw"],
            Self::Npy => &["npy"],
            Self::Text => &["csv", "tsv", "txt"],
        }
    }
}

impl FromStr for EventFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "hdf5" | "h5" => Ok(Self::Hdf5),
            "aedat4" => Ok(Self::Aedat4),
            "evt2" => Ok(Self::Evt2),
            "evt3" => Ok(Self::Evt3),
            "npy" => Ok(Self::Npy),
            "text" | "csv" | "tsv" | "txt" => Ok(Self::Text),
            _ => Err(Error::invalid(
                "format",
                format!("`{text}` is not hdf5, aedat4, evt2, evt3, npy or text"),
            )),
        }
    }
}

impl Display for EventFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
