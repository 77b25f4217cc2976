//! From outlines and run lengths to pixels. The centre of the top left pixel is at (0, 0).

use std::f64::consts::TAU;

use super::Span;
use crate::data::eyes::Size;

const MAX_CORNERS: usize = 100_000;
/// With this many, an ellipse's polygon is within a twentieth of a pixel up to a radius of 600.
const ELLIPSE_CORNERS: usize = 256;

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Polygon(Vec<[f64; 2]>),
    /// The first radius points along x, turned by `degrees` towards y.
    Ellipse {
        centre: [f64; 2],
        radii: [f64; 2],
        degrees: f64,
    },
    /// COCO's: the lengths of runs, by turns outside and inside, down each column of the image.
    ColumnRuns(Vec<usize>),
    /// CVAT's: the same along each row of a box.
    RowRuns {
        lengths: Vec<usize>,
        left: usize,
        top: usize,
        width: usize,
    },
    /// Something without an outline, as a phrase.
    Other(String),
}

impl Shape {
    /// For tools in which the top left pixel's corner is at (0, 0).
    pub fn from_corner_based(points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self::Polygon(points.into_iter().map(|point| point.map(|coordinate| coordinate - 0.5)).collect())
    }

    /// Its pixels in an image of `size`, or what it is if it has none to give.
    pub fn spans(&self, size: Size) -> Result<Vec<Span>, String> {
        let inside = |lengths: &[usize], area: usize| {
            let mut end = 0usize;
            let runs = lengths.iter().map(|&length| {
                let start = end;
                end = end.saturating_add(length).min(area);
                start..end
            });
            runs.skip(1).step_by(2).flatten().collect::<Vec<usize>>()
        };
        let pixel =
            |x: usize, y: usize| (x < size.width && y < size.height).then(|| Span { y, columns: x..x + 1 });
        match self {
            Self::Polygon(points) if points.len() > MAX_CORNERS => {
                Err(format!("a polygon of over {MAX_CORNERS} corners"))
            }
            Self::Polygon(points) => Ok(fill(points, size)),
            &Self::Ellipse { centre, radii, degrees } => {
                Ok(fill(&ellipse_corners(centre, radii, degrees), size))
            }
            Self::ColumnRuns(lengths) => Ok(inside(lengths, size.pixels())
                .into_iter()
                .flat_map(|at| pixel(at / size.height, at % size.height))
                .collect()),
            &Self::RowRuns { ref lengths, left, top, width } => {
                let place = |at: usize| {
                    pixel(left.checked_add(at.checked_rem(width)?)?, top.checked_add(at / width)?)
                };
                Ok(inside(lengths, size.pixels()).into_iter().flat_map(place).collect())
            }
            Self::Other(what) => Err(what.clone()),
        }
    }
}

fn ellipse_corners([x, y]: [f64; 2], [first, second]: [f64; 2], degrees: f64) -> Vec<[f64; 2]> {
    let (sine, cosine) = degrees.to_radians().sin_cos();
    let corner = |number: usize| {
        let (across, along) = (TAU * number as f64 / ELLIPSE_CORNERS as f64).sin_cos();
        [
            x + first * along * cosine - second * across * sine,
            y + first * along * sine + second * across * cosine,
        ]
    };
    (0..ELLIPSE_CORNERS).map(corner).collect()
}

/// The pixels whose centres are inside, by the even-odd rule.
fn fill(points: &[[f64; 2]], size: Size) -> Vec<Span> {
    let first_at = |position: f64, len: usize| (position.ceil() as usize).min(len);
    let mut crossings = Vec::new();
    for (&[x0, y0], &[x1, y1]) in points.iter().zip(points.iter().cycle().skip(1)) {
        for y in first_at(y0.min(y1), size.height)..first_at(y0.max(y1), size.height) {
            crossings.push((y, first_at(x0 + (y as f64 - y0) / (y1 - y0) * (x1 - x0), size.width)));
        }
    }
    crossings.sort_unstable();
    let pairs = crossings.chunk_by(|a, b| a.0 == b.0).flat_map(|row| row.chunks_exact(2));
    pairs
        .map(|pair| Span { y: pair[0].0, columns: pair[0].1..pair[1].1 })
        .filter(|span| !span.columns.is_empty())
        .collect()
}
