//! Background activity: events at random places and times.

use crate::Rng;
use crate::data::events::frames::canvas::Canvas;
use crate::data::events::{Cell, FrameSettings};
use crate::data::random::log_uniform;

/// Noise events in a step, for each cell of the frame.
const DENSITY_RANGE: [f64; 2] = [0.001, 0.03];
/// A step with flickering light has this many times the noise, all of one polarity.
const FLICKER_GAIN: f64 = 4.0;
const FLICKER_PROBABILITY: f64 = 0.1;

pub(super) fn add_noise_events(
    canvas: &mut Canvas<&mut [impl Cell]>,
    settings: &FrameSettings,
    steps: usize,
    rng: &mut Rng,
) {
    let events_per_step = log_uniform(DENSITY_RANGE, rng) * (settings.width * settings.height) as f64;
    for step in 0..steps as u64 {
        let flicker_polarity = rng.chance(FLICKER_PROBABILITY).then(|| rng.chance(0.5));
        let count = if flicker_polarity.is_some() { FLICKER_GAIN * events_per_step } else { events_per_step };
        for _ in 0..count as usize {
            let within_us = rng.integer(0..=settings.step_us() as usize - 1) as u64;
            let position = settings.size().map(|length| rng.uniform(0.0, length.into()) as f32);
            let polarity = flicker_polarity.unwrap_or_else(|| rng.chance(0.5));
            canvas.draw(step * settings.step_us() + within_us, position, polarity);
        }
    }
}
