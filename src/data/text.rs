//! Text tables, as people and spreadsheets save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::data::files::InFile;
use crate::{Error, Result};

/// Enough for the labels of the longest recording.
const MAX_BYTES: u64 = 64 << 20;
const MAX_LINE_BYTES: usize = 1 << 16;
/// The comma is last, because beside any of the others it is a decimal mark.
pub(super) const SEPARATORS: [char; 4] = [';', '\t', '|', ','];
const SPREADSHEET_ERRORS: [&str; 7] = ["N/A", "DIV/0", "NAME?", "NULL!", "NUM!", "REF!", "VALUE!"];

/// The text of a file, without a byte-order mark, if it and its lines are within the limits.
pub(super) fn read(path: &Path) -> Result<String> {
    let file = File::open(path).in_file(path)?;
    if file.metadata().in_file(path)?.len() > MAX_BYTES {
        return Err(Error::file(
            path,
            format!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20),
        ));
    }
    let mut text = String::new();
    file.take(MAX_BYTES).read_to_string(&mut text).in_file(path)?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    lines(&text).try_for_each(|(number, line)| {
        check_line_length(line.len()).map_err(|problem| Error::line(path, number, problem))
    })?;
    Ok(text)
}

/// Lines are limited because splitting one into cells takes many times its size in memory.
pub(super) fn check_line_length(bytes: usize) -> Result<(), String> {
    if bytes > MAX_LINE_BYTES {
        return Err(format!("the line is longer than the limit of {MAX_LINE_BYTES} bytes"));
    }
    Ok(())
}

/// Each line, with its number.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split(['\n', '\r']))
}

/// The line number and the cells of each row. Empty rows and comments are left out.
pub(super) fn rows(text: &str) -> impl Iterator<Item = (usize, Vec<&str>)> {
    let rows = lines(text).filter(|(_, line)| comment(line).is_none());
    rows.map(|(number, line)| (number, cells(line))).filter(|(_, cells)| !cells.is_empty())
}

/// What a line says after its `#` or `%`, if it is a comment.
pub(super) fn comment(line: &str) -> Option<&str> {
    let rest = line.trim_start().trim_start_matches('"').strip_prefix(['#', '%'])?;
    // A spreadsheet's `#N/A` is a bad value that must not be skipped.
    (!SPREADSHEET_ERRORS.iter().any(|error| rest.starts_with(error))).then_some(rest)
}

/// The number in a cell, with either decimal mark.
pub(super) fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(',', ".").parse()).ok()
}

/// Whether a cell stands for no value.
pub(super) fn is_blank(cell: &str) -> bool {
    ["", "nan", "na", "none", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The cells of a line without their quotes and brackets, and without trailing empty cells.
pub(super) fn cells(line: &str) -> Vec<&str> {
    let mut cells: Vec<&str> = match SEPARATORS.into_iter().find(|&separator| line.contains(separator)) {
        Some(separator) => line.split(separator).map(strip_delimiters).collect(),
        None => line.split_whitespace().map(strip_delimiters).filter(|cell| !cell.is_empty()).collect(),
    };
    while cells.last() == Some(&"") {
        cells.pop();
    }
    cells
}

/// The words of a column's name.
pub(super) fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn strip_delimiters(cell: &str) -> &str {
    // A spreadsheet may write -1 as `(1)`, which must not pass for 1.
    let unquoted = cell.trim().trim_matches('"');
    if unquoted.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).and_then(number).is_some() {
        return unquoted;
    }
    cell.trim_matches(|character: char| character.is_whitespace() || "()[]\"',".contains(character))
}
