//! The metrics of masks against their labels, at the size of the source image.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::data::eyes::{CentreLabels, EyeMasks};
use crate::models::scoring::mean;
use crate::{Error, Result};

const DETECTION_PIXELS: f64 = 5.0;

/// How the masks of one image compare with its label.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ImageScore {
    /// The pupil's intersection over union, and 1 if both masks are empty, unless the label is a centre.
    pub pupil_jaccard: Option<f64>,
    /// The same for the eye between the lids, if both sides mark it.
    pub eyelid_jaccard: Option<f64>,
    /// Whether the label has a pupil.
    pub has_pupil: bool,
    /// The distance between the two centroids in pixels, if both sides have a pupil.
    pub centre_error: Option<f64>,
}

impl ImageScore {
    /// Fails if the sizes differ.
    pub fn of(predicted: &EyeMasks, label: &EyeMasks) -> Result<Self> {
        let eyes = predicted.eye.as_ref().zip(label.eye.as_ref());
        Ok(Self {
            pupil_jaccard: Some(predicted.pupil.jaccard(&label.pupil)?),
            eyelid_jaccard: eyes.map(|(predicted, label)| predicted.jaccard(label)).transpose()?,
            ..Self::of_centre(predicted, label.pupil.centroid())
        })
    }

    /// Against a label that gives only the pupil's centre, if there is a pupil.
    pub fn of_centre(predicted: &EyeMasks, centre: Option<[f64; 2]>) -> Self {
        Self::of_centres(predicted.pupil.centroid(), centre)
    }

    fn of_centres(found: Option<[f64; 2]>, centre: Option<[f64; 2]>) -> Self {
        let centre_error = found.zip(centre).map(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1]));
        Self { pupil_jaccard: None, eyelid_jaccard: None, has_pupil: centre.is_some(), centre_error }
    }
}

/// Scores over many images. A score is `None` if it applies to no image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MaskScores {
    /// The mean over all images.
    pub pupil_jaccard: Option<f64>,
    /// The mean over all images, if lids are marked.
    pub eyelid_jaccard: Option<f64>,
    /// The mean over the pupils that were found.
    pub centre_error: Option<f64>,
    /// The share of labelled pupils that were found within 5 pixels.
    pub detection_5px: Option<f64>,
}

impl MaskScores {
    /// Aggregates the scores of single images.
    pub fn of(images: &[ImageScore]) -> Self {
        let detected = |image: &ImageScore| image.centre_error.is_some_and(|error| error <= DETECTION_PIXELS);
        Self {
            pupil_jaccard: mean(images.iter().filter_map(|image| image.pupil_jaccard)),
            eyelid_jaccard: mean(images.iter().filter_map(|image| image.eyelid_jaccard)),
            centre_error: mean(images.iter().filter_map(|image| image.centre_error)),
            detection_5px: mean(
                images.iter().filter(|image| image.has_pupil).map(|image| detected(image).into()),
            ),
        }
    }
}

/// Scores the masks of a sequence of images against a file of [pupil centres](CentreLabels).
#[derive(Debug)]
pub struct CentreScorer {
    path: PathBuf,
    labels: CentreLabels,
    /// The file and the pupil of each image so far. Only all of them tell how the labels count.
    names: Vec<Option<String>>,
    found: Vec<Option<[f64; 2]>>,
}

impl CentreScorer {
    /// Reads the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let labels = CentreLabels::read(&path)?;
        Ok(Self { path: path.as_ref().into(), labels, names: Vec::new(), found: Vec::new() })
    }

    /// Takes the masks of the next image, and the name of its file unless it is a video's frame.
    pub fn add(&mut self, file_name: Option<&str>, predicted: &EyeMasks) {
        self.names.push(file_name.map(String::from));
        self.found.push(predicted.pupil.centroid());
    }

    /// The same for a damaged image, which counts as a miss.
    pub fn add_damaged(&mut self, file_name: Option<&str>) {
        self.names.push(file_name.map(String::from));
        self.found.push(None);
    }

    /// The scores of the images that have a centre. Fails if the file seems to be about other images: a centre
    /// matched none, or its format has a centre for every frame and some image got none.
    pub fn finish(self) -> Result<Vec<ImageScore>> {
        let labelled = self.labels.count();
        let pairs = self.labels.for_frames(&self.names).into_iter().zip(self.found);
        let scores =
            Vec::from_iter(pairs.filter_map(|(label, found)| Some(ImageScore::of_centres(found, label?))));
        let matched = scores.len();
        let images = self.names.len();
        if matched != labelled || (self.labels.covers_every_frame() && labelled != images) {
            let problem =
                format!("its {labelled} centres fit {matched} of the {images} images, so nothing is scored");
            return Err(Error::file(self.path, problem));
        }
        Ok(scores)
    }
}
