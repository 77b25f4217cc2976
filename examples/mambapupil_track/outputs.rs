//! Where the results go, and the table of positions.

use std::fs::{self, File};
use std::io::{self, Write, stdout};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use oculograd::models::mambapupil::Position;
use oculograd::train::replace_file;

use crate::common::console::say;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// The CSV file to write; - is standard output
    #[arg(long, value_name = "FILE", default_value = "track.csv")]
    pub out: PathBuf,
    /// Also draw the track against time, with the labels if there are any
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Also animate the first minute's events, with the predicted pupil
    #[arg(long, value_name = "FILE.gif")]
    pub animation: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    overwrite: bool,
}

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

impl OutputFlags {
    pub fn has_pictures(&self) -> bool {
        self.plot.is_some() || self.animation.is_some()
    }

    /// Fails now, and not after the work, if a file cannot or must not be written.
    pub fn check(&self, inputs: &[&Path]) -> Result<()> {
        for (picture, format) in [(&self.plot, "svg"), (&self.animation, "gif")] {
            let Some(path) = picture else { continue };
            let fits = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(format));
            ensure!(fits, "{}: the name of this picture must end in .{format}", path.display());
            ensure!(
                path::absolute(path)? != path::absolute(&self.out)?,
                "{}: it is also --out",
                path.display()
            );
            self.check_file(path, inputs)?;
        }
        if is_standard_stream(&self.out) { Ok(()) } else { self.check_file(&self.out, inputs) }
    }

    fn check_file(&self, path: &Path, inputs: &[&Path]) -> Result<()> {
        let name = path.display();
        let Ok(existing) = path.canonicalize() else {
            let made = path.parent().map_or(Ok(()), fs::create_dir_all);
            return made.with_context(|| format!("{name}: its folder could not be made"));
        };
        let mut inputs = inputs.iter().flat_map(|input| input.canonicalize());
        ensure!(
            inputs.all(|input| input != existing),
            "{name}: it is one of the inputs; choose another name"
        );
        ensure!(path.symlink_metadata()?.is_file(), "{name}: it is not a plain file; choose another name");
        ensure!(self.overwrite, "{name}: it exists; give --overwrite to replace it, or choose another name");
        Ok(())
    }
}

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
