//! The synthetic eye as labelled event recordings.

use rayon::prelude::*;

use super::camera::EventCamera;
use super::motion::{self, TICK_MS};
use super::posed_eye::PosedEye;
use super::render::Renderer;
use super::subject::Subject;
use super::{SIZE, job_rngs, lerp};
use crate::data::events::{Event, EventDataset, Label, LabelledRecording, Recording, Sensor, Split};
use crate::data::eyes::Class;
use crate::error::ensure;
use crate::{Result, Rng};

const SENSOR: Sensor = Sensor { width: SIZE.width as u16, height: SIZE.height as u16 };
const MAX_DURATION_MS: u32 = 600_000;
/// The eye is rendered again once a part of it has moved this many pixels. Less gives hardly any events.
const MIN_MOVEMENT: f32 = 0.15;

/// `train + val` recordings of `duration_ms` each, named `synthetic_0` onward, every one of another subject.
pub fn event_dataset(train: usize, val: usize, duration_ms: u32, rng: &mut Rng) -> Result<EventDataset> {
    let jobs = job_rngs(train + val, rng).into_par_iter().enumerate();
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
    let subject = Subject::distant(rng);
    let ticks = (duration_ms / TICK_MS) as usize;
    let eyes: Vec<PosedEye> =
        motion::poses(ticks + 1, rng).into_iter().map(|pose| PosedEye::new(&subject, pose)).collect();
    let head_offsets = motion::head_offsets(ticks + 1, rng);
    let labels = (0..ticks)
        .step_by((Label::PERIOD_MS / TICK_MS) as usize)
        .map(|tick| label(&eyes[tick], head_offsets[tick]));
    let events = simulate_events(&eyes, &head_offsets, rng);
    LabelledRecording::new(Recording::new(name, SENSOR, events)?, labels.collect())
}

/// The events from the first of `eyes` to the last, which are a tick apart.
fn simulate_events(eyes: &[PosedEye], head_offsets: &[[f32; 2]], rng: &mut Rng) -> Vec<Event> {
    const TICK_US: i64 = TICK_MS as i64 * 1000;
    let mut rendered_eye = &eyes[0];
    let mut observed_offset = head_offsets[0];
    let renderer = Renderer::new(rendered_eye.subject);
    let mut image = renderer.render(rendered_eye);
    let mut camera = EventCamera::new(&translated(&image, observed_offset), rng);
    let mut events = Vec::new();
    for (tick, (eye, &head_offset)) in (0..).zip(eyes.iter().zip(head_offsets).skip(1)) {
        let eye_moved = eye.distance_to(rendered_eye) >= MIN_MOVEMENT;
        if eye_moved {
            image = renderer.render(eye);
            rendered_eye = eye;
        }
        let head_movement = (head_offset[0] - observed_offset[0]).hypot(head_offset[1] - observed_offset[1]);
        if eye_moved || head_movement >= MIN_MOVEMENT {
            let interval_us = tick * TICK_US..(tick + 1) * TICK_US;
            camera.observe(&translated(&image, head_offset), interval_us, &mut events);
            observed_offset = head_offset;
        }
    }
    camera.add_noise((eyes.len() - 1) * TICK_US as usize, &mut events, rng);
    events.sort_by_key(|event| event.t);
    events
}

/// The image translated by `head_offset`, with bilinear interpolation and its edges replicated.
fn translated(image: &[f32], head_offset: [f32; 2]) -> Vec<f32> {
    let sources = |length: usize, shift: f32| -> Vec<[usize; 2]> {
        let clamped = |index: f32| index.clamp(0.0, (length - 1) as f32) as usize;
        (0..length).map(|index| [0.0, 1.0].map(|back| clamped(index as f32 - shift.floor() - back))).collect()
    };
    let columns = sources(SIZE.width, head_offset[0]);
    let [x_weight, y_weight] = head_offset.map(|shift| shift - shift.floor());
    let mut moved = Vec::with_capacity(image.len());
    for rows in sources(SIZE.height, head_offset[1]) {
        let [near, far] = rows.map(|row| &image[row * SIZE.width..][..SIZE.width]);
        let blended: [f32; SIZE.width] =
            std::array::from_fn(|column| lerp(near[column], far[column], y_weight));
        moved.extend(columns.iter().map(|&[near, far]| lerp(blended[near], blended[far], x_weight)));
    }
    moved
}

/// The eye counts as closed while a lid hides the centre of the pupil.
fn label(eye: &PosedEye, head_offset: [f32; 2]) -> Label {
    let [x, y] = eye.pupil_centre;
    Label { x: x + head_offset[0], y: y + head_offset[1], closed: eye.class_at(x, y) == Class::Background }
}
