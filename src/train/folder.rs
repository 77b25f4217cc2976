//! The output folder of a run: its files, and the lock that keeps other runs out.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::atomic_file::write_atomically;
use crate::error::{Error, Result, ensure};

pub(super) const MODEL: &str = "model.safetensors";
pub(super) const BEST: &str = "best.safetensors";
pub(super) const LOG: &str = "log.csv";
pub(super) const METRICS: &str = "metrics.json";
pub(super) const REPORT: &str = "report.html";
pub(super) const CHECKPOINT: &str = "checkpoint.safetensors";
const RESULTS: [&str; 5] = [MODEL, BEST, LOG, METRICS, REPORT];
const LOCK: &str = ".lock";

/// What to do about the files of an earlier run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Fail.
    #[default]
    Refuse,
    /// Resume from its checkpoint. If it wrote nothing, start from the beginning.
    Resume,
    /// Remove them, and no other file.
    Overwrite,
}

/// The locked output folder of a run.
pub(super) struct RunFolder {
    path: PathBuf,
    _lock: File,
}

impl RunFolder {
    /// Locks the folder and applies `existing`. On success it holds either a checkpoint to resume, or no file of a run.
    pub fn claim(path: &Path, existing: Existing, extra_files: &[&str]) -> Result<Self> {
        for name in extra_files {
            let is_plain_name = Path::new(name).file_name().is_some_and(|file_name| file_name == *name);
            ensure!(is_plain_name, "train", "{name:?} is not the name of a file in the run's folder");
        }
        let folder = Self { path: path.into(), _lock: lock_folder(path)? };
        // The checkpoint is written first and removed last, so no crash leaves the others without it.
        let mut found = [&RESULTS, extra_files, &[CHECKPOINT]].concat();
        found.retain(|name| folder.file(name).exists());
        let problem = match (existing, found.first()) {
            (Existing::Refuse, Some(name)) => {
                format!(
                    "it holds {name} of an earlier run; resume that run, overwrite it, or choose another folder"
                )
            }
            (Existing::Resume, Some(name)) if !found.contains(&CHECKPOINT) => {
                format!("it holds {name} of an earlier run, but no {CHECKPOINT} to resume from")
            }
            (Existing::Overwrite, _) => {
                for file in found.iter().map(|name| folder.file(name)) {
                    fs::remove_file(&file).map_err(|error| Error::file(file, error))?;
                }
                return Ok(folder);
            }
            _ => return Ok(folder),
        };
        Err(Error::file(path, problem))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}

/// Removes the files of a run from its folder, if there is one, and no other file.
pub fn clear_run(folder: &Path) -> Result<()> {
    clear_run_with(folder, &[])
}

/// [`clear_run`] for a run that has [extra files](super::RunOptions::extra_files).
pub fn clear_run_with(folder: &Path, extra_files: &[&str]) -> Result<()> {
    if folder.exists() {
        RunFolder::claim(folder, Existing::Overwrite, extra_files)?;
    }
    Ok(())
}

/// Makes a folder if need be, and keeps other callers out of it until the file is dropped or the process ends.
pub fn lock_folder(folder: &Path) -> Result<File> {
    let file = fs::create_dir_all(folder)
        .and_then(|()| File::options().append(true).create(true).open(folder.join(LOCK)))
        .map_err(|error| Error::file(folder, format!("cannot be used as a folder for output: {error}")))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::file(folder, "another run is writing into it")),
        Err(TryLockError::Error(error)) => {
            Err(Error::file(folder, format!("could not be locked against other runs: {error}")))
        }
        Ok(()) => Ok(file),
    }
}

/// Writes a file so that a crash or a full disk leaves either the old one or the new one, whole.
pub fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    write_atomically(path, &|file| file.write_all(contents))
}
