//! The numbered folders under `runs/`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oculograd::train::Run;

const RUNS: &str = "runs";

/// Whether a run, or any of a folder of runs, has got as far as a checkpoint.
pub fn has_checkpoint(folder: &Path) -> bool {
    let inner = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    inner.chain([folder.into()]).any(|run| run.join(Run::CHECKPOINT).exists())
}

/// `runs/<program>-N`: a new one, or the latest if there is one to resume.
pub fn numbered_folder(resume: bool) -> Result<PathBuf> {
    let prefix = concat!(env!("CARGO_CRATE_NAME"), "-");
    let folder = |number: u64| Path::new(RUNS).join(format!("{prefix}{number}"));
    let entries = fs::create_dir_all(RUNS).and_then(|()| fs::read_dir(RUNS)).context(RUNS)?;
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse::<u32>().ok();
    let numbers: Vec<u64> = entries.flatten().filter_map(number).map(u64::from).collect();
    // A command that failed early leaves a newer folder with nothing to resume.
    let resumable = numbers.iter().filter(|&&number| resume && has_checkpoint(&folder(number)));
    if let Some(&latest) = resumable.max() {
        return Ok(folder(latest));
    }
    let mut number = numbers.into_iter().max().unwrap_or(0);
    loop {
        number += 1;
        match fs::create_dir(folder(number)) {
            // Another run has just taken it.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => {
                return made.map(|()| folder(number)).with_context(|| folder(number).display().to_string());
            }
        }
    }
}
