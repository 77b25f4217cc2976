//! The numbers that people want of a segmented eye.

use crate::data::eyes::{Ellipse, EyeMasks, Mask};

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
}

impl EyeMeasurements {
    /// Measures predicted or labelled masks.
    pub fn of(masks: &EyeMasks) -> Self {
        Self {
            pupil: masks.pupil.ellipse(),
            pupil_area: Some(masks.pupil.area()).filter(|&area| area > 0),
            eye_opening: masks.eye.as_ref().map(Mask::vertical_extent),
        }
    }
}
