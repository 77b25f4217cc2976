//! The augmentations that move an image together with its label.

use std::collections::BTreeSet;

use super::Augment;
use super::warps::{Blink, Dilation};
use crate::Rng;
use crate::data::eyes::plane::{nearest, whole_and_fraction};
use crate::data::eyes::{Class, GreyImage, Plane, Size};

/// The largest shift, as a share of the image's side.
const MAX_SHIFT: f64 = 0.1;
/// The same together with a zoom.
const MAX_PAN: f64 = 0.15;
const MAX_ZOOM: f64 = 1.5;
const MAX_TURN_DEGREES: f64 = 30.0;

/// A map from each pixel to its source: an affine one about the image's centre, and then perhaps a dilation or
/// a blink.
pub(super) struct Movement {
    rows: [[f32; 2]; 2],
    shift: [f32; 2],
    size: Size,
    noisy_margin: bool,
    pub dilation: Option<Dilation>,
    pub blink: Option<Blink>,
}

impl Movement {
    pub fn draw(size: Size, augments: &BTreeSet<Augment>, rng: &mut Rng) -> Self {
        let on = |augment| augments.contains(&augment);
        let [across, down] = [on(Augment::Flip) || on(Augment::Scale), on(Augment::Flip)]
            .map(|may_flip| if may_flip && rng.chance(0.5) { -1.0 } else { 1.0 });
        let reach = if on(Augment::Scale) { MAX_PAN } else { MAX_SHIFT * f64::from(on(Augment::Shift)) };
        let shift = [size.width, size.height].map(|length| {
            let most = (length as f64 * reach) as usize;
            rng.integer(0..=2 * most) as f32 - most as f32
        });
        let [zoom, turn] = [(); 2].map(|()| if on(Augment::Scale) { rng.uniform(-1.0, 1.0) } else { 0.0 });
        let (zoom, (sine, cosine)) = (MAX_ZOOM.powf(zoom), (turn * MAX_TURN_DEGREES).to_radians().sin_cos());
        let rows = [[across * cosine, -down * sine], [across * sine, down * cosine]];
        let rows = rows.map(|row| row.map(|x| (zoom * x) as f32));
        Self { rows, shift, size, noisy_margin: on(Augment::Shift), dilation: None, blink: None }
    }

    /// Where each pixel comes from. The image and its label share this.
    pub fn sources(&self) -> Sources {
        let [middle_x, middle_y] =
            [self.size.width, self.size.height].map(|length| (length - 1) as f32 / 2.0);
        let [across, down] = self.rows;
        Sources(Plane::from_fn(self.size, |x, y| {
            let right = x as i32 as f32 - middle_x;
            let below = y as i32 as f32 - middle_y;
            let x = across[0] * right + across[1] * below + self.shift[0];
            let y = down[0] * right + down[1] * below + self.shift[1];
            if self.noisy_margin && (x.abs() > middle_x + 0.5 || y.abs() > middle_y + 0.5) {
                return None;
            }
            let source = [x + middle_x, y + middle_y];
            let source = self.dilation.as_ref().map_or(source, |dilation| dilation.source(source));
            let [x, y] = self.blink.as_ref().map_or(source, |blink| blink.source(source));
            Some([x.clamp(0.0, 2.0 * middle_x), y.clamp(0.0, 2.0 * middle_y)])
        }))
    }
}

/// For each pixel, a point inside the image that is moved, or none in a noisy margin.
pub(super) struct Sources(Plane<Option<[f32; 2]>>);

impl Sources {
    pub fn image(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
        self.0.map(|source| match source {
            Some(point) => nearest(bilinear(image, point)) as u8,
            None => rng.integer(0..=255) as u8,
        })
    }

    pub fn classes(&self, classes: &Plane<Class>) -> Plane<Class> {
        self.0.map(|source| source.map_or(Class::Background, |[x, y]| classes[(nearest(x), nearest(y))]))
    }
}

#[inline]
fn bilinear(image: &GreyImage, [x, y]: [f32; 2]) -> f32 {
    let Size { width, height } = image.size();
    let (left, x_share) = whole_and_fraction(x);
    let (top, y_share) = whole_and_fraction(y);
    let right = (left + 1).min(width - 1);
    let along = |row: usize| {
        let from = f32::from(image[(left, row)]);
        from + (f32::from(image[(right, row)]) - from) * x_share
    };
    let above = along(top);
    above + (along((top + 1).min(height - 1)) - above) * y_share
}
