//! What an eye itself does, as maps from each pixel to its source.

use crate::Rng;
use crate::data::draws::between;
use crate::data::eyes::plane::nearest;
use crate::data::eyes::{Class, Ellipse, Plane};

/// A dilation moves nothing beyond this many of the pupil's radii, which is about where the iris ends.
const DILATION_REACH: f32 = 2.2;

/// A pupil that grows or shrinks, and an iris that gives way to it. Without this, a network learns to guess the
/// pupil's size from that of the iris.
pub(super) struct Dilation {
    centre: [f32; 2],
    /// From pixels to the pupil's axes, in its radii.
    axes: [[f32; 2]; 2],
    factor: f32,
}

impl Dilation {
    pub fn draw(Ellipse { centre, semi_major, semi_minor, angle }: Ellipse, rng: &mut Rng) -> Self {
        let (sine, cosine) = angle.sin_cos();
        let axes = [[cosine / semi_major, sine / semi_major], [-sine / semi_minor, cosine / semi_minor]];
        let narrow = |pair: [f64; 2]| pair.map(|x| x as f32);
        Self {
            centre: narrow(centre),
            axes: axes.map(narrow),
            factor: between(0.45f32.ln(), 1.5f32.ln(), rng).exp(),
        }
    }

    #[inline]
    pub fn source(&self, pixel: [f32; 2]) -> [f32; 2] {
        let right = pixel[0] - self.centre[0];
        let down = pixel[1] - self.centre[1];
        let along = self.axes[0][0] * right + self.axes[0][1] * down;
        let across = self.axes[1][0] * right + self.axes[1][1] * down;
        let scale = match (along * along + across * across).sqrt() {
            radius if radius >= DILATION_REACH => return pixel,
            radius if radius <= self.factor => 1.0 / self.factor,
            radius => {
                (1.0 + (radius - self.factor) * (DILATION_REACH - 1.0) / (DILATION_REACH - self.factor))
                    / radius
            }
        };
        [self.centre[0] + scale * right, self.centre[1] + scale * down]
    }
}

/// The skin above the eye, drawn down over it. Sets of labelled eyes rarely show a closed one, and a network that has
/// never seen one finds a pupil in anything.
pub(super) struct Blink {
    /// For each column, the last row above the eye and the first below it.
    lids: Vec<[f32; 2]>,
}

impl Blink {
    /// Covers an ellipse a little larger than the eye. `None` if no eye shows, or no skin is above it.
    pub fn draw(classes: &Plane<Class>, rng: &mut Rng) -> Option<Self> {
        let Ellipse { centre, semi_major, semi_minor, angle } =
            classes.map(|class| class != Class::Background).ellipse()?;
        let reach = rng.uniform(1.1, 1.3);
        let (sine, cosine) = angle.sin_cos();
        let half_height = reach * (semi_major * sine).hypot(semi_minor * cosine);
        let half_width = reach * (semi_major * cosine).hypot(semi_minor * sine);
        let column = |x: usize| {
            let gap = half_height * (1.0 - ((x as f64 - centre[0]) / half_width).powi(2)).max(0.0).sqrt();
            [centre[1] - gap, centre[1] + gap].map(|row| row as f32)
        };
        (centre[1] > half_height).then(|| Self { lids: (0..classes.size().width).map(column).collect() })
    }

    pub fn source(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let [above, below] = self.lids[nearest(x).min(self.lids.len() - 1)];
        [x, if y < below { y * above / below } else { y }]
    }
}
