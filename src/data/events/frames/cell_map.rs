//! A map from the cells of a window to their places after shifts, flips and a cutout.
//!
//! Frames are written through the map, so these augmentations need no second pass over a window.

use std::ops::Range;

/// Where each cell of a window goes.
#[derive(Clone, Debug)]
pub(in crate::data) struct CellMap {
    pub steps: AxisMap,
    pub rows: AxisMap,
    pub columns: AxisMap,
    /// The rows and the columns that are cleared, after the shifts and flips.
    pub cutout: [Range<usize>; 2],
}

/// A circular shift to the right, and then perhaps a flip.
#[derive(Clone, Copy, Debug)]
pub(in crate::data) struct AxisMap {
    pub len: usize,
    pub shift: usize,
    pub flip: bool,
}

impl AxisMap {
    fn index(self, index: usize) -> usize {
        let shifted = index + self.shift;
        let wrapped = if shifted < self.len { shifted } else { shifted - self.len };
        if self.flip { self.len - 1 - wrapped } else { wrapped }
    }

    /// Maps a position given as a fraction of the axis. One outside the frame wraps only if there is a shift.
    pub fn position(self, fraction: f32) -> f32 {
        let wrapped = match self.shift {
            0 => fraction,
            shift => (fraction + shift as f32 / self.len as f32).rem_euclid(1.0),
        };
        if self.flip { 1.0 - wrapped } else { wrapped }
    }
}

impl CellMap {
    pub fn identity([steps, _, height, width]: [usize; 4]) -> Self {
        let [steps, rows, columns] = [steps, height, width].map(|len| AxisMap { len, shift: 0, flip: false });
        Self { steps, rows, columns, cutout: [0..0, 0..0] }
    }

    pub fn step(&self, step: usize) -> usize {
        self.steps.index(step)
    }

    /// The index within a channel that a cell goes to, unless it is cut out.
    #[inline]
    pub fn pixel(&self, row: usize, column: usize) -> Option<usize> {
        let row = self.rows.index(row);
        let column = self.columns.index(column);
        let is_cut_out = self.cutout[0].contains(&row) & self.cutout[1].contains(&column);
        (!is_cut_out).then_some(row * self.columns.len + column)
    }
}
