//! Pupil dilation and blinks, as maps from each pixel to its source.

use crate::Rng;
use crate::data::eyes::plane::round_to_index;
use crate::data::eyes::{Class, Ellipse, Plane};
use crate::data::random::uniform;

/// A dilation moves nothing beyond this many of the pupil's radii, which is about where the iris ends.
const DILATION_RADIUS: f32 = 2.2;

/// A pupil that grows or shrinks, with the iris compressed or stretched to fit. Without this, a network learns to
/// guess the pupil's size from that of the iris.
pub(super) struct Dilation {
    centre: [f32; 2],
    /// The matrix that maps the pupil's ellipse to the unit circle.
    axes: [[f32; 2]; 2],
    factor: f32,
}

impl Dilation {
    pub fn random(Ellipse { centre, semi_major, semi_minor, angle }: Ellipse, rng: &mut Rng) -> Self {
        let (sine, cosine) = angle.sin_cos();
        let axes = [[cosine / semi_major, sine / semi_major], [-sine / semi_minor, cosine / semi_minor]];
        let to_f32 = |pair: [f64; 2]| pair.map(|x| x as f32);
        Self {
            centre: to_f32(centre),
            axes: axes.map(to_f32),
            factor: uniform(0.45f32.ln(), 1.5f32.ln(), rng).exp(),
        }
    }

    #[inline]
    pub fn source(&self, pixel: [f32; 2]) -> [f32; 2] {
        let dx = pixel[0] - self.centre[0];
        let dy = pixel[1] - self.centre[1];
        let along = self.axes[0][0] * dx + self.axes[0][1] * dy;
        let across = self.axes[1][0] * dx + self.axes[1][1] * dy;
        let scale = match (along * along + across * across).sqrt() {
            radius if radius >= DILATION_RADIUS => return pixel,
            radius if radius <= self.factor => 1.0 / self.factor,
            radius => {
                (1.0 + (radius - self.factor) * (DILATION_RADIUS - 1.0) / (DILATION_RADIUS - self.factor))
                    / radius
            }
        };
        [self.centre[0] + scale * dx, self.centre[1] + scale * dy]
    }
}

/// The skin above the eye, stretched down over it. Sets of labelled eyes rarely show a closed one, and a network
/// that has never seen one finds a pupil in anything.
pub(super) struct Blink {
    /// For each column, the last row above the eye and the first below it.
    lids: Vec<[f32; 2]>,
}

impl Blink {
    /// Covers an ellipse a little larger than the eye. `None` if no eye shows, or no skin is above it.
    pub fn random(classes: &Plane<Class>, rng: &mut Rng) -> Option<Self> {
        let Ellipse { centre, semi_major, semi_minor, angle } =
            classes.map(|class| class != Class::Background).ellipse()?;
        let enlargement = rng.uniform(1.1, 1.3);
        let (sine, cosine) = angle.sin_cos();
        let half_height = enlargement * (semi_major * sine).hypot(semi_minor * cosine);
        let half_width = enlargement * (semi_major * cosine).hypot(semi_minor * sine);
        let column = |x: usize| {
            let gap = half_height * (1.0 - ((x as f64 - centre[0]) / half_width).powi(2)).max(0.0).sqrt();
            [centre[1] - gap, centre[1] + gap].map(|row| row as f32)
        };
        (centre[1] > half_height).then(|| Self { lids: (0..classes.size().width).map(column).collect() })
    }

    pub fn source(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let [above, below] = self.lids[round_to_index(x).min(self.lids.len() - 1)];
        [x, if y < below { y * above / below } else { y }]
    }
}
