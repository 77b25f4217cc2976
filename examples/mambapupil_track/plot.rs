//! The track against time, as an SVG picture.

use anyhow::Result;
use oculograd::data::events::Sequence;
use oculograd::models::mambapupil::{Position, Status};
use oculograd_cli::chart::{Line, Panel, stacked_charts};
use oculograd_cli::track_chart::{AXES, point, track_lines};

/// x above y. Dots mark the positions that are not to be trusted.
pub fn svg(sequence: &Sequence, track: &[Position]) -> Result<String> {
    let panel = |axis: usize| {
        let dots = [("closed", Status::Closed), ("unsure", Status::Unsure)].map(|(name, status)| {
            let marked = track.iter().filter(|position| position.status == status);
            Line { name, points: marked.map(|position| point(sequence, position, axis)).collect() }
        });
        Panel {
            y_name: format!("{}, in sensor pixels", AXES[axis]),
            lines: track_lines(sequence, track, axis),
            dots: dots.into(),
        }
    };
    stacked_charts("seconds from the first event", &[0, 1].map(panel))
}
