//! The augmentations that move an image together with its label.

use std::collections::BTreeSet;

use super::warps::{Blink, Dilation};
use super::{Augment, Class, GreyImage, Plane, Size};
use crate::Rng;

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

    /// Where a pixel comes from, unless it is in a noisy margin.
    fn source(&self, x: usize, y: usize) -> Option<[f32; 2]> {
        let middle = [self.size.width, self.size.height].map(|length| (length - 1) as f32 / 2.0);
        let (x, y) = (x as f32 - middle[0], y as f32 - middle[1]);
        let source = [0, 1].map(|axis| self.rows[axis][0] * x + self.rows[axis][1] * y + self.shift[axis]);
        let inside = !self.noisy_margin || (0..2).all(|axis| source[axis].abs() <= middle[axis] + 0.5);
        let source = [0, 1].map(|axis| source[axis] + middle[axis]);
        let source = self.dilation.as_ref().map_or(source, |dilation| dilation.source(source));
        let source = self.blink.as_ref().map_or(source, |blink| blink.source(source));
        inside.then(|| [0, 1].map(|axis| source[axis].clamp(0.0, 2.0 * middle[axis])))
    }

    pub fn image(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
        Plane::from_fn(self.size, |x, y| match self.source(x, y) {
            Some([x, y]) => {
                let along = |y: f32| {
                    let [left, right] =
                        [x.floor(), x.ceil()].map(|x| f32::from(image[(x as usize, y as usize)]));
                    left + (right - left) * x.fract()
                };
                let (above, below) = (along(y.floor()), along(y.ceil()));
                (above + (below - above) * y.fract()).round() as u8
            }
            None => rng.integer(0..=255) as u8,
        })
    }

    pub fn classes(&self, classes: &Plane<Class>) -> Plane<Class> {
        let nearest = |[x, y]: [f32; 2]| classes[(x.round() as usize, y.round() as usize)];
        Plane::from_fn(self.size, |x, y| self.source(x, y).map_or(Class::Background, nearest))
    }
}
