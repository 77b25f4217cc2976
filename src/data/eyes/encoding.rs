//! The three-channel encoding of Fuhl et al., between images with masks and a network's values.

use super::{EyeMasks, GreyImage, LabelKind, Mask, Plane, Size};
use crate::error::ensure;
use crate::{Error, Result};

const MAX_SIDE: usize = 4096;

/// Turns images of any size into square arrays of shape `(3, side, side)` in `[-1, 1]`, and back into masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    square: Size,
    kind: LabelKind,
}

impl Encoding {
    /// The encoding at `side` pixels, from 1 to 4,096, for a network that is trained on labels of `kind`.
    pub fn new(side: usize, kind: LabelKind) -> Result<Self> {
        ensure!(
            (1..=MAX_SIDE).contains(&side),
            "Encoding::new",
            "the side must be 1 to {MAX_SIDE}, not {side}"
        );
        Ok(Self { square: Size { width: side, height: side }, kind })
    }

    /// The channels, rows and columns of an encoded image.
    pub fn shape(&self) -> [usize; 3] {
        [3, self.square.height, self.square.width]
    }

    /// What the network is given: the grey image in all three channels.
    pub fn input(&self, image: &GreyImage) -> Vec<f32> {
        self.grey_channel(image).repeat(3)
    }

    /// What the network should answer: the grey image in red, the pupil in green, and the visible eye in blue,
    /// which is empty if the pupil alone is marked.
    pub fn target(&self, image: &GreyImage, masks: &EyeMasks) -> Vec<f32> {
        let blue = match (&masks.eye, self.kind) {
            (Some(eye), LabelKind::FourClasses) => self.mask_channel(eye),
            _ => vec![-1.0; self.square.pixels()],
        };
        [self.grey_channel(image), self.mask_channel(&masks.pupil), blue].concat()
    }

    /// The masks in a network's `output`: scaled to the `source` image's size, then cut at `threshold`, which is
    /// on `[0, 1]`.
    pub fn decode(&self, output: &[f32], source: Size, threshold: f32) -> Result<EyeMasks> {
        const OP: &str = "Encoding::decode";
        let pixels = self.square.pixels();
        ensure!(
            output.len() == 3 * pixels,
            OP,
            "{} values do not make shape {:?}",
            output.len(),
            self.shape()
        );
        ensure!((0.0..=1.0).contains(&threshold), OP, "the threshold must be 0 to 1, not {threshold}");
        source.checked().map_err(|problem| Error::invalid(OP, problem))?;

        let mask = |channel: usize| {
            let values = &output[channel * pixels..][..pixels];
            let scores = Plane::from_fn(self.square, |x, y| (values[y * self.square.width + x] + 1.0) / 2.0);
            scores.resized(source).map(|score| score > threshold)
        };
        Ok(EyeMasks { pupil: mask(1), eye: (self.kind == LabelKind::FourClasses).then(|| mask(2)) })
    }

    fn grey_channel(&self, image: &GreyImage) -> Vec<f32> {
        let small = image.map(|grey| f32::from(grey) / 255.0).resized(self.square);
        small.pixels().iter().map(|brightness| 2.0 * brightness - 1.0).collect()
    }

    /// The edge stays hard, since a high threshold would eat into a soft one.
    fn mask_channel(&self, mask: &Mask) -> Vec<f32> {
        let coverage = mask.map(f32::from).resized(self.square);
        coverage.pixels().iter().map(|&share| if share >= 0.5 { 1.0 } else { -1.0 }).collect()
    }
}
