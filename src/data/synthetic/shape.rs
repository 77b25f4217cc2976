//! Where the lids, the iris and the pupil are. Pixel `(i, j)` has its centre at `(i + 0.5, j + 0.5)`.

use super::subject::Subject;
use super::{SIZE, ease, mix};
use crate::data::eyes::{Class, Plane};

/// The share of the pupil's vertical movement that the upper lid follows, and the lower.
const LIDS_FOLLOW: [f32; 2] = [0.7, 0.35];

/// Even in the eye's corner the iris keeps this share of its width.
const LEAST_COSINE: f32 = 0.5;

/// All that changes from one instant to the next.
#[derive(Clone, Copy)]
pub(super) struct Pose {
    /// Rightward and downward, in the unit disc.
    pub(super) gaze: [f32; 2],
    /// From 0, open, to 1, shut.
    pub(super) closure: f32,
    /// The pupil's radius as a share of the iris's.
    pub(super) dilation: f32,
}

/// A subject's eye in a pose.
pub(super) struct Shape<'a> {
    pub(super) subject: &'a Subject,
    pub(super) closure: f32,
    pub(super) pupil_centre: [f32; 2],
    pub(super) pupil_radius: f32,
    /// From the eye's centre to the pupil's.
    pub(super) displacement: [f32; 2],
    /// How much a step along the displacement is stretched, because a turned iris is seen at a slant.
    foreshortening: f32,
    /// How far the middle of the upper lid and of the lower is below the line through the corners.
    lid_sags: [f32; 2],
}

impl<'a> Shape<'a> {
    pub(super) fn new(subject: &'a Subject, pose: Pose) -> Self {
        let turn = [subject.aside + pose.gaze[0] * subject.reach[0], pose.gaze[1] * subject.reach[1]];
        let displacement = turn.map(|share| share * subject.half_width);
        let closure = mix(pose.closure, 1.0, subject.droop * ease(pose.gaze[1]));
        let sine = displacement[0].hypot(displacement[1]) / subject.half_width;
        let cosine = (1.0 - sine * sine).max(LEAST_COSINE.powi(2)).sqrt();
        let upper = LIDS_FOLLOW[0] * displacement[1] - subject.upper_lid_height;
        let lower = LIDS_FOLLOW[1] * displacement[1] + subject.lower_lid_depth;
        // In a blink the upper lid does most of the travelling.
        let meeting = mix(upper, lower, 0.85);
        let rest_height = (subject.lower_lid_depth - subject.upper_lid_height) / 2.0;
        Self {
            subject,
            closure,
            pupil_centre: [
                subject.centre[0] + displacement[0],
                subject.centre[1] + rest_height + displacement[1] + subject.tilt * displacement[0],
            ],
            pupil_radius: pose.dilation * subject.iris_radius,
            displacement,
            // This is (1 / cosine - 1) / |displacement|², in a form that holds at no displacement too.
            foreshortening: 1.0 / (cosine * (1.0 + cosine) * subject.half_width.powi(2)),
            lid_sags: [upper, lower].map(|sag| mix(sag, meeting, closure)),
        }
    }

    /// The `y` of the upper lid's edge and of the lower's. Beyond the corners the upper is the lower of the two.
    pub(super) fn lids(&self, x: f32) -> [f32; 2] {
        self.lid_sags.map(|sag| self.subject.arch(x, sag))
    }

    /// A point's place on the disc of the iris, as seen from the front and from its centre.
    pub(super) fn on_iris(&self, x: f32, y: f32) -> [f32; 2] {
        let (x, y) = (x - self.pupil_centre[0], y - self.pupil_centre[1]);
        let stretch = self.foreshortening * (x * self.displacement[0] + y * self.displacement[1]);
        [x + stretch * self.displacement[0], y + stretch * self.displacement[1]]
    }

    pub(super) fn class_at(&self, x: f32, y: f32) -> Class {
        let [upper, lower] = self.lids(x);
        if y <= upper || y >= lower {
            return Class::Background;
        }
        let [across, down] = self.on_iris(x, y);
        match across.hypot(down) {
            radius if radius < self.pupil_radius => Class::Pupil,
            radius if radius < self.subject.iris_radius => Class::Iris,
            _ => Class::Sclera,
        }
    }

    pub(super) fn classes(&self) -> Plane<Class> {
        Plane::from_fn(SIZE, |x, y| self.class_at(x as f32 + 0.5, y as f32 + 0.5))
    }

    /// The largest distance between a part of this shape and the same part of another.
    pub(super) fn distance_to(&self, other: &Self) -> f32 {
        let parts = |shape: &Self| {
            [shape.pupil_centre[0], shape.pupil_centre[1], shape.pupil_radius, shape.lid_sags[0]]
        };
        parts(self).into_iter().zip(parts(other)).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    }
}

impl Subject {
    /// Where a column is between the corners: -1 at the left one and 1 at the right.
    pub(super) fn across(&self, x: f32) -> f32 {
        (x - self.centre[0]) / self.half_width
    }

    /// The `y` of a curve through both corners, whose middle is `sag` below the line between them.
    pub(super) fn arch(&self, x: f32, sag: f32) -> f32 {
        let across = self.across(x);
        self.centre[1]
            + self.tilt * (x - self.centre[0])
            + sag * (1.0 - across * across) * (1.0 + self.lean * across)
    }
}
