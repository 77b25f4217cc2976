//! A synthetic eye, so that both models can be trained and tested without any data.
//!
//! One renderer draws it for both: as still images with labels, and in motion before a simulated event camera.
//! Results depend on the generator alone, not on the number of threads.

mod camera;
mod motion;
mod recordings;
mod render;
mod shape;
mod stills;
mod subject;
mod texture;

pub use recordings::{event_dataset, recording};
pub use stills::eye_dataset;

use crate::Rng;
use crate::data::draws::between;
use crate::data::eyes::Size;

/// The size of the images, and of the event camera's sensor.
const SIZE: Size = Size { width: 160, height: 120 };

/// The value that is `share` of the way from `from` to `to`.
fn mix(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}

/// Rises from 0 to 1 as `progress` does, with a gentle start and end.
fn ease(progress: f32) -> f32 {
    let progress = progress.clamp(0.0, 1.0);
    progress * progress * (3.0 - 2.0 * progress)
}

/// A generator of its own for each of `count` jobs that run side by side.
fn generators(count: usize, rng: &mut Rng) -> Vec<Rng> {
    // A fork ignores earlier draws, so without this one two calls would give the same jobs.
    let parent = Rng::new(rng.integer(0..=u32::MAX as usize) as u64);
    (0..count as u64).map(|job| parent.fork(job)).collect()
}
