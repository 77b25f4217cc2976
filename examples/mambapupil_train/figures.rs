//! What the tracker's report shows.

use anyhow::Result;
use oculograd::models::mambapupil::TrackingTask;
use oculograd_cli::report::{Content, Figure};
use oculograd_cli::track_chart::{AXES, track_lines};

const MAX_RECORDINGS: usize = 9;
/// Of each recording: 30 s, beyond which saccades run together in a chart.
const MAX_STEPS: usize = 600;

pub fn content<'a>(task: &TrackingTask, data: &'a str) -> Result<Content<'a>> {
    let mut predictions = Vec::new();
    for sequence in task.validation().iter().take(MAX_RECORDINGS) {
        let track = task.tracker().track_sequence(sequence, 1, &mut |_| {})?;
        for (axis, axis_name) in AXES.into_iter().enumerate() {
            let lines = track_lines(sequence, &track[..track.len().min(MAX_STEPS)], axis);
            let caption = format!("{}: {axis_name}", sequence.recording().name());
            predictions.push(Figure::chart(&caption, "seconds", &lines)?);
        }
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
