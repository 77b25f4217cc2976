//! CSV and other text, with one event a line.

use std::path::{Path, PathBuf};

use super::conversion::{Conversion, Number};
use super::lines::Lines;
use super::{Decoder, OpenedInput, Packet, Source};
use crate::Error;
use crate::data::events::io::read_options::{Stated, TableSettings};
use crate::data::events::{ColumnOrder, ReadOptions, Sensor, TimeUnit};
use crate::data::files::Problem;
use crate::data::text;

const MAX_PREAMBLE_LINES: usize = 1000;

pub(super) fn open(source: Source, path: &Path, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    let mut lines = Lines::new(source);
    let mut preamble = Preamble::default();
    let first_row = preamble.read(&mut lines).map_err(|problem| Error::line(path, lines.number, problem))?;
    let first_row = first_row.ok_or("there are no events; expected lines of four numbers: t, x, y and p")?;

    let names = preamble.names(text::cells(&first_row.text).len());
    let stated = Stated { sensor: preamble.sensor, ..Stated::default() };
    let TableSettings { columns, sensor, unit } = options.resolve_table(names, stated)?;
    let conversion = Conversion::new(unit, options.time_bits, None)?;
    let parser = RowParser { columns, unit, conversion };
    let decoder = TextDecoder { path: path.into(), lines, first_row: Some(first_row), parser };
    Ok(OpenedInput::new(Box::new(decoder), sensor))
}

struct Line {
    number: usize,
    text: String,
}

/// The header and the sensor size from the lines above the first event.
#[derive(Default)]
struct Preamble {
    header: Vec<String>,
    commented_header: Vec<String>,
    sensor: Option<Sensor>,
    /// A line with too few numbers for an event. It is a title if a header follows, and else a mistyped event.
    short_row: Option<Line>,
}

impl Preamble {
    /// Reads up to the first line that is meant as an event, and returns it.
    fn read(&mut self, lines: &mut Lines) -> Result<Option<Line>, Problem> {
        for number in 1..=MAX_PREAMBLE_LINES + 1 {
            let Some(text) = lines.next()? else { return Ok(self.short_row.take()) };
            if let Some(event) = self.take_line(Line { number, text: text.into() }) {
                return Ok(self.short_row.take().or(Some(event)));
            }
        }
        Err(format!("no line so far is an event, and the limit for a header is {MAX_PREAMBLE_LINES} lines")
            .into())
    }

    /// Notes what a line of the preamble says. Returns the line if it is an event instead.
    fn take_line(&mut self, line: Line) -> Option<Line> {
        let comment = text::comment(&line.text);
        let cells = text::cells(comment.unwrap_or(&line.text));
        let numbers = cells.iter().filter(|cell| comment.is_none() && number(cell).is_some()).count();
        let below_header = !self.header.is_empty();
        if numbers >= 3 {
            return Some(line);
        }
        if ColumnOrder::named(&cells).is_some() {
            let header = if comment.is_some() { &mut self.commented_header } else { &mut self.header };
            *header = cells.into_iter().map(String::from).collect();
            self.short_row = None;
        } else if numbers > 0 && (below_header || cells.len() >= 3 && number(cells[0]).is_some()) {
            self.short_row.get_or_insert(line);
        } else {
            self.sensor = stated_sensor(comment, &cells).or(self.sensor);
        }
        None
    }

    /// The names of the columns. NumPy writes them as a comment; one of another length than the rows is prose.
    fn names(&self, row_length: usize) -> &[String] {
        let commented = self.header.is_empty() && self.commented_header.len() == row_length;
        if commented { &self.commented_header } else { &self.header }
    }
}

/// The sensor in a line such as `% geometry 640x480` or `640 480`.
fn stated_sensor(comment: Option<&str>, cells: &[&str]) -> Option<Sensor> {
    match (comment, cells) {
        (Some(comment), _) => comment
            .trim()
            .to_lowercase()
            .strip_prefix("geometry")?
            .trim_matches([':', ' ', ',', ';', '"'])
            .parse()
            .ok(),
        (None, [width, height]) => Sensor::from_sides(width, height),
        _ => None,
    }
}

struct TextDecoder {
    path: PathBuf,
    lines: Lines,
    /// Read with the header, and not handed over yet.
    first_row: Option<Line>,
    parser: RowParser,
}

impl Decoder for TextDecoder {
    fn decode(&mut self, packet: &mut Packet) -> Result<bool, Problem> {
        let first_number = packet.next_number();
        if let Some(Line { number, text }) = self.first_row.take() {
            self.parser.push(&text, packet).map_err(|problem| Error::line(&self.path, number, problem))?;
        }
        self.decode_lines(first_number, packet)
            .map_err(|problem| Error::line(&self.path, self.lines.number, problem).into())
    }
}

impl TextDecoder {
    /// Goes on until an event after `first_number` has been added and no whole line is left.
    fn decode_lines(&mut self, first_number: u64, packet: &mut Packet) -> Result<bool, Problem> {
        loop {
            if let Some((values, bytes)) = plain_row(self.lines.pending(), self.parser.columns) {
                self.lines.skip(bytes);
                self.parser.conversion.push(values, packet)?;
                continue;
            }
            if packet.next_number() > first_number && !self.lines.has_next() {
                return Ok(true);
            }
            let Some(line) = self.lines.next()? else { return Ok(false) };
            self.parser.push(line, packet)?;
        }
    }
}

/// The values and the length of a whole line at the start of `bytes`, if it is as programs write it: nothing but
/// digits, with one comma or one space between the cells. Such lines need none of a [`RowParser`]'s care.
#[inline]
fn plain_row(bytes: &[u8], columns: ColumnOrder) -> Option<([Number; 4], usize)> {
    const MAX_DIGITS: usize = 18;
    let mut cells = [0; 4];
    let mut separators = [0; 4];
    let mut at = 0;
    for (cell, separator) in cells.iter_mut().zip(&mut separators) {
        let start = at;
        while let digit @ b'0'..=b'9' = *bytes.get(at).filter(|_| at - start <= MAX_DIGITS)? {
            *cell = i64::wrapping_mul(*cell, 10).wrapping_add((digit - b'0').into());
            at += 1;
        }
        *separator = if at > start { bytes[at] } else { return None };
        at += 1;
    }
    let [first, second, third, end] = separators;
    let is_plain = columns.count == 4 && matches!(first, b',' | b' ') && second == first && third == first;
    let len = match end {
        b'\n' => at,
        b'\r' if bytes.get(at) == Some(&b'\n') => at + 1,
        _ => return None,
    };
    is_plain.then(|| (columns.indices.map(|index| Number::Integer(cells[index])), len))
}

struct RowParser {
    columns: ColumnOrder,
    unit: TimeUnit,
    conversion: Conversion,
}

impl RowParser {
    fn push(&mut self, line: &str, packet: &mut Packet) -> Result<(), String> {
        let cells = text::cells(line);
        let columns = self.columns;
        if cells.is_empty() || text::comment(line).is_some() {
            return Ok(());
        }
        if cells.len() > columns.count || columns.indices.iter().any(|&index| index >= cells.len()) {
            return Err(format!("expected the {} values {columns} but found {}", columns.count, cells.len()));
        }
        let [t, x, y, p] = columns.indices.map(|index| cells[index]);
        if is_rounded_by_spreadsheet(t) {
            return Err(format!("t is {t}, as a spreadsheet shortens it; save it with all its digits"));
        }
        if matches!(self.unit, TimeUnit::Microseconds | TimeUnit::Nanoseconds) && may_be_thousands(t, line) {
            return Err(format!(
                "t is {t}, with a decimal mark or a thousands separator; save it without either"
            ));
        }
        let value = |name: &str, cell: &str, value: Option<Number>| {
            value.ok_or_else(|| format!("{name} is `{cell}`, which is not a number"))
        };
        let values = [
            value("t", t, number(t))?,
            value("x", x, number(x))?,
            value("y", y, number(y))?,
            value("p", p, number(p).or_else(|| polarity_word(p)))?,
        ];
        self.conversion.push(values, packet)
    }
}

fn number(cell: &str) -> Option<Number> {
    let integer = cell.parse::<i64>().ok().map(Number::Integer);
    integer.or_else(|| text::number(cell).map(Number::Float))
}

fn polarity_word(cell: &str) -> Option<Number> {
    match cell.to_lowercase().as_str() {
        "true" | "on" => Some(Number::Integer(1)),
        "false" | "off" => Some(Number::Integer(0)),
        _ => None,
    }
}

/// Whether a cell is like `12,345`, or like `12.345` from a spreadsheet whose decimal mark is the comma.
fn may_be_thousands(cell: &str, line: &str) -> bool {
    let parts = cell.split_once(',').or_else(|| cell.split_once('.').filter(|_| line.contains(';')));
    parts.is_some_and(|(high, low)| matches!(high.parse(), Ok(1..=999u16)) && low.len() == 3)
}

/// Numbers of 12 digits or more come out of a spreadsheet as `1.63395E+15`, and all events would have one time.
fn is_rounded_by_spreadsheet(cell: &str) -> bool {
    cell.split_once("E+")
        .is_some_and(|(digits, power)| digits.len() <= 7 && power.parse().is_ok_and(|power: u32| power >= 11))
}
