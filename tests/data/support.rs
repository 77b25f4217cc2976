//! What several test files need.

use oculograd::Result;
use oculograd::data::events::{Event, Label, LabelledRecording, Recording, Sensor, Sequence, Window};
use oculograd::data::eyes::Size;

/// Asserts that `result` is an error whose message holds each of `parts`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("expected an error with {parts:?}") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

pub fn size(width: usize, height: usize) -> Size {
    Size { width, height }
}

/// A recording on the 640x480 sensor, from `(t, x, y, polarity)`.
pub fn recording(name: &str, events: &[(i64, u16, u16, bool)]) -> Recording {
    let events = events.iter().map(|&(t, x, y, polarity)| Event { t, x, y, polarity }).collect();
    Recording::new(name, Sensor::THREE_ET, events).unwrap()
}

/// A recording of `count` labels, with one event at each: both at a place that moves with time.
pub fn moving_dot(name: &str, count: u16) -> LabelledRecording {
    let place = |index: u16| (4 + 8 * (index % 80), 4 + 8 * (index * 7 % 60));
    let event = |index: u16| (i64::from(index) * 10_000, place(index).0, place(index).1, true);
    let label =
        |index: u16| Label { x: place(index).0.into(), y: place(index).1.into(), closed: index == 10 };
    let events: Vec<_> = (0..count).map(event).collect();
    LabelledRecording::new(recording(name, &events), (0..count).map(label).collect()).unwrap()
}

/// The share of a sequence's cells that are not zero.
pub fn density(sequence: &Sequence) -> f64 {
    let frames = sequence.window(0..sequence.steps()).unwrap().frames;
    frames.iter().filter(|&&value| value != 0.0).count() as f64 / frames.len() as f64
}

/// `([step, channel, row, column], value)` of each cell that is not zero.
pub fn lit_cells(window: &Window) -> Vec<([usize; 4], f32)> {
    let lit = window.frames.iter().enumerate().filter(|&(_, &value)| value != 0.0);
    let channels = window.shape[1];
    lit.map(|(index, &value)| {
        ([index / 4800 / channels, index / 4800 % channels, index / 80 % 60, index % 80], value)
    })
    .collect()
}
