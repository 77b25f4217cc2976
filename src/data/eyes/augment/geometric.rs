//! The augmentations that move an image together with its label.

use std::collections::BTreeSet;

use super::Augment;
use super::warps::{Blink, Dilation};
use crate::Rng;
use crate::data::eyes::plane::{floor_and_fraction, round_to_index};
use crate::data::eyes::{Class, GreyImage, Plane, Size};

/// The largest shift, as a fraction of the image's side.
const MAX_SHIFT: f64 = 0.1;
/// The largest shift with [`Augment::Scale`].
const MAX_SHIFT_WITH_ZOOM: f64 = 0.15;
const MAX_ZOOM: f64 = 1.5;
const MAX_ROTATION_DEGREES: f64 = 30.0;

/// A map from each pixel to its source: an affine one about the image's centre, and then perhaps a dilation or
/// a blink.
pub(super) struct GeometricTransform {
    matrix: [[f32; 2]; 2],
    shift: [f32; 2],
    size: Size,
    noisy_margin: bool,
    pub dilation: Option<Dilation>,
    pub blink: Option<Blink>,
}

impl GeometricTransform {
    pub fn random(size: Size, augments: &BTreeSet<Augment>, rng: &mut Rng) -> Self {
        let enabled = |augment| augments.contains(&augment);
        let [flip_x, flip_y] = [enabled(Augment::Flip) || enabled(Augment::Scale), enabled(Augment::Flip)]
            .map(|may_flip| if may_flip && rng.chance(0.5) { -1.0 } else { 1.0 });
        let max_fraction = if enabled(Augment::Scale) {
            MAX_SHIFT_WITH_ZOOM
        } else {
            MAX_SHIFT * f64::from(enabled(Augment::Shift))
        };
        let shift = [size.width, size.height].map(|length| {
            let max_pixels = (length as f64 * max_fraction) as usize;
            rng.integer(0..=2 * max_pixels) as f32 - max_pixels as f32
        });
        let [zoom, rotation] =
            [(); 2].map(|()| if enabled(Augment::Scale) { rng.uniform(-1.0, 1.0) } else { 0.0 });
        let zoom = MAX_ZOOM.powf(zoom);
        let (sine, cosine) = (rotation * MAX_ROTATION_DEGREES).to_radians().sin_cos();
        let matrix = [[flip_x * cosine, -flip_y * sine], [flip_x * sine, flip_y * cosine]];
        let matrix = matrix.map(|row| row.map(|x| (zoom * x) as f32));
        Self { matrix, shift, size, noisy_margin: enabled(Augment::Shift), dilation: None, blink: None }
    }

    /// Where each pixel comes from. The image and its label share this.
    pub fn sampling_grid(&self) -> SamplingGrid {
        let [centre_x, centre_y] =
            [self.size.width, self.size.height].map(|length| (length - 1) as f32 / 2.0);
        let [x_row, y_row] = self.matrix;
        SamplingGrid(Plane::from_fn(self.size, |x, y| {
            let dx = x as i32 as f32 - centre_x;
            let dy = y as i32 as f32 - centre_y;
            let x = x_row[0] * dx + x_row[1] * dy + self.shift[0];
            let y = y_row[0] * dx + y_row[1] * dy + self.shift[1];
            if self.noisy_margin && (x.abs() > centre_x + 0.5 || y.abs() > centre_y + 0.5) {
                return None;
            }
            let source = [x + centre_x, y + centre_y];
            let source = self.dilation.as_ref().map_or(source, |dilation| dilation.source(source));
            let [x, y] = self.blink.as_ref().map_or(source, |blink| blink.source(source));
            Some([x.clamp(0.0, 2.0 * centre_x), y.clamp(0.0, 2.0 * centre_y)])
        }))
    }
}

/// For each output pixel, the point of the input to sample, or `None` in a margin that is filled with noise.
pub(super) struct SamplingGrid(Plane<Option<[f32; 2]>>);

impl SamplingGrid {
    pub fn sample_image(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
        self.0.map(|source| match source {
            Some(point) => round_to_index(bilinear(image, point)) as u8,
            None => rng.integer(0..=255) as u8,
        })
    }

    pub fn sample_classes(&self, classes: &Plane<Class>) -> Plane<Class> {
        self.0.map(|source| {
            source.map_or(Class::Background, |[x, y]| classes[(round_to_index(x), round_to_index(y))])
        })
    }
}

#[inline]
fn bilinear(image: &GreyImage, [x, y]: [f32; 2]) -> f32 {
    let Size { width, height } = image.size();
    let (left, x_weight) = floor_and_fraction(x);
    let (top, y_weight) = floor_and_fraction(y);
    let right = (left + 1).min(width - 1);
    let sample_row = |row: usize| {
        let from = f32::from(image[(left, row)]);
        from + (f32::from(image[(right, row)]) - from) * x_weight
    };
    let above = sample_row(top);
    above + (sample_row((top + 1).min(height - 1)) - above) * y_weight
}
