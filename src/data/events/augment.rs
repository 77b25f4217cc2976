//! MambaPupil's augmentations, on a finished window and its targets.

use serde::{Deserialize, Serialize};

use super::Window;
use crate::Rng;

const PROBABILITY: f64 = 0.5;
const MAX_SHIFT_CELLS: usize = 9;
const MAX_SHIFT_STEPS: usize = 2;

/// Which augmentations are on. Each is drawn once for a whole window, and applied with probability 0.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Augmentation {
    /// Circular shifts of 1 to 9 cells, along each axis on its own. Targets wrap with the frames.
    pub shift: bool,
    /// A horizontal and a vertical flip, each on its own.
    pub flip: bool,
    /// A circular shift of frames and targets by 1 or 2 steps.
    pub time_shift: bool,
    /// Event-Cutout: one box, 8 to 15 cells wide and 6 to 11 high, is zero in every step.
    pub cutout: bool,
}

impl Augmentation {
    /// All of the paper's.
    pub const PAPER: Self = Self { shift: true, flip: true, time_shift: true, cutout: true };
    /// None at all.
    pub const NONE: Self = Self { shift: false, flip: false, time_shift: false, cutout: false };

    /// Changes the frames and the targets of `window` together.
    pub fn apply(&self, window: &mut Window, rng: &mut Rng) {
        type Change = fn(&mut Window, &mut Rng);
        let changes: [(bool, Change); 6] = [
            (self.shift, shift_x),
            (self.shift, shift_y),
            (self.flip, |window, _| flip_x(window)),
            (self.flip, |window, _| flip_y(window)),
            (self.time_shift, shift_time),
            (self.cutout, cut_out),
        ];
        for (on, change) in changes {
            if on && rng.chance(PROBABILITY) {
                change(window, rng);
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
