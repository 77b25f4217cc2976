//! Labels that give only the pupil's centre, as the LPW, Swirski and ElSe data sets have them.

use std::collections::HashMap;
use std::path::Path;

use crate::data::text;
use crate::{Error, Result};

/// ElSe's labels are at twice the images' scale, and count upward from the bottom of 288 rows.
const ELSE_HEIGHT: f64 = 288.0;

/// The labelled pupil centres of one video or folder of frames.
///
/// ```
/// # use oculograd::data::eyes::CentreLabels;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// std::fs::write(folder.join("1.txt"), "310.5 200\n312 201\n").unwrap();
/// assert_eq!(CentreLabels::read(folder.join("1.txt"))?.get(1, None), Some([312.0, 201.0]));
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct CentreLabels {
    centres: HashMap<u64, [f64; 2]>,
    /// Whether rows name their frame, or simply follow the frames.
    numbered: bool,
}

impl CentreLabels {
    /// Reads a file in one of three formats, which the count of numbers in a row tells apart.
    ///
    /// | Format | Row |
    /// |---|---|
    /// | LPW | `x y`, one for every frame |
    /// | ElSe | `unused frame X Y`, with `x = X / 2` and `y = 288 - Y / 2`; the first line is not a row |
    /// | Swirski | `frame \| x y major minor angle` |
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let content = text::read(path)?;
        let mut rows = Vec::new();
        let mut axes_named = false;
        for (line, row) in text::lines(&content).filter(|(_, row)| text::comment(row).is_none()) {
            let cells = text::cells(row).into_iter().flat_map(str::split_whitespace);
            let numbers: Vec<_> = cells.map(|cell| text::number(cell).filter(|x| x.is_finite())).collect();
            // A row with a typo in its first number must be an error, and not be skipped as a title.
            let has_typo = (axes_named || row.starts_with(|first: char| first.is_ascii_digit()))
                && numbers.len() > 1
                && !numbers[1..].contains(&None);
            let is_header = rows.is_empty() && numbers.first().is_none_or(Option::is_none) && !has_typo;
            match numbers.into_iter().collect::<Option<Vec<f64>>>() {
                _ if is_header => {
                    axes_named |= names_axes(row).map_err(|problem| Error::line(path, line, problem))?
                }
                Some(numbers) if numbers.is_empty() => {}
                Some(numbers) => rows.push((line, numbers)),
                None => return Err(Error::line(path, line, "a cell is not a number")),
            }
        }
        let Some((_, last)) = rows.last() else { return Err(Error::file(path, "it has no row of numbers")) };
        let count = last.len();
        let mut centres = HashMap::new();
        // In ElSe's format, the one with four numbers, the first line is not a row.
        let data_rows = rows.iter().filter(|(line, _)| count != 4 || *line > 1);
        for (position, (line, numbers)) in data_rows.enumerate() {
            let refuse = |problem: String| Err(Error::line(path, *line, problem));
            let (frame, centre) = match numbers[..] {
                _ if numbers.len() != count => {
                    return refuse(format!("it has {} numbers, and the last row {count}", numbers.len()));
                }
                [x, y] => (position as f64, [x, y]),
                [_, frame, x, y] => (frame, [x / 2.0, ELSE_HEIGHT - y / 2.0]),
                [frame, x, y, _, _, _] => (frame, [x, y]),
                _ => return refuse(format!("it has {count} numbers; LPW has 2, ElSe 4 and Swirski 6")),
            };
            if frame < 0.0 || frame.fract() != 0.0 || centres.insert(frame as u64, centre).is_some() {
                return refuse(format!("{frame} is not a frame's number, or comes twice"));
            }
        }
        Ok(Self { centres, numbered: count != 2 })
    }

    /// The number of labelled frames.
    pub fn count(&self) -> usize {
        self.centres.len()
    }

    /// Whether there must be a label for every frame.
    pub fn covers_every_frame(&self) -> bool {
        !self.numbered
    }

    /// The centre in the frame at `position`, counted from 0. Where rows are numbered, the number of an image is
    /// the first in its file's `name`, and that of a video's frame is its position.
    pub fn get(&self, position: usize, name: Option<&str>) -> Option<[f64; 2]> {
        let frame = match name.filter(|_| self.numbered) {
            Some(name) => {
                name.split(|letter: char| !letter.is_ascii_digit()).find_map(|digits| digits.parse().ok())?
            }
            None => position as u64,
        };
        self.centres.get(&frame).copied()
    }
}

/// Whether a header names x and y. Columns are read by position, so a header with y first is an error.
fn names_axes(row: &str) -> Result<bool, &'static str> {
    let place = |axis: &str| text::words(row).position(|word| word.eq_ignore_ascii_case(axis));
    match (place("x"), place("y")) {
        (Some(x), Some(y)) if y < x => Err("the header has y before x; these formats have x first"),
        (x, y) => Ok(x.is_some() && y.is_some()),
    }
}
