//! A track beside its labels, as lines for a chart.

use oculograd::data::events::Sequence;
use oculograd::models::mambapupil::Position;

use crate::chart::Line;

pub const AXES: [&str; 2] = ["x", "y"];

/// One coordinate in sensor pixels, against seconds from the first event: the labels, if any, and the track.
pub fn track_lines(sequence: &Sequence, track: &[Position], axis: usize) -> Vec<Line> {
    let label = |position: &Position| {
        let target = sequence.target_at(position.t_us)?;
        let [x, y] = sequence.view().to_pixels([target.x, target.y]);
        Some(Position { x, y, ..*position })
    };
    let points = |positions: &[Position]| positions.iter().map(|one| point(sequence, one, axis)).collect();
    let labels: Vec<Position> = track.iter().filter_map(label).collect();
    let lines =
        [Line { name: "prediction", points: points(track) }, Line { name: "label", points: points(&labels) }];
    lines.into_iter().filter(|line| !line.points.is_empty()).collect()
}

/// Where a position is on those axes.
pub fn point(sequence: &Sequence, position: &Position, axis: usize) -> (f64, f64) {
    ((position.t_us - sequence.recording().start_us()) as f64 / 1e6, [position.x, position.y][axis].into())
}
