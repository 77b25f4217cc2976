//! What the values in a set of labels mean.

use std::collections::BTreeMap;
use std::path::Path;

use crate::data::eyes::{Class, LabelKind, Plane};
use crate::{Error, Result};

impl LabelKind {
    /// The kind of a whole set, from the [`nonzero_values`] of each of its files.
    ///
    /// One file cannot tell: a nearly closed eye shows only 0 and 1, just as a pupil mask may.
    pub(super) fn infer<'a>(files: impl IntoIterator<Item = (&'a Path, Vec<u8>)>) -> Result<Self> {
        let mut first_with = BTreeMap::new();
        for (path, values) in files {
            if values.len() > 1 && values.contains(&255) {
                let problem = format!("the label mixes the values {values:?}; expected 0 to 3, or 0 and 255");
                return Err(Error::file(path, problem));
            }
            for value in values {
                first_with.entry(value).or_insert(path);
            }
        }
        match (first_with.get(&255), first_with.get(&2).or(first_with.get(&3))) {
            (Some(mask), Some(classes)) => Err(Error::file(
                mask,
                format!(
                    "a mask of 0 and 255, but {} has classes 0 to 3; a set has one kind",
                    classes.display()
                ),
            )),
            (None, Some(_)) if first_with.len() > 1 => Ok(Self::FourClasses),
            _ => Ok(Self::PupilOnly),
        }
    }

    /// The values of a label file of this kind: the classes, or 0 and 255 for the pupil alone.
    pub fn stored(self, classes: &Plane<Class>) -> Plane<u8> {
        classes.map(|class| match self {
            Self::FourClasses => class as u8,
            Self::PupilOnly => u8::MAX * u8::from(class == Class::Pupil),
        })
    }

    /// What a value in a label file stands for.
    pub(super) fn class(self, value: u8) -> Class {
        match (self, value) {
            (_, 0) => Class::Background,
            (Self::FourClasses, 1) => Class::Sclera,
            (Self::FourClasses, 2) => Class::Iris,
            _ => Class::Pupil,
        }
    }
}

/// The values other than 0 that a label holds, smallest first.
pub(super) fn nonzero_values(label: &Plane<u8>) -> Vec<u8> {
    [1, 2, 3, 255].into_iter().filter(|value| label.pixels().contains(value)).collect()
}
