//! Events, and the rules that a recording of them keeps.

use std::fmt;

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
}

impl fmt::Display for Sensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// At least one event, all on the sensor and in order of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    name: String,
    sensor: Sensor,
    events: Vec<Event>,
}

impl Recording {
    /// The most events that are read from a file. They take 1.6 GB.
    pub const MAX_EVENTS: u64 = 100_000_000;
    /// The longest time from the first event to the last: two hours.
    pub const MAX_DURATION_US: u64 = 2 * 3600 * 1_000_000;

    /// A recording of `events`. Fails if there are none, if one is off the sensor, if time runs backward, or if
    /// they span more than [`Self::MAX_DURATION_US`].
    pub fn new(name: impl Into<String>, sensor: Sensor, events: Vec<Event>) -> Result<Self> {
        let mut builder = RecordingBuilder::new(sensor);
        events
            .iter()
            .try_for_each(|event| {
                builder.push(event.t, event.x.into(), event.y.into(), event.polarity.into())
            })
            .and_then(|()| builder.finish(name.into()))
            .map_err(|problem| Error::invalid("Recording::new", problem))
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

/// Checks events one at a time, so that a reader stops at the first bad one.
pub(super) struct RecordingBuilder {
    sensor: Sensor,
    events: Vec<Event>,
}

impl RecordingBuilder {
    pub(super) fn new(sensor: Sensor) -> Self {
        Self { sensor, events: Vec::new() }
    }

    /// Adds an event as a file holds it, or says what is wrong with it.
    pub(super) fn push(&mut self, t: i64, x: i64, y: i64, polarity: i64) -> Result<(), String> {
        let (number, sensor) = (self.events.len() + 1, self.sensor);
        if !(0..sensor.width.into()).contains(&x) || !(0..sensor.height.into()).contains(&y) {
            return Err(format!("event {number} is at ({x}, {y}), outside the {sensor} sensor"));
        }
        if !(-1..=1).contains(&polarity) {
            return Err(format!("event {number} has polarity {polarity}; expected 0 and 1, or -1 and 1"));
        }
        if let (Some(first), Some(last)) = (self.events.first(), self.events.last()) {
            if t < last.t {
                return Err(format!("time runs backward at event {number}, from {} to {t}", last.t));
            }
            if t.abs_diff(first.t) > Recording::MAX_DURATION_US {
                return Err(format!(
                    "event {number} comes {} s after the first, and the limit is {} s; \
                     timestamps must be in microseconds",
                    t.abs_diff(first.t) / 1_000_000,
                    Recording::MAX_DURATION_US / 1_000_000,
                ));
            }
        }
        self.events.try_reserve(1).map_err(|_| format!("out of memory at event {number}"))?;
        self.events.push(Event { t, x: x as u16, y: y as u16, polarity: polarity == 1 });
        Ok(())
    }

    pub(super) fn finish(mut self, name: String) -> Result<Recording, String> {
        if self.events.is_empty() {
            return Err("there are no events".into());
        }
        self.events.shrink_to_fit();
        Ok(Recording { name, sensor: self.sensor, events: self.events })
    }
}
