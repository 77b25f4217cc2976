//! The table of positions.

use std::fs::File;
use std::io::{self, Write, stdout};
use std::path::Path;

use anyhow::{Context, Result};
use oculograd::models::mambapupil::Position;
use oculograd::train::replace_file;
use oculograd_cli::console::say;

use crate::outputs::is_standard_stream;

/// A CSV file that grows, so that a reader can follow it and a broken stream loses no position.
pub struct TrackTable<'a> {
    path: &'a Path,
    /// Opened for the first row, so that an input that fails at once replaces nothing.
    writer: Option<Box<dyn Write>>,
    rows: usize,
}

impl<'a> TrackTable<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, writer: None, rows: 0 }
    }

    /// Writes a finished track, all or nothing.
    pub fn write_whole(path: &'a Path, track: &[Position]) -> Result<()> {
        if is_standard_stream(path) {
            return Self::new(path).append(track);
        }
        replace_file(path, &csv_rows(track, true)?)?;
        Self { path, writer: None, rows: track.len() }.say_count();
        Ok(())
    }

    pub fn append(&mut self, positions: &[Position]) -> Result<()> {
        if !positions.is_empty() {
            let rows = csv_rows(positions, self.rows == 0)?;
            self.write(&rows).with_context(|| format!("{}: could not be written", self.path.display()))?;
            self.rows += positions.len();
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn say_count(&self) {
        if self.rows > 0 && !is_standard_stream(self.path) {
            say(format_args!("Wrote {} positions to {}", self.rows, self.path.display()));
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none if is_standard_stream(self.path) => none.insert(Box::new(stdout())),
            none => none.insert(Box::new(File::create(self.path)?)),
        };
        writer.write_all(bytes)?;
        writer.flush()
    }
}

fn csv_rows(positions: &[Position], with_header: bool) -> Result<Vec<u8>> {
    let mut table = csv::WriterBuilder::new().has_headers(with_header).from_writer(Vec::new());
    positions.iter().try_for_each(|position| table.serialize(position))?;
    Ok(table.into_inner()?)
}
