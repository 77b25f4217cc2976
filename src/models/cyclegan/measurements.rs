//! The numbers that people want of a segmented eye.

use crate::data::eyes::{Ellipse, EyeMasks, Mask};

const LEAST_OPENING: f64 = 0.15;

/// An eye in numbers, in the pixels of its image.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct EyeMeasurements {
    /// The ellipse with the pupil's centroid and second moments, if there is a pupil.
    pub pupil: Option<Ellipse>,
    /// The pixels of the pupil, if there are any.
    pub pupil_area: Option<usize>,
    /// The widest gap from the upper lid down to the lower: 0 for a closed eye, and `None` if lids are not marked.
    pub eye_opening: Option<usize>,
    /// Whether no pupil shows, or the opening is under 15% of the eye's width.
    pub blink: bool,
}

impl EyeMeasurements {
    /// Measures predicted or labelled masks.
    pub fn of(masks: &EyeMasks) -> Self {
        let (pupil, eye_opening) = (masks.pupil.ellipse(), masks.eye.as_ref().map(Mask::vertical_extent));
        let is_slit = |(opening, eye): (usize, &Mask)| {
            (opening as f64) < LEAST_OPENING * eye.horizontal_extent() as f64
        };
        Self {
            pupil,
            pupil_area: Some(masks.pupil.area()).filter(|&area| area > 0),
            eye_opening,
            blink: pupil.is_none() || eye_opening.zip(masks.eye.as_ref()).is_some_and(is_slit),
        }
    }
}
