//! Label files: one `(x, y, closed)` a line.

use std::path::Path;

use super::{Label, Sensor, text};
use crate::data::files;
use crate::{Error, Result};

/// How far a pupil may be outside the sensor, as a share of the sensor's size.
const MARGIN: f32 = 0.25;

pub(super) fn read(path: &Path, sensor: Sensor) -> Result<Vec<Label>> {
    let text = text::read(path)?;
    let mut columns = Columns::PLAIN;
    let mut labels = Vec::new();
    for (line, cells) in text::rows(&text) {
        if labels.is_empty() && is_heading(&cells) {
            columns = Columns::named_in(&cells).unwrap_or(columns);
        } else {
            labels.push(columns.label(&cells, sensor).map_err(|problem| Error::line(path, line, problem))?);
        }
    }
    if labels.is_empty() {
        return Err(Error::file(path, "there are no labels; expected lines such as (475, 218, 0)"));
    }
    Ok(labels)
}

pub(super) fn write(path: &Path, labels: &[Label]) -> Result<()> {
    let line = |label: &Label| format!("({}, {}, {})\n", label.x, label.y, u8::from(label.closed));
    files::write(path, labels.iter().map(line).collect::<String>())
}

/// Whether a row is a title or a header. A mistyped label is neither: to skip it would shift all the others.
fn is_heading(cells: &[&str]) -> bool {
    let is_word = |cell: &str| cell.contains(char::is_alphabetic) && number(cell).is_none();
    let numbers = cells.iter().filter(|cell| number(cell).is_some()).count();
    let ends_like_a_label = matches!(cells, [_, _, closed] if flag(closed).is_ok());
    !ends_like_a_label && cells.iter().filter(|cell| is_word(cell)).count() >= numbers.max(1)
}

fn number(cell: &str) -> Option<f32> {
    cell.replace(',', ".").parse().ok()
}

/// Which cell of a row holds what.
#[derive(Clone, Copy)]
struct Columns {
    x: usize,
    y: usize,
    closed: Option<usize>,
    count: usize,
}

impl Columns {
    const PLAIN: Self = Self { x: 0, y: 1, closed: Some(2), count: 3 };

    /// The columns of a header that names `x` and `y`. The flag is found by its name, or else follows them.
    fn named_in(header: &[&str]) -> Option<Self> {
        let find = |name: &str| header.iter().position(|cell| cell.eq_ignore_ascii_case(name));
        let (x, y, count) = (find("x")?, find("y")?, header.len());
        let following = Some(x.max(y) + 1).filter(|&column| column < count);
        let closed = ["closed", "close", "blink"].into_iter().find_map(find).or(following);
        Some(Self { x, y, closed, count })
    }

    fn label(self, cells: &[&str], sensor: Sensor) -> Result<Label, String> {
        let needed = self.x.max(self.y).max(self.closed.unwrap_or(0)) + 1;
        if !(needed..=self.count).contains(&cells.len()) {
            return Err(format!(
                "expected {} values but found {}; rows are (x, y, closed), unless a header names the columns",
                self.count,
                cells.len(),
            ));
        }
        Ok(Label {
            x: position("x", cells[self.x], sensor.width, sensor)?,
            y: position("y", cells[self.y], sensor.height, sensor)?,
            closed: self.closed.map_or(Ok(false), |column| flag(cells[column]))?,
        })
    }
}

fn position(axis: &str, cell: &str, length: u16, sensor: Sensor) -> Result<f32, String> {
    let Some(value) = number(cell).filter(|value| value.is_finite()) else {
        return Err(format!("{axis} is `{cell}`, which is not a finite number"));
    };
    if !(-MARGIN..=1.0 + MARGIN).contains(&(value / f32::from(length))) {
        return Err(format!("{axis} is {cell}, far outside the {sensor} sensor"));
    }
    Ok(value)
}

fn flag(cell: &str) -> Result<bool, String> {
    match number(cell) {
        Some(0.0) => Ok(false),
        Some(1.0) => Ok(true),
        _ => cell.to_lowercase().parse().map_err(|_| format!("the closed flag is `{cell}`; expected 0 or 1")),
    }
}
