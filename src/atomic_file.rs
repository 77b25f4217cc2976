//! Replacing a file so that a crash or a full disk leaves the old one whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::error::{Error, Result};

/// Writes beside `path`, waits for the disk, and renames. The name in between is fixed, so what a killed
/// program leaves is replaced by its next attempt and never piles up.
pub(crate) fn write_atomically(path: &Path, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut partial = path.as_os_str().to_owned();
    partial.push(".partial");
    let attempt = || {
        let mut file = BufWriter::new(File::create(&partial)?);
        write(&mut file)?;
        file.into_inner()?.sync_all()?;
        fs::rename(&partial, path)
    };
    attempt().map_err(|error| {
        // The write's error is the one to report, whether or not there is anything to remove.
        let _ = fs::remove_file(&partial);
        Error::file(path, format_args!("could not be written: {error}"))
    })
}
