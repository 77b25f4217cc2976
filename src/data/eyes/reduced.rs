//! Images that are kept smaller than their files, since a network sees far fewer pixels than a camera gives.

use std::borrow::Cow;
use std::sync::Arc;

use crc32fast::Hasher;

use super::{GreyImage, ImageFile, LabelledImage, Size};
use crate::Result;

/// What is remembered of an image as it was.
#[derive(Debug)]
pub(in crate::data) struct Original {
    file: Option<ImageFile>,
    checksums: Checksums,
}

impl PartialEq for Original {
    fn eq(&self, other: &Self) -> bool {
        self.checksums.identity == other.checksums.identity
    }
}

impl Eq for Original {}

/// Of an image at its full size.
#[derive(Clone, Debug)]
pub(crate) struct Checksums {
    pub image: Hasher,
    pub label: Hasher,
    /// Long enough to tell the images of any data set apart.
    pub identity: u64,
}

impl GreyImage {
    /// Of its size and its pixels.
    pub(crate) fn checksum(&self) -> Hasher {
        let mut checksum = Hasher::new();
        checksum.update(self.size().to_string().as_bytes());
        checksum.update(self.pixels());
        checksum
    }

    pub(crate) fn identity(&self) -> u64 {
        let first_half = crc32fast::hash(&self.pixels()[..self.pixels().len() / 2]);
        u64::from(self.checksum().finalize()) << 32 | u64::from(first_half)
    }
}

impl Size {
    /// The same shape with this shorter side, if that is less than half of its own.
    pub(super) fn reduced_to(self, shorter_side: usize) -> Option<Self> {
        let own = self.shorter_side();
        let scaled = |side: usize| (side * shorter_side + own / 2) / own;
        (own > 2 * shorter_side).then(|| Self { width: scaled(self.width), height: scaled(self.height) })
    }
}

impl LabelledImage {
    /// The image with this shorter side, if that is less than half of its own. `file` is where it is from.
    pub(crate) fn reduced(self, shorter_side: Option<usize>, file: Option<&ImageFile>) -> Self {
        let Some(size) = shorter_side.and_then(|side| self.image.size().reduced_to(side)) else {
            return self;
        };
        Self {
            original: Some(Arc::new(Original { file: file.cloned(), checksums: self.checksums() })),
            image: self.image.shrunk(size).into(),
            classes: self.classes.sampled(size).into(),
            ..self
        }
    }

    /// Its shorter side, if it is kept smaller than it was.
    pub(crate) fn reduced_side(&self) -> Option<usize> {
        self.original.as_ref().map(|_| self.image.size().shorter_side())
    }

    /// The image as its file has it. One that is [kept smaller](super::DatasetOptions::network_side) is read again.
    pub fn at_full_size(&self) -> Result<Cow<'_, Self>> {
        match self.original.as_ref().and_then(|original| original.file.as_ref()) {
            Some(file) => file.read_labelled().map(Cow::Owned),
            None => Ok(Cow::Borrowed(self)),
        }
    }

    pub(crate) fn checksums(&self) -> Checksums {
        match &self.original {
            Some(original) => original.checksums.clone(),
            None => Checksums {
                image: self.image.checksum(),
                label: self.kind.stored(&self.classes).checksum(),
                identity: self.image.identity(),
            },
        }
    }
}
