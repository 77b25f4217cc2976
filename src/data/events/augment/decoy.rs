//! A distractor: for some steps, most events near the pupil are dropped and a patch beside it fires instead, as
//! when lashes move over the sclera.

use std::ops::Range;

use crate::Rng;
use crate::data::events::frames::canvas::Canvas;
use crate::data::events::{Cell, FrameSettings, Target};
use crate::data::random::log_uniform;

// Lengths are fractions of the frame's width.
const FADE_RADIUS_RANGE: [f64; 2] = [0.09, 0.14];
/// The probability that an event near the pupil survives.
const KEEP_PROBABILITY_RANGE: [f64; 2] = [0.03, 1.0];
/// The offset from the pupil to the patch.
const OFFSET_X_RANGE: [f64; 2] = [0.12, 0.3];
const MAX_OFFSET_Y: f64 = 0.06;
const HALF_WIDTH_RANGE: [f64; 2] = [0.08, 0.22];
const HALF_HEIGHT_RANGE: [f64; 2] = [0.04, 0.1];
/// The patch's events in a step, for each pixel of the frame.
const DENSITY_RANGE: [f64; 2] = [0.005, 0.12];
/// A patch is mostly of one polarity, which flips now and then.
const DOMINANT_POLARITY_PROBABILITY: f64 = 0.9;
const POLARITY_FLIP_PROBABILITY: f64 = 0.08;

pub(super) struct Decoy {
    steps: Range<usize>,
    /// The pupil in each step of the window, in cells.
    pupils: Vec<[f32; 2]>,
    fade_radius: f32,
    keep_probability: f64,
}

impl Decoy {
    /// A decoy for a window with these targets. It never covers all steps, so that the pupil can still be found.
    pub(super) fn random(targets: &[Target], [width, height]: [f32; 2], rng: &mut Rng) -> Self {
        let length = (targets.len() as f64 * rng.uniform(0.3, 0.9)) as usize;
        let middle = rng.integer(0..=targets.len());
        let start = middle.saturating_sub(length / 2).min(targets.len() - length);
        Self {
            steps: start..start + length,
            pupils: targets.iter().map(|target| [target.x * width, target.y * height]).collect(),
            fade_radius: width * log_uniform(FADE_RADIUS_RANGE, rng) as f32,
            keep_probability: log_uniform(KEEP_PROBABILITY_RANGE, rng),
        }
    }

    /// Whether an event is lost to the fading.
    pub(super) fn hides(&self, step: usize, [x, y]: [f32; 2], rng: &mut Rng) -> bool {
        let is_near = |[pupil_x, pupil_y]: [f32; 2]| (x - pupil_x).hypot(y - pupil_y) < self.fade_radius;
        self.steps.contains(&step) && is_near(self.pupils[step]) && !rng.chance(self.keep_probability)
    }

    pub(super) fn add_patch(
        &self,
        canvas: &mut Canvas<&mut [impl Cell]>,
        settings: &FrameSettings,
        rng: &mut Rng,
    ) {
        let mut known_pupils = self.pupils[self.steps.start..].iter().filter(|[x, _]| !x.is_nan());
        let Some(&[pupil_x, pupil_y]) = known_pupils.next() else { return };
        let width = settings.width as f64;
        let [offset_x, half_width, half_height] = [OFFSET_X_RANGE, HALF_WIDTH_RANGE, HALF_HEIGHT_RANGE]
            .map(|range| width * log_uniform(range, rng));
        let centre_x = f64::from(pupil_x) + if rng.chance(0.5) { offset_x } else { -offset_x };
        let centre_y = f64::from(pupil_y) + width * rng.uniform(-MAX_OFFSET_Y, MAX_OFFSET_Y);
        let slope = rng.uniform(-0.4, 0.4);
        let events_per_step = log_uniform(DENSITY_RANGE, rng) * width * settings.height as f64;
        let mut polarity = rng.chance(0.5);
        for step in self.steps.clone() {
            polarity ^= rng.chance(POLARITY_FLIP_PROBABILITY);
            for _ in 0..(events_per_step * rng.uniform(0.3, 1.7)) as usize {
                // The difference of two uniform numbers is triangular, so the patch is densest at its centre.
                let [dx, dy] = [half_width, half_height]
                    .map(|half| half * (rng.uniform(0.0, 1.0) - rng.uniform(0.0, 1.0)));
                let position = [centre_x + dx, centre_y + dy + slope * dx].map(|cells| cells as f32);
                let elapsed_us = ((step as f64 + rng.uniform(0.0, 0.999)) * settings.step_us() as f64) as u64;
                canvas.draw(elapsed_us, position, polarity == rng.chance(DOMINANT_POLARITY_PROBABILITY));
            }
        }
    }
}
