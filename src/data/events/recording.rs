//! Events, recordings, and their validation.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::{Error, Result};

/// A change of brightness at one pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// Microseconds on the recording's clock.
    pub t: i64,
    /// The column, from the left.
    pub x: u16,
    /// The row, from the top.
    pub y: u16,
    /// `true` if the pixel became brighter.
    pub polarity: bool,
}

/// The size of a camera's sensor, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sensor {
    /// The number of columns.
    pub width: u16,
    /// The number of rows.
    pub height: u16,
}

impl Sensor {
    /// The sensor of the 3ET+ data set, whose files do not state one.
    pub const THREE_ET: Self = Self { width: 640, height: 480 };

    /// A sensor of these sides, if both are from 1 to 65,535.
    pub(super) fn from_sides(width: &str, height: &str) -> Option<Self> {
        let side = |text: &str| text.trim().parse().ok().filter(|&pixels| pixels > 0);
        Some(Self { width: side(width)?, height: side(height)? })
    }
}

impl FromStr for Sensor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let sides = text.split_once(['x', 'X', '×', ',']);
        sides.and_then(|(width, height)| Self::from_sides(width, height)).ok_or_else(|| {
            Error::invalid("sensor", format!("`{text}` is not WIDTHxHEIGHT in pixels, such as 640x480"))
        })
    }
}

impl fmt::Display for Sensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// At least one event, all on the sensor and in order of time. Clones share the events.
///
/// ```
/// # use oculograd::data::events::{ReadOptions, Recording};
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// std::fs::write(folder.join("eye.csv"), "t_us,x,y,p\n1000,12,30,1\n1250,13,30,0\n").unwrap();
/// let options = ReadOptions { sensor: Some("640x480".parse().unwrap()), ..Default::default() };
/// let recording = Recording::read(folder.join("eye.csv"), &options)?;
/// assert_eq!((recording.events().len(), recording.start_us()), (2, 1000));
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    name: String,
    sensor: Sensor,
    events: Arc<Vec<Event>>,
}

impl Recording {
    /// The most events that are read from a file. They take 1.6 GB.
    pub const MAX_EVENTS: u64 = 100_000_000;
    /// The longest time from the first event to the last: two hours.
    pub const MAX_DURATION_US: u64 = 2 * 3600 * 1_000_000;

    /// A recording of `events`. Fails if there are none, if one is off the sensor, if time runs backward, or if
    /// they span more than [`Self::MAX_DURATION_US`].
    pub fn new(name: impl Into<String>, sensor: Sensor, events: Vec<Event>) -> Result<Self> {
        let mut validator = EventValidator::new(sensor);
        events
            .iter()
            .try_for_each(|event| {
                validator.validate(event.t, event.x.into(), event.y.into(), event.polarity.into()).map(drop)
            })
            .and_then(|()| validator.finish())
            .and_then(|()| check_duration(&events))
            .map_err(|problem| Error::invalid("Recording::new", problem))?;
        Ok(Self::from_checked(name.into(), sensor, events))
    }

    /// A recording of events that have passed an [`EventValidator`] and [`check_duration`].
    pub(super) fn from_checked(name: String, sensor: Sensor, events: Vec<Event>) -> Self {
        Self { name, sensor, events: events.into() }
    }

    /// What the recording is called: the stem of its file, if it came from one.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The sensor that saw the events.
    pub fn sensor(&self) -> Sensor {
        self.sensor
    }

    /// The events, earliest first.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The time of the first event, from which steps and labels are counted.
    pub fn start_us(&self) -> i64 {
        self.events[0].t
    }

    /// The time from the first event to the last.
    pub fn duration_us(&self) -> u64 {
        self.events[self.events.len() - 1].t.abs_diff(self.start_us())
    }
}

pub(super) fn check_duration(events: &[Event]) -> Result<(), String> {
    let duration = events[events.len() - 1].t.abs_diff(events[0].t);
    if duration > Recording::MAX_DURATION_US {
        return Err(format!(
            "the events span {} s or more, and the limit is {} s; is the time unit right?",
            duration / 1_000_000,
            Recording::MAX_DURATION_US / 1_000_000,
        ));
    }
    Ok(())
}

/// Checks events one at a time, so that a reader stops at the first bad one.
pub(super) struct EventValidator {
    sensor: Sensor,
    count: u64,
    latest_us: i64,
    /// Whether this stream writes an OFF event as 0 or as -1. The first one decides.
    off_polarity: Option<i64>,
}

impl EventValidator {
    pub(super) fn new(sensor: Sensor) -> Self {
        Self { sensor, count: 0, latest_us: i64::MIN, off_polarity: None }
    }

    /// The number of the event that comes next, counted from 1.
    pub(super) fn next_number(&self) -> u64 {
        self.count + 1
    }

    /// The event with these values, or what is wrong with it.
    pub(super) fn validate(&mut self, t: i64, x: i64, y: i64, polarity: i64) -> Result<Event, String> {
        let number = self.next_number();
        let sensor = self.sensor;
        if !(0..sensor.width.into()).contains(&x) || !(0..sensor.height.into()).contains(&y) {
            return Err(format!("event {number} is at ({x}, {y}), outside the {sensor} sensor"));
        }
        let is_valid_polarity = match polarity {
            1 => true,
            0 | -1 => *self.off_polarity.get_or_insert(polarity) == polarity,
            _ => false,
        };
        if !is_valid_polarity {
            return Err(format!(
                "event {number} has polarity {polarity}; expected only 0 and 1, or only -1 and 1"
            ));
        }
        if t < self.latest_us {
            return Err(format!("time runs backward at event {number}, from {} to {t}", self.latest_us));
        }
        self.count = number;
        self.latest_us = t;
        Ok(Event { t, x: x as u16, y: y as u16, polarity: polarity == 1 })
    }

    /// Fails if the stream had no events.
    pub(super) fn finish(&self) -> Result<(), String> {
        if self.count == 0 { Err("there are no events".into()) } else { Ok(()) }
    }
}
