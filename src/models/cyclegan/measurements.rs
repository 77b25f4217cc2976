//! Measurements of a segmented eye: its pupil, its opening, and blinks.

use crate::data::eyes::{Ellipse, EyeMasks, Mask};

/// An eye whose opening is a smaller fraction of its width counts as closed.
const MIN_OPENING: f64 = 0.15;

/// The measurements of an eye, in the pixels of its image.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct EyeMeasurements {
    /// The ellipse with the pupil's centroid and second moments, if there is a pupil.
    pub pupil: Option<Ellipse>,
    /// The pupil's area in pixels, if there is a pupil.
    pub pupil_area: Option<usize>,
    /// The widest gap from the upper lid down to the lower: 0 for a closed eye, and `None` if lids are not marked.
    pub eye_opening: Option<usize>,
    /// Whether no pupil shows, or the opening is under 15% of the eye's width.
    pub blink: bool,
}

impl EyeMeasurements {
    /// Measures predicted or labelled masks.
    pub fn of(masks: &EyeMasks) -> Self {
        let pupil = masks.pupil.ellipse();
        let eye_opening = masks.eye.as_ref().map(Mask::vertical_extent);
        let is_slit =
            |(opening, eye): (usize, &Mask)| (opening as f64) < MIN_OPENING * eye.horizontal_extent() as f64;
        Self {
            pupil,
            pupil_area: Some(masks.pupil.area()).filter(|&area| area > 0),
            eye_opening,
            blink: pupil.is_none() || eye_opening.zip(masks.eye.as_ref()).is_some_and(is_slit),
        }
    }
}
