//! Options that supply what an event file does not state.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::formats::Number;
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
    /// The width of a counter that wraps, from 1 to 63, for timestamps in text, NPY, NPZ or HDF5: `--time-bits`.
    pub time_bits: Option<u32>,
    /// Which events of several: the number of an AEDAT4 stream, the path of an HDF5 group or dataset, or the name of
    /// an array in NPZ: `--stream`.
    pub stream: Option<String>,
}

/// What a file with a table of events says beside the names of its columns, and what is usual for such a file.
#[derive(Clone, Copy, Default)]
pub(super) struct Stated {
    pub sensor: Option<Sensor>,
    pub unit: Option<TimeUnit>,
    /// What is to be added to the times, in their unit.
    pub offset: Option<Number>,
    pub default_sensor: Option<Sensor>,
    pub default_unit: Option<TimeUnit>,
}

/// All that is needed to read a table of events.
pub(super) struct TableSettings {
    pub columns: ColumnOrder,
    pub sensor: Sensor,
    pub unit: TimeUnit,
}

impl ReadOptions {
    /// For a camera's own format, which counts microseconds: the sensor that the file states, else the one given,
    /// else the default for such a file.
    pub(super) fn resolve_camera(
        &self,
        stated: Option<Sensor>,
        default: Option<Sensor>,
    ) -> Result<Sensor, String> {
        reconcile("--time-unit", Some(TimeUnit::Microseconds), self.time_unit)?;
        Ok(reconcile("--sensor", stated, self.sensor)?.or(default).ok_or(NO_SENSOR)?)
    }

    /// The same for a table whose columns have these names. The error names every option that is missing.
    pub(super) fn resolve_table(
        &self,
        names: &[impl AsRef<str>],
        stated: Stated,
    ) -> Result<TableSettings, String> {
        let columns = reconcile("--columns", ColumnOrder::named(names), self.columns)?;
        let named_sensor = columns.and_then(|columns| columns.sensor_in(names));
        let sensor =
            reconcile("--sensor", named_sensor.or(stated.sensor), self.sensor)?.or(stated.default_sensor);
        let named_unit = columns.and_then(|columns| columns.time_unit_in(names));
        // It is faery that writes the sensor into the names, and its times are microseconds.
        let default_unit = stated.default_unit.or(named_sensor.map(|_| TimeUnit::Microseconds));
        let unit = reconcile("--time-unit", named_unit.or(stated.unit), self.time_unit)?.or(default_unit);
        if let (Some(columns), Some(sensor), Some(unit)) = (columns, sensor, unit) {
            return Ok(TableSettings { columns, sensor, unit });
        }
        let needs =
            [(columns.is_none(), NO_COLUMNS), (sensor.is_none(), NO_SENSOR), (unit.is_none(), NO_TIME_UNIT)];
        let missing =
            Vec::from_iter(needs.into_iter().filter_map(|(is_missing, need)| is_missing.then_some(need)));
        let names = Vec::from_iter(names.iter().map(AsRef::as_ref).filter(|name| !name.is_empty()));
        let found = if columns.is_none() && !names.is_empty() {
            format!("it has the fields {names:?}: ")
        } else {
            String::new()
        };
        Err(found + &missing.join(". Also, "))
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
    /// jAER's AEDAT 2.0.
    Aedat2,
    /// The files of Angelopoulos et al.'s eye data.
    Aerdat,
    /// Prophesee's EVT 2.0.
    Evt2,
    /// Prophesee's EVT 2.1.
    Evt21,
    /// Prophesee's EVT 3.0.
    Evt3,
    /// Prophesee's DAT.
    Dat,
    /// NumPy's NPY: records or a table.
    Npy,
    /// NumPy's NPZ: one such array, or one for each of t, x, y and p.
    Npz,
    /// CSV or other text, one event a line.
    Text,
}

impl EventFormat {
    pub(super) const ALL: [Self; 11] = {
        use EventFormat::*;
        [Hdf5, Aedat4, Aedat2, Aerdat, Evt2, Evt21, Evt3, Dat, Npy, Npz, Text]
    };

    pub(super) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Hdf5 => &["h5", "hdf5"],
            Self::Aedat4 => &["aedat4"],
            Self::Aedat2 => &["aedat"],
            Self::Aerdat => &["aerdat"],
            Self::Evt2 | Self::Evt21 | Self::Evt3 => &["raw"],
            Self::Dat => &["dat"],
            Self::Npy => &["npy"],
            Self::Npz => &["npz"],
            Self::Text => &["csv", "tsv", "txt"],
        }
    }
}

impl FromStr for EventFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = match text.trim().to_lowercase().as_str() {
            "h5" => "hdf5".into(),
            "evt21" => "evt2.1".into(),
            "csv" | "tsv" | "txt" => "text".into(),
            name => name.to_string(),
        };
        Self::ALL.into_iter().find(|format| format.to_string() == name).ok_or_else(|| {
            let names = Self::ALL.map(|format| format.to_string());
            Error::invalid("format", format!("`{text}` is not one of {}", names.join(", ")))
        })
    }
}

impl Display for EventFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase().replace("21", "2.1"))
    }
}
