//! A folder of results that are named after the inputs.
//!
//! Each name goes onto a list before its file is written. That is how `--overwrite` tells an earlier run's files
//! from anyone else's, even if that run was killed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oculograd::train::lock_folder;

use crate::console::program_name;

const IN_THE_WAY: &str =
    "it is in the way, and is not from an earlier run of this kind; choose another --out";

pub struct ResultsFolder {
    path: PathBuf,
    list: File,
    _lock: File,
}

impl ResultsFolder {
    /// Locks the folder and, with `overwrite`, removes an earlier run's results. Fails if that would touch one of the
    /// `inputs`, or if a `planned` file exists and is not such a result.
    pub fn claim(path: &Path, planned: &[String], inputs: &[&Path], overwrite: bool) -> Result<Self> {
        let lock = lock_folder(path)?;
        // One JSON string a line. Each program has its own list, and so leaves the others' results alone.
        let list = path.join(format!(".{}.jsonl", program_name()));
        let earlier = listed_files(path, &list).with_context(|| list.display().to_string())?;
        let planned: Vec<PathBuf> = planned.iter().map(|name| path.join(name)).collect();
        let inputs: Vec<PathBuf> = inputs.iter().flat_map(|input| input.canonicalize()).collect();
        let touched = earlier.iter().chain(&planned).flat_map(|file| file.ancestors().take(2));
        for place in touched.collect::<HashSet<_>>() {
            let is_input = place.canonicalize().is_ok_and(|place| inputs.contains(&place));
            ensure!(!is_input, "{}: it is one of the inputs; choose another --out", place.display());
        }
        ensure!(
            overwrite || earlier.is_empty(),
            "{}: it holds results of an earlier run; give --overwrite, or choose another --out",
            path.display()
        );
        for file in planned {
            ensure!(!file.exists() || earlier.contains(&file), "{}: {IN_THE_WAY}", file.display());
        }

        for file in earlier {
            fs::remove_file(&file).with_context(|| file.display().to_string())?;
        }
        let list = File::create(&list).with_context(|| list.display().to_string())?;
        Ok(Self { path: path.into(), list, _lock: lock })
    }

    /// Where to write the result called `name`, such as `masks/a.png`.
    pub fn file(&mut self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        ensure!(!path.exists(), "{}: {IN_THE_WAY}", path.display());
        let line = format!("{}\n", serde_json::to_string(name)?);
        let listed = self.list.write_all(line.as_bytes());
        listed
            .and_then(|()| path.parent().map_or(Ok(()), fs::create_dir_all))
            .with_context(|| path.display().to_string())?;
        Ok(path)
    }
}

fn listed_files(folder: &Path, list: &Path) -> Result<HashSet<PathBuf>> {
    let text = if list.exists() { fs::read_to_string(list)? } else { String::new() };
    // A truncated line is skipped, since its file was never written. So is a path that leads out of the folder.
    let names = text.lines().flat_map(serde_json::from_str::<PathBuf>);
    let inside = names.filter(|name| name.components().all(|part| matches!(part, Component::Normal(_))));
    Ok(inside.map(|name| folder.join(name)).filter(|file| file.is_file()).collect())
}

/// The name of the PNG file that stands for an image file.
pub fn picture_name(image: &Path) -> String {
    format!("{}.png", image.file_stem().unwrap_or_default().to_string_lossy())
}
