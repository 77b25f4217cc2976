//! Random changes of training images.

mod geometric;
mod lighting;
mod photometric;
mod warps;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use geometric::Movement;
use warps::{Blink, Dilation};

use super::{GreyImage, LabelKind, LabelledImage};
use crate::Rng;

const DILATION_CHANCE: f64 = 0.75;
const BLINK_CHANCE: f64 = 0.05;

/// A random change of a training image. The first five move its label too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Augment {
    /// A horizontal and a vertical flip, each with probability 0.5.
    Flip,
    /// A shift of up to 10% along each axis. The margin that it opens is noise, labelled as background.
    Shift,
    /// A zoom of up to 1.5 either way, a turn of up to 30 degrees, a shift of up to 15%, and with probability 0.5 a
    /// horizontal flip. Unless [`Shift`](Self::Shift) is on too, the margin repeats the image's edge.
    Scale,
    /// With probability 0.75, the pupil becomes 0.45 to 1.5 times as wide, and the iris gives way. It needs a label.
    Dilation,
    /// With probability 0.05, the skin above the eye is drawn down over it. It needs a label of the lids.
    Blink,
    /// Another contrast, brightness and gamma.
    Contrast,
    /// Up to two shadows, another exposure, and up to two spots of glare.
    Lighting,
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
        let mut movement = Movement::draw(sample.image.size(), &self.augments, rng);
        let on = |augment| self.augments.contains(&augment);
        if on(Augment::Blink) && sample.kind == LabelKind::FourClasses && rng.chance(BLINK_CHANCE) {
            movement.blink = Blink::draw(&sample.classes, rng);
        } else if on(Augment::Dilation) && rng.chance(DILATION_CHANCE) {
            movement.dilation = sample.masks().pupil.ellipse().map(|pupil| Dilation::draw(pupil, rng));
        }
        let sources = movement.sources();
        LabelledImage {
            name: sample.name.clone(),
            image: self.corrupt(&sources.image(&sample.image, rng), rng),
            classes: sources.classes(&sample.classes),
            kind: sample.kind,
        }
    }

    /// A copy of `image` that is only moved.
    pub fn move_image(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
        Movement::draw(image.size(), &self.augments, rng).sources().image(image, rng)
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
                tones = photometric::apply(augment, &tones, &self.scenes, rng);
            }
        }
        tones.greys()
    }
}
