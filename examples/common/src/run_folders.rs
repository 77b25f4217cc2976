//! The numbered folders under `runs/`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oculograd::train::Run;

use crate::console::program_name;

const RUNS: &str = "runs";

/// The checkpoint of a run, or any one in a folder of runs.
pub fn any_checkpoint(folder: &Path) -> Option<PathBuf> {
    let inner = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    [folder.into()].into_iter().chain(inner).map(|run| run.join(Run::CHECKPOINT)).find(|path| path.exists())
}

fn folder(number: u64) -> PathBuf {
    Path::new(RUNS).join(format!("{}-{number}", program_name()))
}

fn used_numbers() -> impl Iterator<Item = u64> {
    let prefix = format!("{}-", program_name());
    let number =
        move |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(&prefix)?.parse::<u32>().ok();
    fs::read_dir(RUNS).into_iter().flatten().flatten().filter_map(number).map(u64::from)
}

/// The latest `runs/<program>-N` with a checkpoint. A command that failed early leaves a newer one without.
pub fn latest_to_resume() -> Option<PathBuf> {
    used_numbers().filter(|&number| any_checkpoint(&folder(number)).is_some()).max().map(folder)
}

/// Makes the next `runs/<program>-N`.
pub fn new_numbered() -> Result<PathBuf> {
    fs::create_dir_all(RUNS).context(RUNS)?;
    let mut number = used_numbers().max().unwrap_or(0);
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
