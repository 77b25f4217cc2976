//! Where the lids, the iris and the pupil are. Pixel `(i, j)` has its centre at `(i + 0.5, j + 0.5)`.

use super::subject::Subject;
use super::{SIZE, lerp, smoothstep};
use crate::data::eyes::{Class, Plane};

/// The fraction of the pupil's vertical movement that the upper lid follows, and the lower.
const LID_GAZE_GAINS: [f32; 2] = [0.7, 0.35];

/// Even in the eye's corner the iris keeps this fraction of its width.
const MIN_COSINE: f32 = 0.5;

/// All that changes from one instant to the next.
#[derive(Clone, Copy)]
pub(super) struct Pose {
    /// Rightward and downward, in the unit disc.
    pub(super) gaze: [f32; 2],
    /// From 0, open, to 1, shut.
    pub(super) closure: f32,
    /// The pupil's radius as a fraction of the iris's.
    pub(super) dilation: f32,
}

/// A subject's eye in a pose.
pub(super) struct PosedEye<'a> {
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

impl<'a> PosedEye<'a> {
    pub(super) fn new(subject: &'a Subject, pose: Pose) -> Self {
        let gaze = [
            subject.gaze_offset + pose.gaze[0] * subject.gaze_range[0],
            pose.gaze[1] * subject.gaze_range[1],
        ];
        let displacement = gaze.map(|fraction| fraction * subject.half_width);
        let closure = lerp(pose.closure, 1.0, subject.droop * smoothstep(pose.gaze[1]));
        let sine = displacement[0].hypot(displacement[1]) / subject.half_width;
        let cosine = (1.0 - sine * sine).max(MIN_COSINE.powi(2)).sqrt();
        let upper = LID_GAZE_GAINS[0] * displacement[1] - subject.upper_lid_height;
        let lower = LID_GAZE_GAINS[1] * displacement[1] + subject.lower_lid_depth;
        // In a blink the upper lid does most of the travelling.
        let meeting = lerp(upper, lower, 0.85);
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
            lid_sags: [upper, lower].map(|sag| lerp(sag, meeting, closure)),
        }
    }

    /// The `y` of the upper lid's edge and of the lower's. Beyond the corners the two curves have crossed.
    pub(super) fn lids(&self, x: f32) -> [f32; 2] {
        self.lid_sags.map(|sag| self.subject.lid_curve(x, sag))
    }

    /// A point relative to the centre of the iris, with the foreshortening undone.
    pub(super) fn iris_coordinates(&self, x: f32, y: f32) -> [f32; 2] {
        let x = x - self.pupil_centre[0];
        let y = y - self.pupil_centre[1];
        let stretch = self.foreshortening * (x * self.displacement[0] + y * self.displacement[1]);
        [x + stretch * self.displacement[0], y + stretch * self.displacement[1]]
    }

    pub(super) fn class_at(&self, x: f32, y: f32) -> Class {
        let [upper, lower] = self.lids(x);
        if y <= upper || y >= lower {
            return Class::Background;
        }
        let [iris_x, iris_y] = self.iris_coordinates(x, y);
        match iris_x.hypot(iris_y) {
            radius if radius < self.pupil_radius => Class::Pupil,
            radius if radius < self.subject.iris_radius => Class::Iris,
            _ => Class::Sclera,
        }
    }

    pub(super) fn classes(&self) -> Plane<Class> {
        Plane::from_fn(SIZE, |x, y| self.class_at(x as f32 + 0.5, y as f32 + 0.5))
    }

    /// The most that the pupil's centre, its radius or the upper lid differs between two poses, in pixels.
    pub(super) fn distance_to(&self, other: &Self) -> f32 {
        let parts =
            |eye: &Self| [eye.pupil_centre[0], eye.pupil_centre[1], eye.pupil_radius, eye.lid_sags[0]];
        parts(self).into_iter().zip(parts(other)).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    }
}

impl Subject {
    /// Where a column is between the corners: -1 at the left one and 1 at the right.
    pub(super) fn normalised_x(&self, x: f32) -> f32 {
        (x - self.centre[0]) / self.half_width
    }

    /// The `y` of a curve through both corners, whose middle is `sag` below the line between them.
    pub(super) fn lid_curve(&self, x: f32, sag: f32) -> f32 {
        let across = self.normalised_x(x);
        self.centre[1]
            + self.tilt * (x - self.centre[0])
            + sag * (1.0 - across * across) * (1.0 + self.lid_skew * across)
    }
}
