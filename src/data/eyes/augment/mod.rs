//! Random changes of training images.

mod geometric;
mod lighting;
mod photometric;
mod warps;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use geometric::GeometricTransform;
use warps::{Blink, Dilation};

use super::{GreyImage, LabelKind, LabelledImage};
use crate::Rng;

const DILATION_PROBABILITY: f64 = 0.75;
const BLINK_PROBABILITY: f64 = 0.05;

/// A random change of a training image. The first five move its label too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Augment {
    /// A horizontal and a vertical flip, each with probability 0.5.
    Flip,
    /// A shift of up to 10% along each axis. The margin that it opens is noise, labelled as background.
    Shift,
    /// A zoom of up to 1.5 either way, a rotation of up to 30 degrees, a shift of up to 15%, and with probability 0.5 a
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
    /// A Gaussian blur with a standard deviation of 1 to 1.2 pixels.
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
    /// The augmentations that are enabled.
    pub augments: BTreeSet<Augment>,
    /// The probability of each of the [corruptions](Self::corruptions).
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
        let mut transform = GeometricTransform::random(sample.image.size(), &self.augments, rng);
        let enabled = |augment| self.augments.contains(&augment);
        if enabled(Augment::Blink) && sample.kind == LabelKind::FourClasses && rng.chance(BLINK_PROBABILITY) {
            transform.blink = Blink::random(&sample.classes, rng);
        } else if enabled(Augment::Dilation) && rng.chance(DILATION_PROBABILITY) {
            transform.dilation = sample.masks().pupil.ellipse().map(|pupil| Dilation::random(pupil, rng));
        }
        let grid = transform.sampling_grid();
        LabelledImage {
            name: sample.name.clone(),
            image: self.corrupt(&grid.sample_image(&sample.image, rng), rng).into(),
            classes: grid.sample_classes(&sample.classes).into(),
            original: None,
            kind: sample.kind,
        }
    }

    /// A copy of `image` with only the geometric augmentations.
    pub fn move_image(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
        GeometricTransform::random(image.size(), &self.augments, rng).sampling_grid().sample_image(image, rng)
    }

    /// The enabled photometric augmentations: those that leave the label where it is.
    pub fn corruptions(&self) -> impl Iterator<Item = Augment> {
        self.augments.range(Augment::Contrast..).copied()
    }

    /// A copy of `image` with only the photometric augmentations, the [corruptions](Self::corruptions).
    pub fn corrupt(&self, image: &GreyImage, rng: &mut Rng) -> GreyImage {
        let mut image = image.to_intensities();
        for augment in self.corruptions() {
            if rng.chance(self.chance) {
                image = photometric::apply(augment, &image, &self.scenes, rng);
            }
        }
        image.to_grey_image()
    }
}
