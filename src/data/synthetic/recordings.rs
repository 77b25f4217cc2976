//! The synthetic eye as labelled event recordings.

use rayon::prelude::*;

use super::camera::EventCamera;
use super::motion::{self, TICK_MS};
use super::render::Renderer;
use super::shape::Shape;
use super::subject::Subject;
use super::{SIZE, generators};
use crate::data::events::{Event, EventDataset, Label, LabelledRecording, Recording, Sensor, Split};
use crate::data::eyes::Class;
use crate::error::ensure;
use crate::{Result, Rng};

const SENSOR: Sensor = Sensor { width: SIZE.width as u16, height: SIZE.height as u16 };
const MAX_DURATION_MS: u32 = 600_000;
/// The eye is painted again once a part of it has moved this many pixels. Less gives hardly any events.
const VISIBLE_MOVEMENT: f32 = 0.15;

/// `train + val` recordings of `duration_ms` each, named `synthetic_0` onward, every one of another subject.
pub fn event_dataset(train: usize, val: usize, duration_ms: u32, rng: &mut Rng) -> Result<EventDataset> {
    let jobs = generators(train + val, rng).into_par_iter().enumerate();
    let mut recordings = jobs
        .map(|(number, mut rng)| recording(&format!("synthetic_{number}"), duration_ms, &mut rng))
        .collect::<Result<Vec<_>>>()?;
    let val = recordings.split_off(train);
    Ok(EventDataset { train: recordings, val, split: Split::Synthetic })
}

/// A recording of a new synthetic subject on a 160x120 sensor, from 10 ms to 10 minutes long.
pub fn recording(name: &str, duration_ms: u32, rng: &mut Rng) -> Result<LabelledRecording> {
    ensure!(
        (Label::PERIOD_MS..=MAX_DURATION_MS).contains(&duration_ms),
        "synthetic::recording",
        "the duration must be {} to {MAX_DURATION_MS} ms, not {duration_ms}",
        Label::PERIOD_MS
    );
    let subject = Subject::random(rng);
    let ticks = (duration_ms / TICK_MS) as usize;
    let shapes: Vec<Shape> =
        motion::poses(ticks + 1, rng).into_iter().map(|pose| Shape::new(&subject, pose)).collect();
    let labels = shapes[..ticks].iter().step_by((Label::PERIOD_MS / TICK_MS) as usize).map(label).collect();
    LabelledRecording::new(Recording::new(name, SENSOR, film(&shapes, rng))?, labels)
}

/// The events from the first of `shapes` to the last, which are a tick apart.
fn film(shapes: &[Shape], rng: &mut Rng) -> Vec<Event> {
    const TICK_US: i64 = TICK_MS as i64 * 1000;
    let mut painted = &shapes[0];
    let renderer = Renderer::new(painted.subject);
    let mut camera = EventCamera::new(&renderer.render(painted), rng);
    let mut events = Vec::new();
    for (tick, shape) in (0..).zip(&shapes[1..]) {
        if shape.distance_to(painted) >= VISIBLE_MOVEMENT {
            camera.observe(&renderer.render(shape), tick * TICK_US..(tick + 1) * TICK_US, &mut events);
            painted = shape;
        }
    }
    camera.add_noise((shapes.len() - 1) * TICK_US as usize, &mut events, rng);
    events.sort_by_key(|event| event.t);
    events
}

/// The eye counts as closed while a lid hides the centre of the pupil.
fn label(shape: &Shape) -> Label {
    let [x, y] = shape.pupil_centre;
    Label { x, y, closed: shape.class_at(x, y) == Class::Background }
}
