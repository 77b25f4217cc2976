//! Label files: one `(x, y, closed)` a line.

use std::path::Path;

use crate::data::events::{Label, Sensor};
use crate::data::{files, text};
use crate::{Error, Result};

/// How far a pupil may be outside the sensor, as a fraction of the sensor's size.
const MARGIN: f32 = 0.25;
/// What may be joined to the name of an axis, as in `cx` or `xPos`.
const AXIS_AFFIXES: [&str; 6] = ["", "c", "pos", "center", "centre", "pupil"];
const CLOSED_NAMES: [&str; 3] = ["closed", "close", "blink"];
/// These are taken for the closed flag only in the column right after x and y.
const GENERIC_FLAG_NAMES: [&str; 2] = ["state", "flag"];

impl Label {
    /// Reads a label file on its own. `sensor` tells which positions are plausible.
    pub fn read_all(path: impl AsRef<Path>, sensor: Sensor) -> Result<Vec<Self>> {
        read(path.as_ref(), sensor)
    }
}

fn read(path: &Path, sensor: Sensor) -> Result<Vec<Label>> {
    let text = text::read(path)?;
    let mut rows = text::rows(&text).skip_while(|(_, cells)| is_heading(cells)).peekable();
    let Some((first_line, first_row)) = rows.peek() else {
        return Err(Error::file(path, "there are no labels; expected lines such as (475, 218, 0)"));
    };
    let columns = match find_header(text::lines(&text).take(first_line - 1), first_row.len()) {
        Some((line, names)) => Columns::named(&names).map_err(|problem| Error::line(path, line, problem))?,
        None => Columns::DEFAULT,
    };
    rows.map(|(line, cells)| {
        columns.label(&cells, sensor).map_err(|problem| Error::line(path, line, problem))
    })
    .collect()
}

pub(super) fn write(path: &Path, labels: &[Label]) -> Result<()> {
    let line = |label: &Label| format!("({}, {}, {})\n", label.x, label.y, u8::from(label.closed));
    files::write(path, labels.iter().map(line).collect::<String>())
}

/// Whether a row is a title or a header. A mistyped label is neither: to skip it would shift all the others.
fn is_heading(cells: &[&str]) -> bool {
    let is_word = |cell: &str| cell.contains(char::is_alphabetic) && number(cell).is_none();
    let numbers = cells.iter().filter(|cell| number(cell).is_some()).count();
    let ends_like_a_label = matches!(cells, [_, _, closed] if parse_flag(closed).is_ok());
    !ends_like_a_label && cells.iter().filter(|cell| is_word(cell)).count() >= numbers.max(1)
}

/// Reasons to take a line above the labels for their header, the weakest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum HeaderEvidence {
    SameLengthAsRows,
    AxesInComment,
    Axes,
}

/// The line number and the cells of the line that is most likely the header. `None` if all are titles.
fn find_header<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    row_length: usize,
) -> Option<(usize, Vec<&'a str>)> {
    let candidates = lines.filter_map(|(number, line)| {
        let comment = text::comment(line);
        let cells = text::cells(comment.unwrap_or(line));
        let has_axes = axis_column("x", &cells).and(axis_column("y", &cells)).is_some();
        let has_bare_axis = cells.iter().any(|cell| cell.eq_ignore_ascii_case("x"));
        let has_columns =
            line.contains(text::SEPARATORS) || cells.iter().any(|cell| is_named(cell, &CLOSED_NAMES));
        // NumPy writes its header as a comment. Prose may mention x and y too, but has another length.
        let evidence = match comment {
            Some(_) if has_axes && cells.len() == row_length => HeaderEvidence::AxesInComment,
            None if has_axes && (has_bare_axis || cells.len() >= row_length) => HeaderEvidence::Axes,
            None if has_columns && cells.len() == row_length => HeaderEvidence::SameLengthAsRows,
            _ => return None,
        };
        Some((evidence, number, cells))
    });
    candidates.max().map(|(_, number, cells)| (number, cells))
}

/// The column that is called `axis`, or else the only one with it in its name, as in `pupil_x`.
fn axis_column(axis: &str, names: &[&str]) -> Option<usize> {
    let is_axis = |word: &str| {
        word.strip_prefix(axis).or(word.strip_suffix(axis)).is_some_and(|rest| AXIS_AFFIXES.contains(&rest))
    };
    let mut mentions =
        (0..names.len()).filter(|&column| text::words(&names[column].to_lowercase()).any(is_axis));
    let exact = names.iter().position(|name| name.eq_ignore_ascii_case(axis));
    exact.or_else(|| mentions.next().filter(|_| mentions.next().is_none()))
}

fn is_named(name: &str, wanted: &[&str]) -> bool {
    let name = name.to_lowercase();
    let has = |wanted: &[&str]| text::words(&name).any(|word| wanted.contains(&word));
    has(wanted) && !has(&["no", "not", "open"])
}

fn number(cell: &str) -> Option<f32> {
    text::number(cell).map(|value| value as f32)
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
    const DEFAULT: Self = Self { x: 0, y: 1, closed: Some(2), count: 3 };

    fn named(names: &[&str]) -> Result<Self, String> {
        let (x, y) = axis_column("x", names).zip(axis_column("y", names)).ok_or(
            "the header does not name x and y once each; rename its columns, or put # before it if it is a title",
        )?;
        let following = x.max(y) + 1;
        let closed = match (names.iter().position(|name| is_named(name, &CLOSED_NAMES)), names.get(following))
        {
            (None, Some(name)) if is_named(name, &GENERIC_FLAG_NAMES) => Some(following),
            // `open` or `confidence` would be read as the opposite of what it says.
            (None, Some(name)) => {
                return Err(format!(
                    "`{name}` follows x and y; name it `closed` if 1 is a closed eye, or remove it"
                ));
            }
            (closed, _) => closed,
        };
        Ok(Self { x, y, closed, count: names.len() })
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
            x: parse_position("x", cells[self.x], sensor.width, sensor)?,
            y: parse_position("y", cells[self.y], sensor.height, sensor)?,
            closed: self.closed.map_or(Ok(false), |column| parse_flag(cells[column]))?,
        })
    }
}

fn parse_position(axis: &str, cell: &str, length: u16, sensor: Sensor) -> Result<f32, String> {
    let Some(value) = number(cell).filter(|value| value.is_finite()) else {
        return Err(format!("{axis} is `{cell}`, which is not a finite number"));
    };
    if !(-MARGIN..=1.0 + MARGIN).contains(&(value / f32::from(length))) {
        return Err(format!("{axis} is {cell}, far outside the {sensor} sensor"));
    }
    Ok(value)
}

fn parse_flag(cell: &str) -> Result<bool, String> {
    match number(cell) {
        Some(0.0) => Ok(false),
        Some(1.0) => Ok(true),
        _ => cell.to_lowercase().parse().map_err(|_| format!("the closed flag is `{cell}`; expected 0 or 1")),
    }
}
