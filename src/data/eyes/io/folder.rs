//! A folder of images, matched with their labels.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::labels::{LabelSource, Legend};
use super::{ClassMap, images};
use crate::data::eyes::{Class, EyeMasks, GreyImage, LabelKind, LabelledImage};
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
#[derive(Clone, Debug)]
pub struct ImageFile {
    path: PathBuf,
    label: Option<(LabelSource, Arc<Legend>)>,
}

impl PartialEq for ImageFile {
    fn eq(&self, other: &Self) -> bool {
        let label_path = |file: &Self| file.label.as_ref().map(|(source, _)| source.path.clone());
        self.path == other.path && label_path(self) == label_path(other)
    }
}

impl Eq for ImageFile {}

impl ImageFile {
    /// Whether a file has the extension of an image.
    pub fn is_image(path: &Path) -> bool {
        images::EXTENSIONS.contains(&files::extension(path).as_str())
    }

    /// The images in a folder, in natural order, or one image. Other files in the folder are skipped.
    ///
    /// Without `labels`, the header of each image is checked now. With them, every image and label is.
    pub fn list(images: &Path, labels: Option<&Path>) -> Result<Vec<Self>> {
        let Some(labels) = labels else {
            let files = Self::unlabelled(list_images(images)?);
            files::read_all(&files, |file| images::inspect(&file.path))?;
            return Ok(files);
        };
        Self::list_with_classes(images, labels, None)
    }

    /// The same with labels, whose values may be other than the usual ones. `labels` is a folder, or one file of
    /// COCO, CVAT or TEyeD.
    pub fn list_with_classes(images: &Path, labels: &Path, classes: Option<&ClassMap>) -> Result<Vec<Self>> {
        let paths = list_images(images)?;
        let sources = LabelSource::list(&paths, labels)?;
        let files = Self::labelled(labels, paths.into_iter().zip(sources).collect(), classes)?;
        files::read_all(&files, |file| file.read_labelled().map(drop))?;
        Ok(files)
    }

    pub(super) fn unlabelled(paths: Vec<PathBuf>) -> Vec<Self> {
        paths.into_iter().map(|path| Self { path, label: None }).collect()
    }

    /// Reads the labels of a whole `set`, to learn what their values stand for.
    pub(super) fn labelled(
        set: &Path,
        pairs: Vec<(PathBuf, LabelSource)>,
        classes: Option<&ClassMap>,
    ) -> Result<Vec<Self>> {
        let censuses = files::read_all(&pairs, |(image, source)| {
            Ok(source.read(|| Ok(images::inspect(image)?.1))?.census())
        })?;
        let labels = Vec::from_iter(pairs.iter().map(|(_, source)| source.path.as_path()).zip(censuses));
        let legend = Arc::new(Legend::infer(set, &labels, classes)?);
        Ok(pairs
            .into_iter()
            .map(|(path, source)| Self { path, label: Some((source, legend.clone())) })
            .collect())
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
        self.label.as_ref().map(|_| Ok(self.read_labelled()?.masks())).transpose()
    }

    /// Without a label, all of it is background.
    pub(in crate::data) fn read_labelled(&self) -> Result<LabelledImage> {
        let stored = images::read_stored(&self.path)?;
        let drawn_size = stored.turned_size();
        let image = stored.into_grey(None);
        let Some((source, legend)) = &self.label else {
            let classes = image.map(|_| Class::Background);
            return LabelledImage::new(files::stem(&self.path), image, classes, LabelKind::PupilOnly);
        };
        let label = source.read(|| Ok(drawn_size))?;
        if label.size != drawn_size && label.size != image.size() {
            let problem = format!("the label is {}, but {} is {drawn_size}", label.size, self.path.display());
            return Err(Error::file(&source.path, problem));
        }
        let classes = legend.classes(&label).sampled(image.size());
        LabelledImage::new(files::stem(&self.path), image, classes, legend.kind)
    }
}

pub(super) fn list_images(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.is_file() {
        return Ok(vec![folder.into()]);
    }
    let paths = list_files(folder, &images::EXTENSIONS)?;
    if paths.is_empty() {
        return Err(Error::file(folder, "there is no PNG, JPEG, BMP or TIFF image in it, and no PGM"));
    }
    index_by_stem(&paths)?;
    Ok(paths)
}

pub(super) fn list_files(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut paths = files::entries(folder)?;
    paths.retain(|path| extensions.contains(&files::extension(path).as_str()) && !path.is_dir());
    Ok(paths)
}

/// Fails if two files share a stem, since labels and outputs are matched to images by stem.
pub(super) fn index_by_stem(paths: &[PathBuf]) -> Result<HashMap<String, PathBuf>> {
    let mut by_stem = HashMap::new();
    for path in paths {
        if let Some(other) = by_stem.insert(files::stem(path), path.clone()) {
            let problem = format!("it has the same stem as {}; rename or remove one", files::name(&other));
            return Err(Error::file(path, problem));
        }
    }
    Ok(by_stem)
}
