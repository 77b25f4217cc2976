//! The folder that segmented images go into.
//!
//! Its files are named after the images, so it keeps a list of them. That is how `--overwrite` tells an earlier
//! run's files from anyone else's, even if that run was killed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oculograd::data::eyes::ImageFile;
use oculograd::train::{lock_folder, replace_file};

const PICTURE_FOLDERS: [&str; 2] = ["masks", "overlays"];
const TABLE: &str = "eyes.csv";
const METRICS: &str = "metrics.json";
/// The names of the pictures, as JSON.
const LIST: &str = ".segmented.json";

pub struct ResultsFolder {
    path: PathBuf,
    _lock: File,
}

impl ResultsFolder {
    /// Afterwards nothing is in the way of the results for `images`, and none of an earlier run are left.
    pub fn claim(path: &Path, images: &[ImageFile], inputs: &[&Path], overwrite: bool) -> Result<Self> {
        let folder = Self { path: path.into(), _lock: lock_folder(path)? };
        for pictures in PICTURE_FOLDERS.iter().flat_map(|name| path.join(name).canonicalize()) {
            let is_input =
                inputs.iter().flat_map(|input| input.canonicalize()).any(|input| input == pictures);
            ensure!(!is_input, "{}: it is one of the inputs; choose another --out", pictures.display());
        }
        let earlier = folder.earlier_files()?;
        ensure!(
            overwrite || earlier.is_empty(),
            "{}: it holds results of an earlier run; give --overwrite, or choose another --out",
            path.display()
        );
        let names: Vec<String> = images.iter().map(picture_name).collect();
        for file in folder.existing_files(&names) {
            let problem = "it is in the way, and is not from an earlier segmentation; choose another --out";
            ensure!(earlier.contains(&file), "{}: {problem}", file.display());
        }

        for file in earlier {
            fs::remove_file(&file).with_context(|| file.display().to_string())?;
        }
        replace_file(&path.join(LIST), &serde_json::to_vec(&names)?)?;
        for pictures in PICTURE_FOLDERS.map(|name| path.join(name)) {
            fs::create_dir_all(&pictures).with_context(|| pictures.display().to_string())?;
        }
        Ok(folder)
    }

    /// Where the mask and the overlay of an image go.
    pub fn pictures(&self, image: &ImageFile) -> [PathBuf; 2] {
        self.pictures_named(&picture_name(image))
    }

    pub fn table(&self) -> PathBuf {
        self.path.join(TABLE)
    }

    pub fn metrics(&self) -> PathBuf {
        self.path.join(METRICS)
    }

    fn pictures_named(&self, name: &str) -> [PathBuf; 2] {
        // Whatever a damaged list says, it cannot point out of the folder.
        let name = Path::new(name).file_name().unwrap_or_default();
        PICTURE_FOLDERS.map(|pictures| self.path.join(pictures).join(name))
    }

    fn existing_files(&self, names: &[String]) -> Vec<PathBuf> {
        let pictures = names.iter().flat_map(|name| self.pictures_named(name));
        pictures.chain([self.table(), self.metrics()]).filter(|file| file.is_file()).collect()
    }

    fn earlier_files(&self) -> Result<HashSet<PathBuf>> {
        let list = self.path.join(LIST);
        if !list.exists() {
            return Ok(HashSet::new());
        }
        let read = || -> Result<Vec<String>> { Ok(serde_json::from_slice(&fs::read(&list)?)?) };
        Ok(self.existing_files(&read().with_context(|| list.display().to_string())?).into_iter().collect())
    }
}

fn picture_name(image: &ImageFile) -> String {
    format!("{}.png", image.path().file_stem().unwrap_or_default().to_string_lossy())
}
