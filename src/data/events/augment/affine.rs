//! A random affine transform of the events' positions.

use crate::Rng;
use crate::data::events::Target;
use crate::data::random::log_uniform;

const MAX_ROTATION_DEGREES: f64 = 15.0;
const ZOOM_RANGE: [f64; 2] = [0.75, 1.33];
const STRETCH_RANGE: [f64; 2] = [0.9, 1.1];
/// The least distance from the pupil to the frame's edge, as a fraction of the frame.
const MARGIN: f32 = 0.04;

/// An affine map of the frame, in cells.
pub(super) struct Affine {
    matrix: [[f32; 2]; 2],
    translation: [f32; 2],
    frame_size: [f32; 2],
}

impl Affine {
    /// Mirrors, rotates and scales at random, and then translates to anywhere that keeps the targets in the frame.
    pub fn random(targets: &[Target], frame_size: [f32; 2], rng: &mut Rng) -> Self {
        let (sine, cosine) = rng.uniform(-MAX_ROTATION_DEGREES, MAX_ROTATION_DEGREES).to_radians().sin_cos();
        let zoom = log_uniform(ZOOM_RANGE, rng);
        let stretch = log_uniform(STRETCH_RANGE, rng);
        let mirror = if rng.chance(0.5) { -1.0 } else { 1.0 };
        let scale_x = mirror * zoom * stretch;
        let scale_y = zoom / stretch;
        let matrix = [[scale_x * cosine, -scale_y * sine], [scale_x * sine, scale_y * cosine]];
        let matrix = matrix.map(|row| row.map(|entry| entry as f32));
        let mut affine = Self { matrix, translation: [0.0; 2], frame_size };

        let moved: Vec<Target> = targets
            .iter()
            .filter(|target| target.is_known())
            .map(|target| affine.map_target(target))
            .collect();
        affine.translation = [0, 1].map(|axis| {
            let coordinates = moved.iter().map(|target| [target.x, target.y][axis]);
            let min_shift = MARGIN - coordinates.clone().reduce(f32::min).unwrap_or(0.5);
            let max_shift = 1.0 - MARGIN - coordinates.reduce(f32::max).unwrap_or(0.5);
            frame_size[axis] * (min_shift + (max_shift - min_shift) * rng.uniform(0.0, 1.0) as f32)
        });
        affine
    }

    #[inline]
    pub fn map_point(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| self.matrix[axis][0] * x + self.matrix[axis][1] * y + self.translation[axis])
    }

    pub fn map_target(&self, target: &Target) -> Target {
        let [width, height] = self.frame_size;
        let [x, y] = self.map_point([target.x * width, target.y * height]);
        Target { x: x / width, y: y / height, ..*target }
    }
}
