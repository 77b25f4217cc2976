//! The synthetic eye as labelled event recordings.

use rayon::prelude::*;

use super::camera::EventCamera;
use super::motion::{self, TICK_MS};
use super::render::Renderer;
use super::shape::Shape;
use super::subject::Subject;
use super::{SIZE, generators, mix};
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
    let subject = Subject::from_afar(rng);
    let ticks = (duration_ms / TICK_MS) as usize;
    let shapes: Vec<Shape> =
        motion::poses(ticks + 1, rng).into_iter().map(|pose| Shape::new(&subject, pose)).collect();
    let sways = motion::sways(ticks + 1, rng);
    let labels =
        (0..ticks).step_by((Label::PERIOD_MS / TICK_MS) as usize).map(|at| label(&shapes[at], sways[at]));
    LabelledRecording::new(Recording::new(name, SENSOR, film(&shapes, &sways, rng))?, labels.collect())
}

/// The events from the first of `shapes` to the last, which are a tick apart.
fn film(shapes: &[Shape], sways: &[[f32; 2]], rng: &mut Rng) -> Vec<Event> {
    const TICK_US: i64 = TICK_MS as i64 * 1000;
    let (mut painted, mut seen_at) = (&shapes[0], sways[0]);
    let renderer = Renderer::new(painted.subject);
    let mut face = renderer.render(painted);
    let mut camera = EventCamera::new(&slid(&face, seen_at), rng);
    let mut events = Vec::new();
    for (tick, (shape, &sway)) in (0..).zip(shapes.iter().zip(sways).skip(1)) {
        let eye_moved = shape.distance_to(painted) >= VISIBLE_MOVEMENT;
        if eye_moved {
            (face, painted) = (renderer.render(shape), shape);
        }
        if eye_moved || (sway[0] - seen_at[0]).hypot(sway[1] - seen_at[1]) >= VISIBLE_MOVEMENT {
            camera.observe(&slid(&face, sway), tick * TICK_US..(tick + 1) * TICK_US, &mut events);
            seen_at = sway;
        }
    }
    camera.add_noise((shapes.len() - 1) * TICK_US as usize, &mut events, rng);
    events.sort_by_key(|event| event.t);
    events
}

/// The image moved by `sway`, with its edges repeated into the gap.
fn slid(image: &[f32], sway: [f32; 2]) -> Vec<f32> {
    let sources = |length: usize, by: f32| -> Vec<[usize; 2]> {
        let clamped = |index: f32| index.clamp(0.0, (length - 1) as f32) as usize;
        (0..length).map(|index| [0.0, 1.0].map(|back| clamped(index as f32 - by.floor() - back))).collect()
    };
    let (columns, [across, down]) = (sources(SIZE.width, sway[0]), sway.map(|by| by - by.floor()));
    let mut moved = Vec::with_capacity(image.len());
    for rows in sources(SIZE.height, sway[1]) {
        let [near, far] = rows.map(|row| &image[row * SIZE.width..][..SIZE.width]);
        let blended: [f32; SIZE.width] = std::array::from_fn(|column| mix(near[column], far[column], down));
        moved.extend(columns.iter().map(|&[near, far]| mix(blended[near], blended[far], across)));
    }
    moved
}

/// The eye counts as closed while a lid hides the centre of the pupil.
fn label(shape: &Shape, sway: [f32; 2]) -> Label {
    let [x, y] = shape.pupil_centre;
    Label { x: x + sway[0], y: y + sway[1], closed: shape.class_at(x, y) == Class::Background }
}
