//! An image together with what each of its pixels shows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::reduced::Original;
use super::{GreyImage, Mask, Plane};
use crate::Result;
use crate::data::events::Region;
use crate::error::ensure;

/// What a pixel shows. The numbers are those of label files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Skin, lashes, and whatever is not marked.
    Background = 0,
    /// The white of the eye.
    Sclera = 1,
    /// The iris.
    Iris = 2,
    /// The pupil.
    Pupil = 3,
}

/// What the labels of a set mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LabelKind {
    /// Background, sclera, iris and pupil, and with them the opening between the lids.
    FourClasses,
    /// The pupil alone.
    PupilOnly,
}

impl LabelKind {
    /// The values of a label file of this kind: the classes, or 0 and 255 for the pupil alone.
    pub fn stored(self, classes: &Plane<Class>) -> Plane<u8> {
        match self {
            Self::FourClasses => classes.map(|class| class as u8),
            Self::PupilOnly => classes.map(|class| u8::MAX * u8::from(class == Class::Pupil)),
        }
    }
}

/// Where the pupil and the eye are, by a label or by a network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EyeMasks {
    /// The visible part of the pupil.
    pub pupil: Mask,
    /// All that shows between the lids, pupil included. `None` if the pupil alone is marked.
    pub eye: Option<Mask>,
}

impl EyeMasks {
    pub(super) fn from_classes(classes: &Plane<Class>, kind: LabelKind) -> Self {
        Self {
            pupil: classes.map(|class| class == Class::Pupil),
            eye: (kind == LabelKind::FourClasses).then(|| classes.map(|class| class != Class::Background)),
        }
    }

    /// The masks as a label, in which the iris counts as sclera. Fails if their sizes differ.
    pub fn classes(&self) -> Result<Plane<Class>> {
        let eye = self.eye.as_ref().unwrap_or(&self.pupil);
        ensure!(
            eye.size() == self.pupil.size(),
            "EyeMasks",
            "the masks are {} and {}",
            self.pupil.size(),
            eye.size()
        );
        Ok(Plane::from_fn(eye.size(), |x, y| match (self.pupil[(x, y)], eye[(x, y)]) {
            (true, _) => Class::Pupil,
            (_, true) => Class::Sclera,
            _ => Class::Background,
        }))
    }

    /// The same with nothing outside `region`.
    pub fn within(&self, region: Region) -> Result<Self> {
        self.each(|mask| Ok(mask.cropped(region)?.placed(region, mask.size())))
    }

    pub(crate) fn each(&self, change: impl Fn(&Mask) -> Result<Mask>) -> Result<Self> {
        Ok(Self { pupil: change(&self.pupil)?, eye: self.eye.as_ref().map(change).transpose()? })
    }

    /// The kind of label that the masks amount to.
    pub fn kind(&self) -> LabelKind {
        if self.eye.is_some() { LabelKind::FourClasses } else { LabelKind::PupilOnly }
    }
}

/// An image and a label of the same size. Clones share their pixels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelledImage {
    pub(in crate::data) name: String,
    pub(in crate::data) image: Arc<GreyImage>,
    pub(in crate::data) classes: Arc<Plane<Class>>,
    pub(in crate::data) kind: LabelKind,
    /// If it is kept smaller than it was.
    pub(in crate::data) original: Option<Arc<Original>>,
}

impl LabelledImage {
    /// Joins an image and its label. Fails if their sizes differ.
    pub fn new(
        name: impl Into<String>,
        image: GreyImage,
        classes: Plane<Class>,
        kind: LabelKind,
    ) -> Result<Self> {
        let size = image.size();
        let label_size = classes.size();
        ensure!(size == label_size, "LabelledImage::new", "the image is {size} and the label {label_size}");
        Ok(Self { name: name.into(), image: image.into(), classes: classes.into(), kind, original: None })
    }

    /// What the image is called: the stem of its file, if it came from one.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The image.
    pub fn image(&self) -> &GreyImage {
        &self.image
    }

    /// The class of each pixel.
    pub fn classes(&self) -> &Plane<Class> {
        &self.classes
    }

    /// What the label marks.
    pub fn kind(&self) -> LabelKind {
        self.kind
    }

    /// The label as masks.
    pub fn masks(&self) -> EyeMasks {
        EyeMasks::from_classes(&self.classes, self.kind)
    }
}
