//! What the tracker's report shows.

use anyhow::Result;
use oculograd::data::events::Sequence;
use oculograd::models::mambapupil::{Position, TrackingTask};

use crate::common::chart::Line;
use crate::common::report::{Content, Figure};

const MOST_RECORDINGS: usize = 9;
/// Of each recording: 30 s, beyond which saccades run together in a chart.
const MOST_STEPS: usize = 600;

pub fn content<'a>(task: &TrackingTask, data: &'a str) -> Result<Content<'a>> {
    let mut predictions = Vec::new();
    for sequence in task.validation().iter().take(MOST_RECORDINGS) {
        predictions.extend(track_charts(sequence, &task.tracker().track_sequence(sequence, &mut |_| {})?)?);
    }
    Ok(Content {
        title: "MambaPupil training",
        data,
        metric_charts: &[
            ("Validation error, in 80x60 pixels", &["p_error", "still_error", "constant_error"]),
            ("Validation steps within 5, 10 and 15 pixels", &["p5", "p10", "p15"]),
        ],
        guide: "The pupil's centre in the first validation recordings, for up to 30 s, in sensor pixels.",
        predictions,
    })
}

/// x over time, and y over time.
fn track_charts(sequence: &Sequence, track: &[Position]) -> Result<[Figure; 2]> {
    let [width, height] = [sequence.sensor().width, sequence.sensor().height].map(f32::from);
    let labelled: Vec<_> =
        sequence.targets().iter().map(|target| [target.x * width, target.y * height]).collect();
    let predicted: Vec<_> = track.iter().map(|position| [position.x, position.y]).collect();
    let seconds = |step| (sequence.time_us(step) - sequence.time_us(0)) as f64 / 1e6;
    let chart = |axis: usize, axis_name: &str| {
        let lines = [("label", &labelled), ("prediction", &predicted)].map(|(name, centres)| {
            let steps = centres.iter().take(MOST_STEPS).enumerate();
            Line { name, points: steps.map(|(step, centre)| (seconds(step), centre[axis].into())).collect() }
        });
        Figure::chart(&format!("{}: {axis_name}", sequence.name()), "seconds", &lines)
    };
    Ok([chart(0, "x")?, chart(1, "y")?])
}
