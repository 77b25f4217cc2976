//! Where the images and the labels of a data set are.

use std::path::{Path, PathBuf};

use crate::data::files::{self, InFile};
use crate::{Error, Result};

const SIDES: [&[&str]; 2] = [&["train"], &["val", "valid", "validation"]];
const IMAGE_FOLDERS: [&str; 3] = ["images", "frames", "JPEGImages"];
const LABEL_FOLDERS: [&str; 4] = ["labels", "masks", "annotations", "SegmentationClass"];
const EXPECTED: &str = "a data set has train/ and val/, each with images/ and labels/, or is one such folder";

/// A folder of images, and the folder or file of their labels.
pub(super) struct Part {
    pub images: PathBuf,
    pub labels: PathBuf,
}

/// One part for training and one for validation, or a single one that is still to be split.
pub(super) fn parts(root: &Path) -> Result<Vec<Part>> {
    root.metadata().in_file(root)?;
    let whole = Part::in_folder(root);
    // The sides are either in the root, or as in YOLO and COCO in the folder of the images.
    let Some(parent) =
        [root, &whole.images].into_iter().find(|parent| first_folder(parent, SIDES[0]).is_some())
    else {
        if whole.images == root && !files::entries(root)?.iter().any(|path| super::ImageFile::is_image(path))
        {
            return Err(Error::file(root.join("train/images"), format!("no such folder; {EXPECTED}")));
        }
        return Ok(vec![whole]);
    };
    let part = |names: &[&str]| {
        let missing = || Error::file(parent.join(names[0]), format!("no such folder; {EXPECTED}"));
        let side = first_folder(parent, names).ok_or_else(missing)?;
        let own = Part::in_folder(&side);
        let shared = first_folder(&whole.labels, names).filter(|_| whole.labels != root);
        let labels = match own.labels == side {
            true => shared.or(file_of_side(&whole.labels, names)).unwrap_or(side),
            false => own.labels,
        };
        Ok(Part { labels, ..own })
    };
    SIDES.into_iter().map(part).collect()
}

impl Part {
    /// Images and labels may each have a folder in `folder`, or lie in it.
    fn in_folder(folder: &Path) -> Self {
        let [images, labels] = [&IMAGE_FOLDERS[..], &LABEL_FOLDERS]
            .map(|names| first_folder(folder, names).unwrap_or(folder.into()));
        Self { images, labels }
    }
}

fn first_folder(parent: &Path, names: &[&str]) -> Option<PathBuf> {
    names.iter().map(|name| parent.join(name)).find(|path| path.is_dir())
}

/// A file such as `instances_train.json`.
fn file_of_side(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    let is_for_side = |path: &PathBuf| {
        ["json", "xml"].contains(&&*files::extension(path))
            && names.iter().any(|name| files::stem(path).to_lowercase().contains(name))
    };
    files::entries(folder).ok()?.into_iter().find(is_for_side)
}
