//! The three-channel encoding of Fuhl et al., between images with masks and a network's values.

mod contrast;

use contrast::contrast_views;

use super::{EyeMasks, GreyImage, LabelKind, Mask, Plane, Size};
use crate::error::ensure;
use crate::{Error, Result};

const OP: &str = "Encoding::decode";
const MAX_SIDE: usize = 4096;

/// Turns images of any size into square arrays of shape `(3, side, side)` in `[-1, 1]`, and back into masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    square: Size,
    kind: LabelKind,
    soft_edges: bool,
    contrast_views: bool,
}

impl Encoding {
    /// The encoding at `side` pixels, from 1 to 4,096, for a network that is trained on labels of `kind`.
    pub fn new(side: usize, kind: LabelKind) -> Result<Self> {
        ensure!(
            (1..=MAX_SIDE).contains(&side),
            "Encoding::new",
            "the side must be 1 to {MAX_SIDE}, not {side}"
        );
        Ok(Self {
            square: Size { width: side, height: side },
            kind,
            soft_edges: false,
            contrast_views: false,
        })
    }

    /// The same, with masks that hold the fraction of each pixel that they cover. That keeps a small pupil's edge to
    /// a fraction of a pixel, but a threshold above 0.5 eats into it.
    pub fn with_soft_edges(self) -> Self {
        Self { soft_edges: true, ..self }
    }

    /// The same, with inputs whose second and third channels show each pixel's contrast: against the whole image, and
    /// against its neighbourhood.
    pub fn with_contrast_views(self) -> Self {
        Self { contrast_views: true, ..self }
    }

    /// The channels, rows and columns of an encoded image.
    pub fn shape(&self) -> [usize; 3] {
        [3, self.square.height, self.square.width]
    }

    /// What the network is given: the grey image in all three channels, unless there are
    /// [contrast views](Self::with_contrast_views).
    pub fn input(&self, image: &GreyImage) -> Vec<f32> {
        let resized = image.to_intensities().resized(self.square);
        if !self.contrast_views {
            return to_signed_range(&resized).repeat(3);
        }
        let [whole, local] = contrast_views(&resized);
        [&to_signed_range(&resized), whole.pixels(), local.pixels()].concat()
    }

    /// What the network should answer: the grey image in red, the pupil in green, and the visible eye in blue,
    /// which is empty if the pupil alone is marked.
    pub fn target(&self, image: &GreyImage, masks: &EyeMasks) -> Vec<f32> {
        let blue = match (&masks.eye, self.kind) {
            (Some(eye), LabelKind::FourClasses) => self.mask_channel(eye),
            _ => vec![-1.0; self.square.pixels()],
        };
        let red = to_signed_range(&image.to_intensities().resized(self.square));
        let green = self.mask_channel(&masks.pupil);
        [red, green, blue].concat()
    }

    /// The masks in a network's `output`: scaled to the `source` image's size, then cut at `threshold`, which is
    /// on `[0, 1]`.
    pub fn decode(&self, output: &[f32], source: Size, threshold: f32) -> Result<EyeMasks> {
        ensure!((0.0..=1.0).contains(&threshold), OP, "the threshold must be 0 to 1, not {threshold}");
        let mask = |channel| Ok(self.channel(output, channel, source)?.map(|score| score > threshold));
        Ok(EyeMasks {
            pupil: mask(1)?,
            eye: (self.kind == LabelKind::FourClasses).then(|| mask(2)).transpose()?,
        })
    }

    /// The grey image in the red channel of a network's `output`, scaled to the `source` image's size.
    pub fn decode_image(&self, output: &[f32], source: Size) -> Result<GreyImage> {
        Ok(self.channel(output, 0, source)?.to_grey_image())
    }

    /// One channel of `output`, mapped to `[0, 1]` and resized to `source`.
    fn channel(&self, output: &[f32], channel: usize, source: Size) -> Result<Plane<f32>> {
        let pixels = self.square.pixels();
        ensure!(
            output.len() == 3 * pixels,
            OP,
            "{} values do not make shape {:?}",
            output.len(),
            self.shape()
        );
        source.checked().map_err(|problem| Error::invalid(OP, problem))?;
        let values = &output[channel * pixels..][..pixels];
        let plane = Plane::from_fn(self.square, |x, y| (values[y * self.square.width + x] + 1.0) / 2.0);
        Ok(plane.resized(source))
    }

    fn mask_channel(&self, mask: &Mask) -> Vec<f32> {
        let coverage = mask.map(f32::from).resized(self.square);
        to_signed_range(&if self.soft_edges { coverage } else { coverage.map(f32::round) })
    }
}

/// Maps `[0, 1]` to `[-1, 1]`.
fn to_signed_range(plane: &Plane<f32>) -> Vec<f32> {
    plane.pixels().iter().map(|value| 2.0 * value - 1.0).collect()
}
