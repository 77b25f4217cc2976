//! A recording with labels of the pupil's position.

use super::{Event, Recording, Sensor};
use crate::error::ensure;
use crate::{Error, Result};

const OP: &str = "LabelledRecording";
/// How far the number of labels may differ from what the duration implies. 3ET+ has up to 2 fewer.
const COUNT_TOLERANCE: usize = 3;

/// The pupil at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    /// The centre, in sensor pixels from the left.
    pub x: f32,
    /// The centre, in sensor pixels from the top.
    pub y: f32,
    /// Whether the eye is closed. It has a position even so.
    pub closed: bool,
}

impl Label {
    /// The time between labels that have no times of their own. Label `i` is `10 * i` ms after the recording's first event.
    pub const PERIOD_MS: u32 = 10;
}

/// A recording with labels: at 100 Hz for its whole duration, or at times of their own.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelledRecording {
    recording: Recording,
    labels: Vec<Label>,
    times_us: Option<Vec<i64>>,
}

impl LabelledRecording {
    /// Joins a recording and its labels. Fails if their number does not fit its duration.
    pub fn new(recording: Recording, labels: Vec<Label>) -> Result<Self> {
        check_label_count(&recording, labels.len(), recording.name())
            .map_err(|problem| Error::invalid(OP, problem))?;
        Self::checked(recording, labels, None)
    }

    /// Joins a recording and labels at any instants, which are microseconds on its clock and never decrease.
    pub fn with_times(recording: Recording, labels: Vec<Label>, times_us: Vec<i64>) -> Result<Self> {
        let fits = !labels.is_empty() && labels.len() == times_us.len() && times_us.is_sorted();
        ensure!(fits, OP, "it needs labels, each with a time, in order");
        Self::checked(recording, labels, Some(times_us))
    }

    fn checked(recording: Recording, labels: Vec<Label>, times_us: Option<Vec<i64>>) -> Result<Self> {
        ensure!(
            labels.iter().all(|label| label.x.is_finite() && label.y.is_finite()),
            OP,
            "a label is not finite"
        );
        Ok(Self { recording, labels, times_us })
    }

    /// The events.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    pub(super) fn into_recording(self) -> Recording {
        self.recording
    }

    /// The time of each label, if they have their own.
    pub fn times_us(&self) -> Option<&[i64]> {
        self.times_us.as_deref()
    }

    /// One label for each of those times, or else for every [`Label::PERIOD_MS`].
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    /// The same scene on a sensor of another size. Each event moves to the pixel under its old pixel's centre.
    pub(super) fn scaled_to(&self, sensor: Sensor) -> Result<Self> {
        let source = self.recording.sensor();
        let x_scale = f32::from(sensor.width) / f32::from(source.width);
        let y_scale = f32::from(sensor.height) / f32::from(source.height);
        let pixel = |index: u16, scale: f32| ((f32::from(index) + 0.5) * scale) as u16;
        let event =
            |event: &Event| Event { x: pixel(event.x, x_scale), y: pixel(event.y, y_scale), ..*event };
        let label = |label: &Label| Label { x: label.x * x_scale, y: label.y * y_scale, ..*label };

        let events = self.recording.events().iter().map(event).collect();
        let recording = Recording::new(self.recording.name(), sensor, events)?;
        Ok(Self {
            recording,
            labels: self.labels.iter().map(label).collect(),
            times_us: self.times_us.clone(),
        })
    }
}

pub(super) fn check_label_count(
    recording: &Recording,
    count: usize,
    recording_name: &str,
) -> Result<(), String> {
    let expected = (recording.duration_us() / u64::from(Label::PERIOD_MS * 1000)) as usize + 1;
    if count == 0 || count.abs_diff(expected) > COUNT_TOLERANCE {
        let seconds = recording.duration_us() as f64 / 1e6;
        return Err(format!(
            "{count} labels do not fit {recording_name}, which lasts {seconds:.2} s and needs {expected} at 100 Hz; \
             labels at other times need a column such as t_us"
        ));
    }
    Ok(())
}
