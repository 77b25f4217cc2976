//! Augmentation of an image and its label, at the image's own size.

use serde::{Deserialize, Serialize};

use super::{Class, LabelledImage, Plane, Size};
use crate::Rng;

/// The largest shift, as a share of the image's side.
const MAX_SHIFT: f64 = 0.1;

/// Which augmentations are on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Augmentation {
    /// A horizontal and a vertical flip, each with probability 0.5.
    pub flip: bool,
    /// A shift of up to 10% along each axis. The margin that it opens is noise, labelled as background.
    pub shift: bool,
}

impl Augmentation {
    /// Every one.
    pub const ALL: Self = Self { flip: true, shift: true };
    /// None at all.
    pub const NONE: Self = Self { flip: false, shift: false };

    /// A changed copy of `sample`, whose image and label have moved together.
    pub fn apply(&self, sample: &LabelledImage, rng: &mut Rng) -> LabelledImage {
        let Size { width, height } = sample.image.size();
        let movement =
            Movement { columns: self.draw_sources(width, rng), rows: self.draw_sources(height, rng) };
        LabelledImage {
            name: sample.name.clone(),
            image: movement.apply(&sample.image, || rng.integer(0..=255) as u8),
            classes: movement.apply(&sample.classes, || Class::Background),
            kind: sample.kind,
        }
    }

    /// For each position along an axis, the one that it is copied from, or `None` in the margin.
    fn draw_sources(&self, length: usize, rng: &mut Rng) -> Vec<Option<usize>> {
        let flipped = self.flip && rng.chance(0.5);
        let most = if self.shift { (length as f64 * MAX_SHIFT) as usize } else { 0 };
        let shift = rng.integer(0..=2 * most) as isize - most as isize;
        let source = |position: usize| {
            let shifted = position.checked_add_signed(shift).filter(|&shifted| shifted < length)?;
            Some(if flipped { length - 1 - shifted } else { shifted })
        };
        (0..length).map(source).collect()
    }
}

/// Where each column and each row comes from.
struct Movement {
    columns: Vec<Option<usize>>,
    rows: Vec<Option<usize>>,
}

impl Movement {
    fn apply<T: Copy>(&self, plane: &Plane<T>, mut margin: impl FnMut() -> T) -> Plane<T> {
        Plane::from_fn(plane.size(), |x, y| match self.columns[x].zip(self.rows[y]) {
            Some(source) => plane[source],
            None => margin(),
        })
    }
}
