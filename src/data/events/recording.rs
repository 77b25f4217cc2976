//! Events, recordings, and their validation.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::EventFaults;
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

    #[inline]
    pub(super) fn contains(self, x: i64, y: i64) -> bool {
        (0..self.width.into()).contains(&x) && (0..self.height.into()).contains(&y)
    }

    /// What is wrong with the event that has this number, counted from 1.
    pub(super) fn describe_outsider(self, number: u64, x: i64, y: i64) -> String {
        format!("event {number} is at ({x}, {y}), outside the {self} sensor")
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
#[derive(Clone, Debug, Eq)]
pub struct Recording {
    name: String,
    sensor: Sensor,
    events: Arc<Vec<Event>>,
    faults: EventFaults,
}

/// The same events are the same recording, whatever their file needed mending.
impl PartialEq for Recording {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.sensor, &self.events) == (&other.name, other.sensor, &other.events)
    }
}

impl Recording {
    /// The most events that are read from a file. They take 1.6 GB.
    pub const MAX_EVENTS: u64 = 100_000_000;
    /// The longest time from the first event to the last: two hours.
    pub const MAX_DURATION_US: u64 = 2 * 3600 * 1_000_000;

    /// A recording of `events`. Fails if there are none, if one is off the sensor, if time runs backward, or if
    /// they span more than [`Self::MAX_DURATION_US`].
    pub fn new(name: impl Into<String>, sensor: Sensor, events: Vec<Event>) -> Result<Self> {
        check_events(sensor, &events).map_err(|problem| Error::invalid("Recording::new", problem))?;
        Ok(Self::from_checked(name.into(), sensor, events, EventFaults::default()))
    }

    /// A recording of events that [`new`](Self::new) would accept.
    pub(super) fn from_checked(
        name: String,
        sensor: Sensor,
        events: Vec<Event>,
        faults: EventFaults,
    ) -> Self {
        Self { name, sensor, events: events.into(), faults }
    }

    /// What was mended or left out when it was read.
    pub fn faults(&self) -> &EventFaults {
        &self.faults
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

fn check_events(sensor: Sensor, events: &[Event]) -> Result<(), String> {
    let mut latest_us = events.first().ok_or("there are no events")?.t;
    for (number, &Event { t, x, y, .. }) in (1..).zip(events) {
        if !sensor.contains(x.into(), y.into()) {
            return Err(sensor.describe_outsider(number, x.into(), y.into()));
        }
        if t < latest_us {
            return Err(format!("time runs backward at event {number}, from {latest_us} to {t}"));
        }
        latest_us = t;
    }
    check_duration(events)
}
