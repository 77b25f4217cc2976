//! The paper's augmentations. They only move and clear cells, so together they are one [`CellMap`].

use super::Augment;
use crate::Rng;
use crate::data::events::frames::cell_map::{AxisMap, CellMap};
use crate::data::events::{Target, Window};

const PROBABILITY: f64 = 0.5;
const MAX_SHIFT_CELLS: usize = 9;
const MAX_SHIFT_STEPS: usize = 2;

/// A random map for a window of `shape`, from those of `augments` that are the paper's.
pub(super) fn random_cell_map(shape: [usize; 4], augments: &[Augment], rng: &mut Rng) -> CellMap {
    let applies = |augment, rng: &mut Rng| augments.contains(&augment) && rng.chance(PROBABILITY);
    let mut map = CellMap::identity(shape);
    for axis in [&mut map.columns, &mut map.rows] {
        if applies(Augment::Shift, rng) {
            shift_randomly(axis, MAX_SHIFT_CELLS, rng);
        }
    }
    map.columns.flip = applies(Augment::Flip, rng);
    map.rows.flip = applies(Augment::Flip, rng);
    if applies(Augment::TimeShift, rng) {
        shift_randomly(&mut map.steps, MAX_SHIFT_STEPS, rng);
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

/// Shifts by 1 to `max_shift` either way.
fn shift_randomly(axis: &mut AxisMap, max_shift: usize, rng: &mut Rng) {
    // As in the authors' code, a draw of 0 counts as 1.
    let distance = rng.integer(0..=max_shift).max(1) % axis.len;
    axis.shift = if rng.chance(0.5) { distance } else { axis.len - distance };
}

/// Moves the targets of a window as `map` moves its frames.
pub(super) fn move_targets(map: &CellMap, targets: &mut [Target]) {
    for target in targets.iter_mut() {
        target.x = map.columns.position(target.x);
        target.y = map.rows.position(target.y);
    }
    if !targets.is_empty() {
        targets.rotate_right(map.steps.shift);
    }
}

impl Window {
    /// Applies those of `augments` that work on finished frames.
    pub fn augment(&mut self, augments: &[Augment], rng: &mut Rng) {
        let map = random_cell_map(self.shape, augments, rng);
        let [_, channels, height, width] = self.shape;
        let mut moved = vec![0.0; self.frames.len()];
        for (plane, cells) in self.frames.chunks_exact(height * width).enumerate() {
            let start = (map.step(plane / channels) * channels + plane % channels) * height * width;
            for (index, &cell) in cells.iter().enumerate() {
                if let Some(pixel) = map.pixel(index / width, index % width) {
                    moved[start + pixel] = cell;
                }
            }
        }
        self.frames = moved;
        move_targets(&map, &mut self.targets);
    }
}
