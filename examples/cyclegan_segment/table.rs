//! `eyes.csv`, and its plot over time.

use std::ops::Range;

use anyhow::Result;
use oculograd::data::eyes::{EyeMasks, Frame};
use oculograd::models::cyclegan::EyeMeasurements;
use oculograd_cli::chart::{Line, Panel, stacked_charts};
use serde::Serialize;

/// The plot keeps between half this many rows and this many, however long the video.
const MAX_PLOTTED: usize = 4000;

/// A row of `eyes.csv`. `None` is an empty cell.
#[derive(Clone, Serialize)]
pub struct Row {
    file: Option<String>,
    pupil_x: Option<f32>,
    pupil_y: Option<f32>,
    semi_major: Option<f32>,
    semi_minor: Option<f32>,
    angle_degrees: Option<f32>,
    pupil_area: Option<usize>,
    eye_opening: Option<usize>,
    blink: Option<u8>,
    frame: usize,
    seconds: Option<f64>,
    damaged: u8,
}

impl Row {
    /// A damaged frame has no masks.
    pub fn new(position: usize, frame: &Frame, masks: Option<&EyeMasks>) -> Self {
        let measured = masks.map(EyeMeasurements::of);
        let pupil = measured.and_then(|eye| eye.pupil);
        Self {
            file: frame.file.as_deref().map(escape_formula),
            pupil_x: pupil.map(|ellipse| ellipse.centre[0] as f32),
            pupil_y: pupil.map(|ellipse| ellipse.centre[1] as f32),
            semi_major: pupil.map(|ellipse| ellipse.semi_major as f32),
            semi_minor: pupil.map(|ellipse| ellipse.semi_minor as f32),
            angle_degrees: pupil.map(|ellipse| ellipse.angle.to_degrees() as f32),
            pupil_area: measured.and_then(|eye| eye.pupil_area),
            eye_opening: measured.and_then(|eye| eye.eye_opening),
            blink: measured.map(|eye| eye.blink.into()),
            frame: position,
            seconds: frame.seconds,
            damaged: masks.is_none().into(),
        }
    }

    fn time(&self) -> f64 {
        self.seconds.unwrap_or(self.frame as f64)
    }
}

/// Puts a quote before text that a spreadsheet would take for a formula.
fn escape_formula(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}

/// A downsampled table. A row that is kept is marked as a blink if any of those that it replaces is one.
#[derive(Default)]
pub struct Plot {
    rows: Vec<Row>,
    halvings: u32,
}

impl Plot {
    pub fn add(&mut self, row: Row) {
        match self.rows.last_mut() {
            Some(last) if !row.frame.is_multiple_of(1 << self.halvings) => {
                last.blink = last.blink.max(row.blink)
            }
            _ => self.rows.push(row),
        }
        if self.rows.len() > MAX_PLOTTED {
            let merged = |pair: &[Row]| Row {
                blink: pair[0].blink.max(pair[pair.len() - 1].blink),
                ..pair[0].clone()
            };
            self.rows = self.rows.chunks(2).map(merged).collect();
            self.halvings += 1;
        }
    }

    pub fn svg(&self) -> Result<String> {
        type Column = (&'static str, fn(&Row) -> Option<f32>);
        const COLUMNS: [Column; 4] = [
            ("x", |row| row.pupil_x),
            ("y", |row| row.pupil_y),
            ("pupil diameter", |row| row.semi_major.map(|radius| 2.0 * radius)),
            ("eye opening", |row| row.eye_opening.map(|pixels| pixels as f32)),
        ];
        let line = |&(name, value): &Column| Line {
            name,
            points: self.rows.iter().filter_map(|row| Some((row.time(), value(row)?.into()))).collect(),
        };
        let panel = |y_name: &str, columns: Range<usize>| {
            let blinks = self.rows.iter().filter(|row| row.blink == Some(1)).map(|row| (row.time(), 0.0));
            Panel {
                y_name: y_name.into(),
                lines: COLUMNS[columns].iter().map(line).collect(),
                dots: vec![Line { name: "blink", points: blinks.collect() }],
            }
        };
        let x_name = if self.rows.iter().any(|row| row.seconds.is_some()) { "seconds" } else { "image" };
        stacked_charts(x_name, &[panel("centre, in pixels", 0..2), panel("size, in pixels", 2..4)])
    }
}
