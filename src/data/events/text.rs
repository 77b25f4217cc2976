//! Small text tables, as people and spreadsheets save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::data::files::InFile;
use crate::{Error, Result};

/// Ample for the labels of the longest recording.
const MAX_BYTES: u64 = 64 << 20;
/// The comma is last, because beside any of the others it is a decimal mark.
const SEPARATORS: [char; 4] = [';', '\t', '|', ','];

/// The text of a file, without a byte-order mark.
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
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// The line number and the cells of each row. Empty rows and `#` comments are left out.
pub(super) fn rows(text: &str) -> impl Iterator<Item = (usize, Vec<&str>)> {
    let rows = (1..).zip(text.split(['\n', '\r']).map(cells));
    // A comment needs its space, because a spreadsheet's `#N/A` is a bad value that must not be skipped.
    rows.filter(|(_, cells)| cells.first().is_some_and(|&cell| cell != "#" && !cell.starts_with("# ")))
}

/// The cells of a line without their quotes and brackets, up to the last that holds something.
fn cells(line: &str) -> Vec<&str> {
    let mut cells: Vec<&str> = match SEPARATORS.into_iter().find(|&separator| line.contains(separator)) {
        Some(separator) => line.split(separator).map(bare).collect(),
        None => bare(line).split_whitespace().map(bare).collect(),
    };
    while cells.last() == Some(&"") {
        cells.pop();
    }
    cells
}

fn bare(cell: &str) -> &str {
    cell.trim_matches(|character: char| character.is_whitespace() || "()[]\"',".contains(character))
}
