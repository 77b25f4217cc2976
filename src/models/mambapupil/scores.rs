//! The metrics of tracks against their labels.

use serde::Serialize;

use super::position::SCORED_SIZE;
use super::{Position, Status};
use crate::Result;
use crate::data::events::{Sequence, Target};
use crate::error::ensure;
use crate::models::scoring::mean;

/// Scores over all positions of some tracks, in pixels of an 80x60 frame. A score is `None` if it applies to
/// no position.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TrackScores {
    /// The share of positions with an error under 5 pixels.
    pub p5: Option<f64>,
    /// The share under 10.
    pub p10: Option<f64>,
    /// The share under 15.
    pub p15: Option<f64>,
    /// The mean error.
    pub p_error: Option<f64>,
    /// `p5` where the eye is labelled open.
    pub open_p5: Option<f64>,
    /// `p10` where the eye is labelled open.
    pub open_p10: Option<f64>,
    /// `p15` where the eye is labelled open.
    pub open_p15: Option<f64>,
    /// `p_error` where the eye is labelled open.
    pub open_p_error: Option<f64>,
    /// The share of positions whose status is [`Status::Ok`].
    pub ok_share: Option<f64>,
    /// `p_error` over the positions whose status is [`Status::Ok`].
    pub ok_p_error: Option<f64>,
    /// Where the eye is labelled closed, the share that is predicted closed.
    pub closed_recall: Option<f64>,
    /// Where it is predicted closed, the share that is labelled closed.
    pub closed_precision: Option<f64>,
    /// The error of always predicting the training mean.
    pub constant_error: Option<f64>,
    /// The error of predicting each recording's own mean. A model that does not beat it does not follow the pupil.
    pub still_error: Option<f64>,
}

/// A position beside its label.
struct ScoredPosition {
    target: Target,
    status: Status,
    error: f64,
}

impl TrackScores {
    /// Scores one track for each labelled sequence, leaving out the positions that its labels do not cover.
    /// `training_mean` is in fractions of the frame.
    pub fn of(
        sequences: &[Sequence],
        tracks: &[Vec<Position>],
        training_mean: Option<[f64; 2]>,
    ) -> Result<Self> {
        ensure!(sequences.len() == tracks.len(), "TrackScores::of", "each sequence needs one track");
        let mut all = Vec::new();
        let mut still = Vec::new();
        for (sequence, track) in sequences.iter().zip(tracks) {
            let first = all.len();
            all.extend(track.iter().filter_map(|&Position { t_us, x, y, status }| {
                let target = sequence.target_at(t_us)?;
                let predicted = sequence.view().to_shares([x, y]);
                Some(ScoredPosition { target, status, error: distance(predicted.map(f64::from), target) })
            }));
            let targets = all[first..].iter().map(|scored| scored.target);
            if let Some(own_mean) = mean_position(targets.clone()) {
                still.extend(targets.map(|target| distance(own_mean, target)));
            }
        }
        let mean_where = |include: fn(&ScoredPosition) -> bool, value: &dyn Fn(&ScoredPosition) -> f64| {
            mean(all.iter().filter(|scored| include(scored)).map(value))
        };
        let within = |include, limit: f64| mean_where(include, &|scored| (scored.error < limit).into());
        let [any, open, ok]: [fn(&ScoredPosition) -> bool; 3] =
            [|_| true, |scored| !scored.target.closed, |scored| scored.status == Status::Ok];
        Ok(Self {
            p5: within(any, 5.0),
            p10: within(any, 10.0),
            p15: within(any, 15.0),
            p_error: mean_where(any, &|scored| scored.error),
            open_p5: within(open, 5.0),
            open_p10: within(open, 10.0),
            open_p15: within(open, 15.0),
            open_p_error: mean_where(open, &|scored| scored.error),
            ok_share: mean_where(any, &|scored| ok(scored).into()),
            ok_p_error: mean_where(ok, &|scored| scored.error),
            closed_recall: mean_where(|scored| scored.target.closed, &|scored| {
                (scored.status == Status::Closed).into()
            }),
            closed_precision: mean_where(|scored| scored.status == Status::Closed, &|scored| {
                scored.target.closed.into()
            }),
            constant_error: training_mean
                .and_then(|constant| mean_where(any, &|scored| distance(constant, scored.target))),
            still_error: mean(still),
        })
    }
}

pub(super) fn mean_position(targets: impl Iterator<Item = Target> + Clone) -> Option<[f64; 2]> {
    Some([mean(targets.clone().map(|target| target.x.into()))?, mean(targets.map(|target| target.y.into()))?])
}

fn distance([x, y]: [f64; 2], target: Target) -> f64 {
    let [width, height] = SCORED_SIZE.map(f64::from);
    (width * (x - f64::from(target.x))).hypot(height * (y - f64::from(target.y)))
}
