//! Splitting images by subject, for cross-validation and for the two domains of a data generator.
//!
//! Images of one eye are nearly alike, so a score is only honest if no subject is on both sides of a split.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::data::eyes::{EyeDataset, LabelledImage};
use crate::models::scoring::mean;
use crate::train::Metrics;

/// The subject of each of some images. There are at least two subjects.
///
/// ```
/// use oculograd::models::cyclegan::Subjects;
/// use oculograd::{Rng, data::synthetic};
///
/// let data = synthetic::eye_dataset(3, 1, &mut Rng::new(0));
/// let images = data.train.iter().chain(&data.val);
/// let subjects = Subjects::of(images, |name| name.strip_prefix("synthetic_"))?;
/// for (subject, fold) in subjects.folds(&data) {
///     // Train a `SegmentationTask` on each fold, and give its metrics to `mean_over_folds`.
///     assert_eq!(fold.train.len(), 3);
///     assert_eq!(fold.val[0].name(), format!("synthetic_{subject}"));
/// }
/// # Ok::<(), oculograd::models::cyclegan::SubjectError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Subjects {
    names: Vec<String>,
    /// From the name of an image to an index into `names`.
    index_by_image: HashMap<String, usize>,
}

/// Why images could not be split by subject.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SubjectError {
    /// The image of this name has no subject.
    #[error("the image {0} has no subject")]
    Unmatched(String),
    /// These are all the subjects, and they are fewer than two.
    #[error("there are only {0:?}, and two subjects or more are needed")]
    TooFew(Vec<String>),
}

impl Subjects {
    /// Asks `subject_of` for the subject of each image, by the image's name.
    pub fn of<'a, S: Into<String>>(
        images: impl IntoIterator<Item = &'a LabelledImage>,
        mut subject_of: impl FnMut(&'a str) -> Option<S>,
    ) -> Result<Self, SubjectError> {
        let mut names = Vec::new();
        let mut index_by_subject: HashMap<String, usize> = HashMap::new();
        let mut index_by_image = HashMap::new();
        for image in images.into_iter().map(LabelledImage::name) {
            let subject = subject_of(image).ok_or_else(|| SubjectError::Unmatched(image.into()))?;
            let index = *index_by_subject.entry(subject.into()).or_insert_with_key(|subject| {
                names.push(subject.clone());
                names.len() - 1
            });
            index_by_image.insert(image.to_owned(), index);
        }
        if names.len() < 2 {
            return Err(SubjectError::TooFew(names));
        }
        Ok(Self { names, index_by_image })
    }

    /// The subjects, in the order of their first images.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Leave-one-subject-out cross-validation: each subject, with a data set that validates on that subject and
    /// trains on all other images of `data`, from both of its sides.
    pub fn folds(&self, data: &EyeDataset) -> impl Iterator<Item = (&str, EyeDataset)> {
        self.names.iter().enumerate().map(move |(index, name)| {
            let fold = data.leave_out(|image| self.index_of(image) == Some(index));
            (name.as_str(), fold)
        })
    }

    /// All images of `data`, with those of the last fifth of the subjects, rounded up, for validation.
    pub fn split(&self, data: &EyeDataset) -> EyeDataset {
        let first_left_out = self.names.len() - self.names.len().div_ceil(5);
        data.leave_out(|image| self.index_of(image) >= Some(first_left_out))
    }

    /// A predicate that holds for the images of every other subject, starting with the first. It picks domain A
    /// of a [`GenerationTask`](super::GenerationTask).
    pub fn every_other(self) -> impl Fn(&LabelledImage) -> bool {
        move |image| self.index_of(image).is_some_and(|index| index.is_multiple_of(2))
    }

    fn index_of(&self, image: &LabelledImage) -> Option<usize> {
        self.index_by_image.get(image.name()).copied()
    }
}

/// A predicate that holds for the first half of `images`, rounded up. It takes the place of
/// [`Subjects::every_other`] if the subjects are not known, since sorted names tend to keep a subject together.
pub fn first_half(images: &[LabelledImage]) -> impl Fn(&LabelledImage) -> bool + use<> {
    let half = &images[..images.len().div_ceil(2)];
    let names: HashSet<String> = half.iter().map(|image| image.name().into()).collect();
    move |image| names.contains(image.name())
}

/// The mean of each metric over the folds that have it. Every fold counts the same, whatever its size.
pub fn mean_over_folds(folds: &[Metrics]) -> Metrics {
    let names: BTreeSet<&String> = folds.iter().flat_map(Metrics::keys).collect();
    let mean_of = |name: &String| mean(folds.iter().filter_map(|metrics| *metrics.get(name)?));
    names.into_iter().map(|name| (name.clone(), mean_of(name))).collect()
}
