//! Smooth random patterns for skin, sclera and iris.

use super::{lerp, smoothstep, uniform};
use crate::Rng;

const PERIOD: usize = 32;

/// Value noise: random numbers on a repeating grid, blended between the grid's points.
pub(super) struct Texture {
    grid: [[f32; PERIOD]; PERIOD],
}

impl Texture {
    pub(super) fn random(rng: &mut Rng) -> Self {
        Self { grid: [[(); PERIOD]; PERIOD].map(|row| row.map(|()| uniform(-1.0, 1.0, rng))) }
    }

    /// A value from -1 to 1 that changes over distances of about 1.
    pub(super) fn at(&self, x: f32, y: f32) -> f32 {
        let (left, right, x_weight) = locate(x);
        let (top, bottom, y_weight) = locate(y);
        let sample_row = |row: &[f32; PERIOD]| lerp(row[left], row[right], x_weight);
        lerp(sample_row(&self.grid[top]), sample_row(&self.grid[bottom]), y_weight)
    }
}

/// The grid lines on either side of a position, and the weight of the second.
fn locate(position: f32) -> (usize, usize, f32) {
    // Whole periods change nothing, and make the cast round down for negative positions too.
    let position = position + (4 * PERIOD) as f32;
    let line = position as i32;
    (line as usize % PERIOD, (line as usize + 1) % PERIOD, smoothstep(position - line as f32))
}
