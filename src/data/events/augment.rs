//! The augmentations by name, and the paper's, which work on a finished window and its targets.

use serde::{Deserialize, Serialize};

use super::Window;
use crate::Rng;

const PROBABILITY: f64 = 0.5;
const MAX_SHIFT_CELLS: usize = 9;
const MAX_SHIFT_STEPS: usize = 2;

/// A random change of a training window, drawn once for all its steps. Targets follow the frames.
///
/// The first six change events before they are drawn. The others are the paper's: they change the finished
/// frames, each with probability 0.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Augment {
    /// The window starts up to 2.5 steps earlier or later, off the grid, so that every label is learnt from.
    Phase,
    /// Time runs at 0.5 to 1.5 times its speed.
    Speed,
    /// With probability 0.5 time runs backward, and so polarities swap.
    Reverse,
    /// A turn of up to 15 degrees, a zoom of 0.75 to 1.33, a slight stretch, a shift to anywhere that keeps the
    /// pupil in the frame, and with probability 0.5 a left eye for a right one.
    Affine,
    /// Stray events are added, and with probability 0.5 up to 80% of the real ones are lost.
    Noise,
    /// With probability 0.5, for a part of the window, the events around the pupil fade and a patch beside it fires.
    Decoy,
    /// Circular shifts of 1 to 9 cells, along each axis on its own. Targets wrap with the frames.
    Shift,
    /// A horizontal and a vertical flip, each on its own.
    Flip,
    /// A circular shift of frames and targets by 1 or 2 steps.
    TimeShift,
    /// Event-Cutout: one box, 8 to 15 cells wide and 6 to 11 high, is zero in every step.
    Cutout,
}

impl Augment {
    /// All of the paper's.
    pub const PAPER: [Self; 4] = [Self::Shift, Self::Flip, Self::TimeShift, Self::Cutout];
}

impl Window {
    /// Applies those of `augments` that work on finished frames.
    pub fn augment(&mut self, augments: &[Augment], rng: &mut Rng) {
        type Change = fn(&mut Window, &mut Rng);
        let changes: [(Augment, Change); 6] = [
            (Augment::Shift, shift_x),
            (Augment::Shift, shift_y),
            (Augment::Flip, |window, _| flip_x(window)),
            (Augment::Flip, |window, _| flip_y(window)),
            (Augment::TimeShift, shift_time),
            (Augment::Cutout, cut_out),
        ];
        for (augment, change) in changes {
            if augments.contains(&augment) && rng.chance(PROBABILITY) {
                change(self, rng);
            }
        }
    }
}

/// A shift of 1 to `most` places either way, as a rotation to the right of `length` places.
fn draw_rotation(most: usize, length: usize, rng: &mut Rng) -> usize {
    // As in the authors' code, a draw of 0 counts as 1.
    let places = rng.integer(0..=most).max(1) % length;
    if rng.chance(0.5) { places } else { length - places }
}

fn shift_x(window: &mut Window, rng: &mut Rng) {
    let [.., width] = window.shape;
    let columns = draw_rotation(MAX_SHIFT_CELLS, width, rng);
    for row in window.frames.chunks_exact_mut(width) {
        row.rotate_right(columns);
    }
    for target in &mut window.targets {
        target.x = (target.x + columns as f32 / width as f32).rem_euclid(1.0);
    }
}

fn shift_y(window: &mut Window, rng: &mut Rng) {
    let [.., height, width] = window.shape;
    let rows = draw_rotation(MAX_SHIFT_CELLS, height, rng);
    for plane in window.frames.chunks_exact_mut(height * width) {
        plane.rotate_right(rows * width);
    }
    for target in &mut window.targets {
        target.y = (target.y + rows as f32 / height as f32).rem_euclid(1.0);
    }
}

fn flip_x(window: &mut Window) {
    let [.., width] = window.shape;
    window.frames.chunks_exact_mut(width).for_each(<[f32]>::reverse);
    window.targets.iter_mut().for_each(|target| target.x = 1.0 - target.x);
}

fn flip_y(window: &mut Window) {
    let [.., height, width] = window.shape;
    for plane in window.frames.chunks_exact_mut(height * width) {
        let (top, bottom) = plane.split_at_mut(height / 2 * width);
        for (upper, lower) in top.chunks_exact_mut(width).zip(bottom.rchunks_exact_mut(width)) {
            upper.swap_with_slice(lower);
        }
    }
    window.targets.iter_mut().for_each(|target| target.y = 1.0 - target.y);
}

fn shift_time(window: &mut Window, rng: &mut Rng) {
    let [steps, channels, height, width] = window.shape;
    let later = draw_rotation(MAX_SHIFT_STEPS, steps, rng);
    window.frames.rotate_right(later * channels * height * width);
    if !window.targets.is_empty() {
        window.targets.rotate_right(later);
    }
}

fn cut_out(window: &mut Window, rng: &mut Rng) {
    let [.., height, width] = window.shape;
    let (rows, columns) = (rng.integer(6..=11), rng.integer(8..=15));
    let (top, left) = (rng.integer(4..=height - rows), rng.integer(5..=width - columns));
    for plane in window.frames.chunks_exact_mut(height * width) {
        for row in plane.chunks_exact_mut(width).skip(top).take(rows) {
            row[left..left + columns].fill(0.0);
        }
    }
}
