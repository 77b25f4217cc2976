//! How near tracks come to their labels.

use serde::Serialize;

use super::Position;
use crate::Result;
use crate::data::events::{Sequence, Target};
use crate::error::ensure;
use crate::models::scoring::mean;

/// The published scores are in pixels of this size of frame, whatever the sensor.
const SCALE: [f64; 2] = [80.0, 60.0];

/// Scores over all steps of some recordings, in pixels of an 80x60 frame. One is `None` if no step counts for it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TrackScores {
    /// The share of steps with an error under 5 pixels.
    pub p5: Option<f64>,
    /// The share under 10.
    pub p10: Option<f64>,
    /// The share under 15.
    pub p15: Option<f64>,
    /// The mean error.
    pub p_error: Option<f64>,
    /// `p5` over the steps with an open eye.
    pub open_p5: Option<f64>,
    /// `p10` over those.
    pub open_p10: Option<f64>,
    /// `p15` over those.
    pub open_p15: Option<f64>,
    /// `p_error` over those.
    pub open_p_error: Option<f64>,
    /// The error of always answering the training mean.
    pub constant_error: Option<f64>,
    /// The error of answering each recording's own mean. A model that does not beat it does not follow the pupil.
    pub still_error: Option<f64>,
}

impl TrackScores {
    /// Scores one track for each labelled sequence. `training_mean` is in shares of the sensor.
    pub fn of(
        sequences: &[Sequence],
        tracks: &[Vec<Position>],
        training_mean: Option<[f64; 2]>,
    ) -> Result<Self> {
        let fit = sequences.iter().map(|sequence| sequence.targets().len()).eq(tracks.iter().map(Vec::len));
        ensure!(
            fit,
            "TrackScores::of",
            "each sequence needs a track, with one position for each of its labels"
        );
        let (mut all, mut open, mut still) = (Vec::new(), Vec::new(), Vec::new());
        for (sequence, track) in sequences.iter().zip(tracks) {
            let (sensor, own_mean) = (sequence.sensor(), mean_position(sequence.targets().iter()));
            for (target, position) in sequence.targets().iter().zip(track) {
                let answer = [position.x / f32::from(sensor.width), position.y / f32::from(sensor.height)];
                let error = distance(answer.map(f64::from), target);
                all.push(error);
                open.extend((!target.closed).then_some(error));
                still.extend(own_mean.map(|answer| distance(answer, target)));
            }
        }
        let within = |errors: &[f64], limit: f64| mean(errors.iter().map(|&error| f64::from(error < limit)));
        let targets = sequences.iter().flat_map(Sequence::targets);
        Ok(Self {
            p5: within(&all, 5.0),
            p10: within(&all, 10.0),
            p15: within(&all, 15.0),
            p_error: mean(all),
            open_p5: within(&open, 5.0),
            open_p10: within(&open, 10.0),
            open_p15: within(&open, 15.0),
            open_p_error: mean(open),
            constant_error: training_mean
                .and_then(|answer| mean(targets.map(|target| distance(answer, target)))),
            still_error: mean(still),
        })
    }
}

pub(super) fn mean_position<'a>(targets: impl Iterator<Item = &'a Target> + Clone) -> Option<[f64; 2]> {
    Some([mean(targets.clone().map(|target| target.x.into()))?, mean(targets.map(|target| target.y.into()))?])
}

fn distance([x, y]: [f64; 2], target: &Target) -> f64 {
    (SCALE[0] * (x - f64::from(target.x))).hypot(SCALE[1] * (y - f64::from(target.y)))
}
