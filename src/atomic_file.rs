//! Replacing a file so that a crash or a full disk leaves the old one whole.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::error::{Error, Result};

/// Writes beside `path`, waits for the disk, and renames. The name in between is fixed, so what a killed
/// program leaves is replaced by its next attempt and never piles up. Writers of one path take turns.
pub(crate) fn write_atomically(path: &Path, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut partial = path.as_os_str().to_owned();
    partial.push(".partial");
    let refuse = |error| Error::file(path, format_args!("could not be written: {error}"));
    // The lock lasts until this is dropped, which is after the rename or the removal.
    let file = open_locked(partial.as_ref()).map_err(refuse)?;
    let attempt = || {
        if file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        let mut buffered = BufWriter::new(&file);
        write(&mut buffered)?;
        buffered.flush()?;
        file.sync_all()?;
        fs::rename(&partial, path)
    };
    attempt().map_err(|error| {
        // The write's error is the one to report, whether or not there is anything to remove.
        let _ = fs::remove_file(&partial);
        refuse(error)
    })
}

/// Opens `partial` once no other writer has it, and leaves its contents alone.
fn open_locked(partial: &Path) -> io::Result<File> {
    loop {
        let file = File::options().write(true).create(true).truncate(false).open(partial)?;
        file.lock()?;
        // The writer that we waited for has renamed its file, and then ours is the finished one.
        match fs::metadata(partial) {
            Ok(named) if is_same_file(&named, &file.metadata()?) => return Ok(file),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
}

#[cfg(unix)]
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// The standard library has no identity of files here.
#[cfg(not(unix))]
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.len(), a.modified().ok()) == (b.len(), b.modified().ok())
}
