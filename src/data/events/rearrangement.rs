//! The paper's augmentations. They only move and clear cells, so together they are one map from cell to cell.

use std::ops::Range;

use super::{Augment, Target, Window};
use crate::Rng;

const PROBABILITY: f64 = 0.5;
const MAX_SHIFT_CELLS: usize = 9;
const MAX_SHIFT_STEPS: usize = 2;

/// Where each cell of a window goes.
#[derive(Clone, Debug)]
pub(super) struct Rearrangement {
    steps: AxisMap,
    rows: AxisMap,
    columns: AxisMap,
    /// The rows and the columns that are cleared, once all has moved.
    cutout: [Range<usize>; 2],
}

/// A circular shift to the right, and then perhaps a flip.
#[derive(Clone, Copy, Debug)]
struct AxisMap {
    len: usize,
    shift: usize,
    flip: bool,
}

impl AxisMap {
    /// Shifts by 1 to `most` places either way.
    fn draw_shift(&mut self, most: usize, rng: &mut Rng) {
        // As in the authors' code, a draw of 0 counts as 1.
        let places = rng.integer(0..=most).max(1) % self.len;
        self.shift = if rng.chance(0.5) { places } else { self.len - places };
    }

    fn index(self, index: usize) -> usize {
        let shifted = index + self.shift;
        let wrapped = if shifted < self.len { shifted } else { shifted - self.len };
        if self.flip { self.len - 1 - wrapped } else { wrapped }
    }

    /// The same for a share of the axis. One that lies off the frame stays there, unless there is a shift.
    fn share(self, share: f32) -> f32 {
        let wrapped = match self.shift {
            0 => share,
            shift => (share + shift as f32 / self.len as f32).rem_euclid(1.0),
        };
        if self.flip { 1.0 - wrapped } else { wrapped }
    }
}

impl Rearrangement {
    pub(super) fn identity([steps, _, height, width]: [usize; 4]) -> Self {
        let [steps, rows, columns] = [steps, height, width].map(|len| AxisMap { len, shift: 0, flip: false });
        Self { steps, rows, columns, cutout: [0..0, 0..0] }
    }

    /// For a window of `shape`, from those of `augments` that are the paper's.
    pub(super) fn draw(shape: [usize; 4], augments: &[Augment], rng: &mut Rng) -> Self {
        let applies = |augment, rng: &mut Rng| augments.contains(&augment) && rng.chance(PROBABILITY);
        let mut map = Self::identity(shape);
        for axis in [&mut map.columns, &mut map.rows] {
            if applies(Augment::Shift, rng) {
                axis.draw_shift(MAX_SHIFT_CELLS, rng);
            }
        }
        map.columns.flip = applies(Augment::Flip, rng);
        map.rows.flip = applies(Augment::Flip, rng);
        if applies(Augment::TimeShift, rng) {
            map.steps.draw_shift(MAX_SHIFT_STEPS, rng);
        }
        if applies(Augment::Cutout, rng) {
            let height = rng.integer(6..=11);
            let width = rng.integer(8..=15);
            let top = rng.integer(4..=map.rows.len - height);
            let left = rng.integer(5..=map.columns.len - width);
            map.cutout = [top..top + height, left..left + width];
        }
        map
    }

    pub(super) fn step(&self, step: usize) -> usize {
        self.steps.index(step)
    }

    /// The place within a channel that a cell goes to, unless it is cut out.
    #[inline]
    pub(super) fn pixel(&self, row: usize, column: usize) -> Option<usize> {
        let row = self.rows.index(row);
        let column = self.columns.index(column);
        let is_cut_out = self.cutout[0].contains(&row) & self.cutout[1].contains(&column);
        (!is_cut_out).then_some(row * self.columns.len + column)
    }

    /// Moves the targets of a window with its frames.
    pub(super) fn move_targets(&self, targets: &mut [Target]) {
        for target in targets.iter_mut() {
            target.x = self.columns.share(target.x);
            target.y = self.rows.share(target.y);
        }
        if !targets.is_empty() {
            targets.rotate_right(self.steps.shift);
        }
    }
}

impl Window {
    /// Applies those of `augments` that work on finished frames.
    pub fn augment(&mut self, augments: &[Augment], rng: &mut Rng) {
        let map = Rearrangement::draw(self.shape, augments, rng);
        let [_, channels, height, width] = self.shape;
        let mut moved = vec![0.0; self.frames.len()];
        for (plane, cells) in self.frames.chunks_exact(height * width).enumerate() {
            let start = (map.step(plane / channels) * channels + plane % channels) * height * width;
            for (at, &cell) in cells.iter().enumerate() {
                if let Some(pixel) = map.pixel(at / width, at % width) {
                    moved[start + pixel] = cell;
                }
            }
        }
        self.frames = moved;
        map.move_targets(&mut self.targets);
    }
}
