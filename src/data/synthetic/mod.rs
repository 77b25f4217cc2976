//! A synthetic eye, so that both models can be trained and tested without any data.
//!
//! One renderer draws it for both: as still images with labels, and in motion before a simulated event camera.
//! Results depend on the generator alone, not on the number of threads.

mod camera;
mod motion;
mod posed_eye;
mod recordings;
mod render;
mod stills;
mod subject;
mod texture;

pub use recordings::{event_dataset, recording};
pub use stills::eye_dataset;

use crate::Rng;
use crate::data::eyes::Size;
use crate::data::random::uniform;

/// The size of the images, and of the event camera's sensor.
const SIZE: Size = Size { width: 160, height: 120 };

/// Linear interpolation.
fn lerp(from: f32, to: f32, fraction: f32) -> f32 {
    from + (to - from) * fraction
}

/// Rises from 0 to 1 as `progress` does, with a slope of 0 at both ends.
fn smoothstep(progress: f32) -> f32 {
    let progress = progress.clamp(0.0, 1.0);
    progress * progress * (3.0 - 2.0 * progress)
}

/// A generator of its own for each of `count` jobs that run side by side.
fn job_rngs(count: usize, rng: &mut Rng) -> Vec<Rng> {
    // A fork ignores earlier draws, so without this one two calls would give the same jobs.
    let parent = Rng::new(rng.integer(0..=u32::MAX as usize) as u64);
    (0..count as u64).map(|job| parent.fork(job)).collect()
}
