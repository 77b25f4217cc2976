//! The track against time, as an SVG picture.

use anyhow::Result;
use oculograd::data::events::Sequence;
use oculograd::models::mambapupil::{Position, Status};
use plotters::prelude::*;

use crate::common::chart::{COLOURS, draw_lines};
use crate::common::track_chart::{AXES, point, track_lines};

const SIZE: (u32, u32) = (1100, 600);
const LEGEND_HEIGHT: u32 = 30;

/// x above y. Dots mark the positions that are not to be trusted.
pub fn svg(sequence: &Sequence, track: &[Position]) -> Result<String> {
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let (legend, charts) = page.split_vertically(LEGEND_HEIGHT);
        let mut keys = Vec::new();
        for (axis, area) in charts.split_evenly((AXES.len(), 1)).iter().enumerate() {
            let lines = track_lines(sequence, track, axis);
            let y_name = format!("{}, in sensor pixels", AXES[axis]);
            let mut chart = draw_lines(area, ["seconds from the first event", &y_name], &lines)?;
            keys = lines.iter().map(|line| line.name.to_owned()).zip(COLOURS).collect();
            for (status, colour) in [(Status::Closed, COLOURS[2]), (Status::Unsure, COLOURS[3])] {
                let marked = track.iter().filter(|position| position.status == status);
                chart.draw_series(
                    marked.map(|one| Circle::new(point(sequence, one, axis), 3, colour.filled())),
                )?;
                keys.push((status.to_string(), colour));
            }
        }
        for (left, (name, colour)) in (80..).step_by(130).zip(keys) {
            legend.draw(&Circle::new((left, 20), 5, colour.filled()))?;
            legend.draw(&Text::new(name, (left + 12, 14), ("sans-serif", 16)))?;
        }
        page.present()?;
    }
    Ok(svg)
}
