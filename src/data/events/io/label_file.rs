//! Label files: one `(x, y, closed)` a line, perhaps with a time.

use std::path::Path;

use super::TimeUnit;
use super::columns::is_time;
use crate::data::events::{Label, LabelledRecording, Sensor};
use crate::data::table::{axis_column, has_word};
use crate::data::{files, text};
use crate::{Error, Result};

/// How far a pupil may be outside the sensor, as a fraction of the sensor's size.
const MARGIN: f32 = 0.25;
const CLOSED_NAMES: [&str; 3] = ["closed", "close", "blink"];
/// These are taken for the closed flag only in the column right after x and y.
const GENERIC_FLAG_NAMES: [&str; 2] = ["state", "flag"];

impl Label {
    /// Reads the labels in a file, without any times that it gives them. `sensor` tells which positions are plausible.
    pub fn read_all(path: impl AsRef<Path>, sensor: Sensor) -> Result<Vec<Self>> {
        Ok(LabelFile::read(path.as_ref(), sensor)?.labels)
    }
}

pub(super) struct LabelFile {
    pub labels: Vec<Label>,
    /// One for each label, rising; or none.
    pub times: Vec<f64>,
    /// The unit in the name of their column.
    pub unit: Option<TimeUnit>,
}

impl LabelFile {
    pub(super) fn read(path: &Path, sensor: Sensor) -> Result<Self> {
        let no_labels = || Error::file(path, "there are no labels; expected lines such as (475, 218, 0)");
        let text = text::read(path)?;
        let mut rows = text::rows(&text).skip_while(|(_, cells)| is_heading(cells)).peekable();
        let (first_line, first_row) = rows.peek().ok_or_else(no_labels)?;
        let columns = match find_header(text::lines(&text).take(first_line - 1), first_row.len()) {
            Some((line, names)) => {
                Columns::named(&names).map_err(|problem| Error::line(path, line, problem))?
            }
            None => Columns::DEFAULT,
        };
        let mut found = Vec::new();
        for (line, cells) in rows.filter(|(_, cells)| !columns.is_unlabelled(cells)) {
            let row =
                columns.label(&cells, sensor).and_then(|label| Ok((columns.time(&cells)?, label, line)));
            found.push(row.map_err(|problem| Error::line(path, line, problem))?);
        }
        found.sort_by(|a, b| a.0.partial_cmp(&b.0).expect("times are finite"));
        if let Some([first, second]) =
            found.windows(2).find(|pair| pair[0].0.is_some() && pair[0].0 == pair[1].0)
        {
            return Err(Error::line(path, second.2, format!("its time is that of line {} too", first.2)));
        }
        if found.is_empty() {
            return Err(no_labels());
        }
        let times = found.iter().filter_map(|&(time, ..)| time).collect();
        Ok(Self { labels: found.into_iter().map(|(_, label, _)| label).collect(), times, unit: columns.unit })
    }
}

pub(super) fn write(path: &Path, labelled: &LabelledRecording) -> Result<()> {
    let cells =
        labelled.labels().iter().map(|label| format!("{}, {}, {}", label.x, label.y, u8::from(label.closed)));
    let text: String = match labelled.times_us() {
        None => cells.map(|cells| format!("({cells})\n")).collect(),
        Some(times) => {
            let rows = times.iter().zip(cells).map(|(time, cells)| format!("{time}, {cells}\n"));
            ["t_us, x, y, closed\n".to_string()].into_iter().chain(rows).collect()
        }
    };
    files::write(path, text)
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

fn is_named(name: &str, wanted: &[&str]) -> bool {
    has_word(name, wanted) && !has_word(name, &["no", "not", "open"])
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
    time: Option<usize>,
    unit: Option<TimeUnit>,
    count: usize,
}

impl Columns {
    const DEFAULT: Self = Self { x: 0, y: 1, closed: Some(2), time: None, unit: None, count: 3 };

    fn named(names: &[&str]) -> Result<Self, String> {
        let (x, y) = axis_column("x", names).zip(axis_column("y", names)).ok_or(
            "the header does not name x and y once each; rename its columns, or put # before it if it is a title",
        )?;
        let time = names.iter().position(|name| is_time(name));
        let unit = time.and_then(|column| text::words(names[column]).last()?.parse().ok());
        let following = x.max(y) + 1 + usize::from(time == Some(x.max(y) + 1));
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
        Ok(Self { x, y, closed, time, unit, count: names.len() })
    }

    /// Whether a row has a time but no position. Without times, a row that is left out would shift all the others.
    fn is_unlabelled(self, cells: &[&str]) -> bool {
        let is_blank = |column: usize| cells.get(column).is_none_or(|cell| text::is_blank(cell));
        self.time.is_some() && is_blank(self.x) && is_blank(self.y)
    }

    fn time(self, cells: &[&str]) -> Result<Option<f64>, String> {
        let parse = |column: usize| {
            let cell = cells.get(column).copied().unwrap_or_default();
            let time = text::number(cell).filter(|time| time.is_finite());
            time.ok_or(format!("the time is `{cell}`, which is not a finite number"))
        };
        self.time.map(parse).transpose()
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
