//! Listing, reading and writing files, with errors that name them.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::train::replace_file;
use crate::{Error, Result};

/// An error that does not name its file yet. [`InFile`] adds the name.
pub(super) type Problem = Box<dyn std::error::Error>;

/// Turns the error of another library into one that names a file.
pub(super) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|problem| Error::file(path, problem))
    }
}

/// What is in a folder, in natural order and without hidden entries.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).in_file(folder)? {
        paths.push(entry.in_file(folder)?.path());
    }
    paths.retain(|path| !name(path).starts_with('.'));
    paths.sort_by_cached_key(|path| (natural_key(&name(path)), path.clone()));
    Ok(paths)
}

/// A key by which `frame2` sorts before `frame10`: every run of digits is padded to one length.
fn natural_key(name: &str) -> String {
    let characters: Vec<char> = name.to_lowercase().chars().collect();
    let padded = |run: &[char]| {
        let text = String::from_iter(run);
        if run[0].is_ascii_digit() { format!("{text:0>32}") } else { text }
    };
    characters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(padded).collect()
}

/// The last part of a path.
pub(super) fn name(path: &Path) -> String {
    lossy_string(path.file_name())
}

/// The last part of a path, without its extension.
pub(super) fn stem(path: &Path) -> String {
    lossy_string(path.file_stem())
}

/// The extension in lower case.
pub(super) fn extension(path: &Path) -> String {
    lossy_string(path.extension()).to_lowercase()
}

fn lossy_string(part: Option<&OsStr>) -> String {
    part.unwrap_or_default().to_string_lossy().into_owned()
}

/// Writes a file, whole or not at all, and makes the folders above it.
pub(super) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).in_file(folder)?;
    }
    replace_file(path, contents.as_ref())
}

/// Reads all sources in parallel. The error is that of the first bad source, whichever thread is quickest.
pub(super) fn read_all<S: Sync, T: Send>(
    sources: &[S],
    read: impl Fn(&S) -> Result<T> + Send + Sync,
) -> Result<Vec<T>> {
    let results: Vec<Result<T>> = sources.par_iter().map(read).collect();
    results.into_iter().collect()
}
