//! A stretch of a window in which the pupil fades and something else fires, as lashes over the sclera do.

use std::ops::Range;

use crate::Rng;
use crate::data::draws::log_uniform;
use crate::data::events::frames::canvas::Canvas;
use crate::data::events::{Cell, FrameSettings, Target};

/// Lengths are shares of the frame's width.
const FADE_RADII: [f64; 2] = [0.09, 0.14];
const FADED_SHARES: [f64; 2] = [0.03, 1.0];
/// From the pupil to the patch: sideways, and at most up or down.
const SIDEWAYS: [f64; 2] = [0.12, 0.3];
const UP_OR_DOWN: f64 = 0.06;
const HALF_WIDTHS: [f64; 2] = [0.08, 0.22];
const HALF_HEIGHTS: [f64; 2] = [0.04, 0.1];
/// The patch's events in a step, for each pixel of the frame.
const DENSITIES: [f64; 2] = [0.005, 0.12];
/// A patch is mostly of one polarity, which turns now and then.
const USUAL_POLARITY_SHARE: f64 = 0.9;
const TURN_CHANCE: f64 = 0.08;

pub(super) struct Decoy {
    steps: Range<usize>,
    /// The pupil in each step of the window, in cells.
    pupils: Vec<[f32; 2]>,
    fade_radius: f32,
    faded_share: f64,
}

impl Decoy {
    /// For a window with these targets. Some steps stay clear, to tell where the pupil is.
    pub(super) fn random(targets: &[Target], [width, height]: [f32; 2], rng: &mut Rng) -> Self {
        let length = (targets.len() as f64 * rng.uniform(0.3, 0.9)) as usize;
        let start = rng.integer(0..=targets.len()).saturating_sub(length / 2).min(targets.len() - length);
        Self {
            steps: start..start + length,
            pupils: targets.iter().map(|target| [target.x * width, target.y * height]).collect(),
            fade_radius: width * log_uniform(FADE_RADII, rng) as f32,
            faded_share: log_uniform(FADED_SHARES, rng),
        }
    }

    /// Whether an event is lost to the fading.
    pub(super) fn hides(&self, step: usize, [x, y]: [f32; 2], rng: &mut Rng) -> bool {
        let is_near = |[pupil_x, pupil_y]: [f32; 2]| (x - pupil_x).hypot(y - pupil_y) < self.fade_radius;
        self.steps.contains(&step) && is_near(self.pupils[step]) && !rng.chance(self.faded_share)
    }

    pub(super) fn add_patch(
        &self,
        canvas: &mut Canvas<&mut [impl Cell]>,
        settings: &FrameSettings,
        rng: &mut Rng,
    ) {
        let Some(&[pupil_x, pupil_y]) = self.pupils.get(self.steps.start) else { return };
        let width = settings.width as f64;
        let [sideways, half_width, half_height] =
            [SIDEWAYS, HALF_WIDTHS, HALF_HEIGHTS].map(|range| width * log_uniform(range, rng));
        let centre_x = f64::from(pupil_x) + if rng.chance(0.5) { sideways } else { -sideways };
        let (centre_y, slope) =
            (f64::from(pupil_y) + width * rng.uniform(-UP_OR_DOWN, UP_OR_DOWN), rng.uniform(-0.4, 0.4));
        let (usual, mut polarity) =
            (log_uniform(DENSITIES, rng) * width * settings.height as f64, rng.chance(0.5));
        for step in self.steps.clone() {
            polarity ^= rng.chance(TURN_CHANCE);
            for _ in 0..(usual * rng.uniform(0.3, 1.7)) as usize {
                let [across, down] = [half_width, half_height]
                    .map(|half| half * (rng.uniform(0.0, 1.0) - rng.uniform(0.0, 1.0)));
                let place = [centre_x + across, centre_y + down + slope * across].map(|cells| cells as f32);
                let elapsed_us = ((step as f64 + rng.uniform(0.0, 0.999)) * settings.step_us() as f64) as u64;
                canvas.draw(elapsed_us, place, polarity == rng.chance(USUAL_POLARITY_SHARE));
            }
        }
    }
}
