//! How near tracks come to their labels.

use serde::Serialize;

use super::position::SCORED_SIZE;
use super::{Position, Status};
use crate::Result;
use crate::data::events::{Sequence, Target};
use crate::error::ensure;
use crate::models::scoring::mean;

/// Scores over all positions of some tracks, in pixels of an 80x60 frame. One is `None` if none counts for it.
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
    /// `p10` there.
    pub open_p10: Option<f64>,
    /// `p15` there.
    pub open_p15: Option<f64>,
    /// `p_error` there.
    pub open_p_error: Option<f64>,
    /// The share of positions whose status is [`Status::Ok`].
    pub ok_share: Option<f64>,
    /// `p_error` over those.
    pub ok_p_error: Option<f64>,
    /// Where the eye is labelled closed, the share that is said to be.
    pub closed_recall: Option<f64>,
    /// Where it is said to be closed, the share that is labelled so.
    pub closed_precision: Option<f64>,
    /// The error of always answering the training mean.
    pub constant_error: Option<f64>,
    /// The error of answering each recording's own mean. A model that does not beat it does not follow the pupil.
    pub still_error: Option<f64>,
}

/// A position beside its label.
struct Scored {
    target: Target,
    status: Status,
    error: f64,
}

impl TrackScores {
    /// Scores one track for each labelled sequence, leaving out the positions that its labels do not cover.
    /// `training_mean` is in shares of the frame.
    pub fn of(
        sequences: &[Sequence],
        tracks: &[Vec<Position>],
        training_mean: Option<[f64; 2]>,
    ) -> Result<Self> {
        ensure!(sequences.len() == tracks.len(), "TrackScores::of", "each sequence needs one track");
        let (mut all, mut still) = (Vec::new(), Vec::new());
        for (sequence, track) in sequences.iter().zip(tracks) {
            let first = all.len();
            all.extend(track.iter().filter_map(|&Position { t_us, x, y, status }| {
                let (target, answer) = (sequence.target_at(t_us)?, sequence.view().to_shares([x, y]));
                Some(Scored { target, status, error: distance(answer.map(f64::from), target) })
            }));
            let targets = all[first..].iter().map(|one| one.target);
            if let Some(own_mean) = mean_position(targets.clone()) {
                still.extend(targets.map(|target| distance(own_mean, target)));
            }
        }
        let over = |counts: fn(&Scored) -> bool, value: &dyn Fn(&Scored) -> f64| {
            mean(all.iter().filter(|one| counts(one)).map(value))
        };
        let within = |counts, limit: f64| over(counts, &|one| (one.error < limit).into());
        let [any, open, ok]: [fn(&Scored) -> bool; 3] =
            [|_| true, |one| !one.target.closed, |one| one.status == Status::Ok];
        Ok(Self {
            p5: within(any, 5.0),
            p10: within(any, 10.0),
            p15: within(any, 15.0),
            p_error: over(any, &|one| one.error),
            open_p5: within(open, 5.0),
            open_p10: within(open, 10.0),
            open_p15: within(open, 15.0),
            open_p_error: over(open, &|one| one.error),
            ok_share: over(any, &|one| ok(one).into()),
            ok_p_error: over(ok, &|one| one.error),
            closed_recall: over(|one| one.target.closed, &|one| (one.status == Status::Closed).into()),
            closed_precision: over(|one| one.status == Status::Closed, &|one| one.target.closed.into()),
            constant_error: training_mean.and_then(|answer| over(any, &|one| distance(answer, one.target))),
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
