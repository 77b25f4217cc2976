//! A text file of numbers, perhaps under a header and titles.

use super::events::TimeUnit;
use super::text;

/// What may be joined to the name of an axis, as in `cx` or `xPos`.
const AXIS_AFFIXES: [&str; 6] = ["", "c", "pos", "center", "centre", "pupil"];

const NO_ROWS: &str = "it has no row of numbers";

pub(super) struct TextTable<'a> {
    /// The last line above the rows that has a name for each of their cells, or none.
    pub header: Vec<&'a str>,
    pub header_line: usize,
    /// A line of units under the header, or none.
    pub units: Vec<&'a str>,
    pub rows: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub line: usize,
    pub cells: Vec<&'a str>,
}

impl<'a> TextTable<'a> {
    pub(super) fn parse(content: &'a str) -> Result<Self, &'static str> {
        let has_numbers = |cells: &[&str]| cells.iter().any(|cell| text::number(cell).is_some());
        let row = |(line, cells)| Row { line, cells: split_numbers(cells) };
        let rows = Vec::from_iter(text::rows(content).map(row));
        let last = rows.iter().rfind(|row| has_numbers(&row.cells)).ok_or(NO_ROWS)?;
        // A title may hold numbers too, but starts with a word. A typo or a missing value does not make a row one.
        let starts_with_word = |row: &Row| {
            let first = row.cells[0];
            first.starts_with(char::is_alphabetic) && text::number(first).is_none() && !text::is_blank(first)
        };
        let is_title = |row: &Row| {
            starts_with_word(row) && !(starts_with_word(last) && row.cells.len() == last.cells.len())
        };
        let first = rows.iter().position(|row| has_numbers(&row.cells) && !is_title(row)).ok_or(NO_ROWS)?;
        let first_line = rows[first].line;
        let width = rows[first..].iter().map(|row| row.cells.len()).max().unwrap_or(0);

        let above = text::lines(content).take(first_line - 1);
        let headers = above.filter_map(|(line, text)| {
            let is_comment = text::comment(text).is_some();
            let cells = text::cells(text::comment(text).unwrap_or(text));
            let words = Vec::from_iter(cells.iter().flat_map(|cell| cell.split_whitespace()));
            // Rows may leave their last cells empty.
            let fits = cells.len() == width
                || (cells.len() > width && !is_comment && text.contains(text::SEPARATORS));
            let names = if fits { cells } else { Some(words).filter(|words| words.len() == width)? };
            (!has_numbers(&names)).then_some((!is_comment, line, names))
        });
        let mut headers = Vec::from_iter(headers);
        let has_units = headers.len() > 1 && headers.last().is_some_and(|(.., cells)| are_units(cells));
        let (.., units) = headers.pop_if(|_| has_units).unwrap_or_default();
        let (_, header_line, header) = headers.into_iter().max().unwrap_or_default();
        Ok(Self { header, header_line, units, rows: rows.into_iter().skip(first).collect() })
    }
}

/// Whether a line under a header gives the units of its columns.
fn are_units(cells: &[&str]) -> bool {
    const UNITS: [&str; 9] = ["px", "pix", "pixel", "pixels", "mm", "deg", "degrees", "rad", "bool"];
    let is_unit = |word: &str| UNITS.contains(&word) || word.parse::<TimeUnit>().is_ok();
    cells.iter().all(|cell| text::words(&cell.to_lowercase()).all(is_unit))
}

/// Swirski's files have a bar after the frame, and spaces between the other numbers.
fn split_numbers<'a>(cells: Vec<&'a str>) -> Vec<&'a str> {
    let are_numbers =
        |cell: &str| cell.contains(' ') && cell.split_whitespace().all(|part| text::number(part).is_some());
    let parts =
        |cell: &'a str| if are_numbers(cell) { cell.split_whitespace().collect() } else { vec![cell] };
    if cells.iter().any(|cell| are_numbers(cell)) {
        cells.into_iter().flat_map(parts).collect()
    } else {
        cells
    }
}

impl Row<'_> {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).copied().unwrap_or_default()
    }

    pub(super) fn number(&self, column: usize) -> Result<f64, String> {
        let cell = self.cell(column);
        text::number(cell)
            .filter(|number| number.is_finite())
            .ok_or(format!("a cell is not a number: `{cell}`"))
    }
}

/// The column that is called `axis`, or else the only one with it in its name, as in `pupil_x`.
pub(super) fn axis_column(axis: &str, names: &[&str]) -> Option<usize> {
    let is_axis = |word: &str| {
        word.strip_prefix(axis).or(word.strip_suffix(axis)).is_some_and(|rest| AXIS_AFFIXES.contains(&rest))
    };
    let mut mentions =
        (0..names.len()).filter(|&column| text::words(&names[column].to_lowercase()).any(is_axis));
    let exact = names.iter().position(|name| name.eq_ignore_ascii_case(axis));
    exact.or_else(|| mentions.next().filter(|_| mentions.next().is_none()))
}

/// Whether a column's name has one of these words.
pub(super) fn has_word(name: &str, wanted: &[&str]) -> bool {
    text::words(&name.to_lowercase()).any(|word| wanted.contains(&word))
}
