//! The rules that every stream of events keeps.

use super::{Event, Sensor};

/// Checks events one at a time, so that a reader stops at the first bad one.
pub(super) struct EventCheck {
    sensor: Sensor,
    admitted: u64,
    latest: i64,
    /// How this stream writes "darker", once it has.
    darker: Option<i64>,
}

impl EventCheck {
    pub(super) fn new(sensor: Sensor) -> Self {
        Self { sensor, admitted: 0, latest: i64::MIN, darker: None }
    }

    /// The number of the event that comes next, counted from 1.
    pub(super) fn next_number(&self) -> u64 {
        self.admitted + 1
    }

    /// The event with these values, or what is wrong with it.
    pub(super) fn admit(&mut self, t: i64, x: i64, y: i64, polarity: i64) -> Result<Event, String> {
        let (number, sensor) = (self.next_number(), self.sensor);
        if !(0..sensor.width.into()).contains(&x) || !(0..sensor.height.into()).contains(&y) {
            return Err(format!("event {number} is at ({x}, {y}), outside the {sensor} sensor"));
        }
        if !(-1..=1).contains(&polarity) || polarity < 1 && *self.darker.get_or_insert(polarity) != polarity {
            return Err(format!(
                "event {number} has polarity {polarity}; expected only 0 and 1, or only -1 and 1"
            ));
        }
        if t < self.latest {
            return Err(format!("time runs backward at event {number}, from {} to {t}", self.latest));
        }
        (self.admitted, self.latest) = (number, t);
        Ok(Event { t, x: x as u16, y: y as u16, polarity: polarity == 1 })
    }

    /// Whether the stream may end here.
    pub(super) fn finish(&self) -> Result<(), String> {
        if self.admitted == 0 { Err("there are no events".into()) } else { Ok(()) }
    }
}
