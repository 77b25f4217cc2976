//! The augmentations by name, and those that move an image together with its label.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Class, GreyImage, LabelledImage, Plane, Size, corrupt};
use crate::Rng;

/// The largest shift, as a share of the image's side.
const MAX_SHIFT: f64 = 0.1;
const MAX_ZOOM: f64 = 1.3;
const MAX_TURN_DEGREES: f64 = 30.0;

/// A random change of a training image. The first three move its label too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Augment {
    /// A horizontal and a vertical flip, each with probability 0.5.
    Flip,
    /// A shift of up to 10% along each axis. The margin that it opens is noise, labelled as background.
    Shift,
    /// A zoom of up to 1.3 either way, a turn of up to 30 degrees, a shift of up to 10%, and with probability 0.5 a
    /// horizontal flip. Unless [`Shift`](Self::Shift) is on too, the margin repeats the image's edge.
    Scale,
    /// Another contrast, brightness and gamma.
    Contrast,
    /// A blurred second image is added.
    Reflections,
    /// One to four squares and ellipses, each filled with a grey or with noise.
    Shapes,
    /// A Gaussian blur with a deviation of 1 to 1.2 pixels.
    Blur,
    /// Noise of up to 20% of the range.
    Noise,
}

impl Augment {
    /// All of the paper's for segmentation.
    pub const PAPER: [Self; 6] =
        [Self::Flip, Self::Shift, Self::Reflections, Self::Shapes, Self::Blur, Self::Noise];
}

/// Some augmentations, with what they need. They work at the image's own size.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Augmentation {
    /// Those that are on.
    pub augments: BTreeSet<Augment>,
    /// The probability of each that leaves the label where it is.
    pub chance: f64,
    /// What is reflected in the eye. Without any, rooms of lamps and windows are made up.
    pub scenes: Vec<GreyImage>,
}

impl Augmentation {
    /// These augmentations, with a chance of 0.5 and made-up reflections.
    pub fn of(augments: impl IntoIterator<Item = Augment>) -> Self {
        Self { augments: augments.into_iter().collect(), chance: 0.5, scenes: Vec::new() }
    }

    /// A copy of `sample` that is moved together with its label, and then [corrupted](Self::corrupt).
    pub fn apply(&self, sample: &LabelledImage, rng: &mut Rng) -> LabelledImage {
        let movement = Movement::draw(sample.image.size(), &self.augments, rng);
        LabelledImage {
            name: sample.name.clone(),
            image: self.corrupt(&movement.image(&sample.image, rng), rng),
            classes: movement.classes(&sample.classes),
            kind: sample.kind,
        }
    }

    /// A copy of `image` that is only moved.
    pub fn move_image(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
        Movement::draw(image.size(), &self.augments, rng).image(image, rng)
    }

    /// Those of the augmentations that leave the label where it is.
    pub fn corruptions(&self) -> impl Iterator<Item = Augment> {
        self.augments.range(Augment::Contrast..).copied()
    }

    /// A copy of `image` in which nothing has moved.
    pub fn corrupt(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
        let mut tones = image.tones();
        for augment in self.corruptions() {
            if rng.chance(self.chance) {
                tones = corrupt::apply(augment, &tones, &self.scenes, rng);
            }
        }
        tones.greys()
    }
}

/// An affine map from each pixel to its source, about the image's centre.
struct Movement {
    rows: [[f32; 2]; 2],
    shift: [f32; 2],
    size: Size,
    noisy_margin: bool,
}

impl Movement {
    fn draw(size: Size, augments: &BTreeSet<Augment>, rng: &mut Rng) -> Self {
        let on = |augment| augments.contains(&augment);
        let [across, down] = [on(Augment::Flip) || on(Augment::Scale), on(Augment::Flip)]
            .map(|may_flip| if may_flip && rng.chance(0.5) { -1.0 } else { 1.0 });
        let shift = [size.width, size.height].map(|length| {
            let most = if on(Augment::Shift) || on(Augment::Scale) {
                (length as f64 * MAX_SHIFT) as usize
            } else {
                0
            };
            rng.integer(0..=2 * most) as f32 - most as f32
        });
        let [zoom, turn] = [(); 2].map(|()| if on(Augment::Scale) { rng.uniform(-1.0, 1.0) } else { 0.0 });
        let (zoom, (sine, cosine)) = (MAX_ZOOM.powf(zoom), (turn * MAX_TURN_DEGREES).to_radians().sin_cos());
        let rows = [[across * cosine, -down * sine], [across * sine, down * cosine]];
        Self {
            rows: rows.map(|row| row.map(|x| (zoom * x) as f32)),
            shift,
            size,
            noisy_margin: on(Augment::Shift),
        }
    }

    /// Where a pixel comes from, unless it is in a noisy margin.
    fn source(&self, x: usize, y: usize) -> Option<[f32; 2]> {
        let middle = [self.size.width, self.size.height].map(|length| (length - 1) as f32 / 2.0);
        let (x, y) = (x as f32 - middle[0], y as f32 - middle[1]);
        let source = [0, 1].map(|axis| self.rows[axis][0] * x + self.rows[axis][1] * y + self.shift[axis]);
        let inside = !self.noisy_margin || (0..2).all(|axis| source[axis].abs() <= middle[axis] + 0.5);
        inside.then(|| [0, 1].map(|axis| source[axis].clamp(-middle[axis], middle[axis]) + middle[axis]))
    }

    fn image(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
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

    fn classes(&self, classes: &Plane<Class>) -> Plane<Class> {
        let nearest = |[x, y]: [f32; 2]| classes[(x.round() as usize, y.round() as usize)];
        Plane::from_fn(self.size, |x, y| self.source(x, y).map_or(Class::Background, nearest))
    }
}
