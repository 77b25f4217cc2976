//! A folder of images, matched by stem with a folder of labels.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{image_file, label_file, label_kind};
use crate::data::eyes::{EyeMasks, GreyImage, LabelKind, Plane};
use crate::data::files;
use crate::{Error, Result};

/// An image on disk and perhaps its label, read only when asked, so that a folder may be of any length.
///
/// ```
/// # use oculograd::{Rng, data::{eyes::ImageFile, synthetic}};
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// # synthetic::eye_dataset(1, 1, &mut Rng::new(0)).write(folder)?;
/// for file in ImageFile::list(&folder.join("val/images"), Some(&folder.join("val/labels")))? {
///     assert_eq!(file.read_image()?.size(), file.read_masks()?.unwrap().pupil.size());
/// }
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageFile {
    path: PathBuf,
    label: Option<(PathBuf, LabelKind)>,
}

impl ImageFile {
    /// Whether a file has the extension of an image.
    pub fn is_image(path: &Path) -> bool {
        image_file::EXTENSIONS.contains(&files::extension(path).as_str())
    }

    /// The images in a folder, in natural order, or one image. Other files in the folder are skipped.
    ///
    /// Without `labels`, the header of each image is checked now. With them, every image and label is.
    pub fn list(images: &Path, labels: Option<&Path>) -> Result<Vec<Self>> {
        let Some(labels) = labels else {
            let paths = list_images(images)?;
            files::read_all(&paths, |path| image_file::count_pixels(path))?;
            return Ok(paths.into_iter().map(|path| Self { path, label: None }).collect());
        };
        let pairs = ImageLabelPair::list(images, labels)?;
        let values = files::read_all(&pairs, |pair| Ok(label_kind::nonzero_values(&pair.read()?.1)))?;
        let kind = LabelKind::infer(pairs.iter().map(|pair| pair.label.as_path()).zip(values))?;
        Ok(pairs.into_iter().map(|pair| Self { path: pair.image, label: Some((pair.label, kind)) }).collect())
    }

    /// Where the image is. No other in its list has the same stem.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the image.
    pub fn read_image(&self) -> Result<GreyImage> {
        GreyImage::read(&self.path)
    }

    /// Reads the label, if the list was made with labels.
    pub fn read_masks(&self) -> Result<Option<EyeMasks>> {
        let Some((path, kind)) = &self.label else { return Ok(None) };
        let classes = label_file::read(path)?.map(|value| kind.class(value));
        Ok(Some(EyeMasks::from_classes(&classes, *kind)))
    }
}

/// An image file and its label file.
pub(super) struct ImageLabelPair {
    pub(super) image: PathBuf,
    pub(super) label: PathBuf,
}

impl ImageLabelPair {
    /// Every image with its label. A label without an image is skipped.
    pub(super) fn list(images: &Path, labels: &Path) -> Result<Vec<Self>> {
        let image_paths = list_images(images)?;
        let label_paths = list_files(labels, &label_file::EXTENSIONS)?;
        let by_stem = index_by_stem(&label_paths)?;
        let pair = |image: PathBuf| {
            let stem = files::stem(&image);
            let Some(label) = by_stem.get(&stem) else {
                let problem =
                    format!("it has no label: expected {stem}.png or {stem}.npy in {}", labels.display());
                return Err(Error::file(image, problem));
            };
            Ok(Self { image, label: label.to_path_buf() })
        };
        image_paths.into_iter().map(pair).collect()
    }

    /// The image, and the label's values as they are stored.
    pub(super) fn read(&self) -> Result<(GreyImage, Plane<u8>)> {
        let image = GreyImage::read(&self.image)?;
        let label = label_file::read(&self.label)?;
        if image.size() != label.size() {
            let problem =
                format!("the label is {}, but {} is {}", label.size(), self.image.display(), image.size());
            return Err(Error::file(&self.label, problem));
        }
        Ok((image, label))
    }
}

pub(super) fn list_images(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.is_file() {
        return Ok(vec![folder.into()]);
    }
    let paths = list_files(folder, &image_file::EXTENSIONS)?;
    if paths.is_empty() {
        return Err(Error::file(folder, "there is no PNG, JPEG, BMP or TIFF image in it"));
    }
    index_by_stem(&paths)?;
    Ok(paths)
}

fn list_files(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut paths = files::entries(folder)?;
    paths.retain(|path| extensions.contains(&files::extension(path).as_str()) && !path.is_dir());
    Ok(paths)
}

/// Fails if two files share a stem, since labels and outputs are matched to images by stem.
fn index_by_stem(paths: &[PathBuf]) -> Result<HashMap<String, &Path>> {
    let mut by_stem = HashMap::new();
    for path in paths {
        if let Some(other) = by_stem.insert(files::stem(path), path.as_path()) {
            let problem = format!("it has the same stem as {}; rename or remove one", files::name(other));
            return Err(Error::file(path, problem));
        }
    }
    Ok(by_stem)
}
