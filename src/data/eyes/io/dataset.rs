//! Labelled images for training and validation.

use std::path::{Path, PathBuf};

use super::folder::list_images;
use super::labels::LabelSource;
use super::{ClassMap, ImageFile, images, layout};
use crate::data::eyes::{GreyImage, LabelKind, LabelledImage};
use crate::data::files;
use crate::{Error, Result};

/// Smaller images lose detail that augmentation needs.
const MIN_KEPT_SIDE: usize = 120;

/// The choices for [`EyeDataset::open_with`].
#[derive(Clone, Debug, Default)]
pub struct DatasetOptions {
    /// What the labels' values stand for, if they are not the usual ones.
    pub classes: Option<ClassMap>,
    /// The side of the square that a network will see. Images are then kept with a shorter side of one and a half
    /// times that, and at least 120, if they have more than twice as much.
    pub network_side: Option<usize>,
    /// Whether to read no labels, and call every pixel background.
    pub without_labels: bool,
}

/// Labelled images for training and for validation, in memory.
///
/// ```
/// # use oculograd::{Rng, data::{eyes::EyeDataset, synthetic}};
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// synthetic::eye_dataset(3, 1, &mut Rng::new(0)).write(folder)?;
/// let fold = EyeDataset::open(folder)?.leave_out(|sample| sample.name() == "synthetic_0");
/// assert_eq!((fold.train.len(), fold.val[0].name()), (3, "synthetic_0"));
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EyeDataset {
    /// The images to train on.
    pub train: Vec<LabelledImage>,
    /// The images to score on.
    pub val: Vec<LabelledImage>,
    /// What all of their labels mark.
    pub kind: LabelKind,
}

impl EyeDataset {
    /// The most pixels that are kept. With its label, a pixel takes 2 bytes.
    pub const MAX_PIXELS: u64 = 4_000_000_000;

    /// Reads and checks all of `train/` and `val/` under `root`, each with `images/` and `labels/`. Of a set
    /// without those two, the last fifth in natural order is for validation.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(root, &DatasetOptions::default())
    }

    /// The same with other choices.
    pub fn open_with(root: impl AsRef<Path>, options: &DatasetOptions) -> Result<Self> {
        let shorter_side = options.network_side.map(|side| MIN_KEPT_SIDE.max(side * 3 / 2));
        Self::read(root.as_ref(), options, shorter_side)
    }

    pub(crate) fn read(root: &Path, options: &DatasetOptions, shorter_side: Option<usize>) -> Result<Self> {
        let parts = layout::parts(root)?;
        let lists = parts.iter().map(|part| list_images(&part.images)).collect::<Result<Vec<_>>>()?;
        let paths = lists.concat();
        let train_count =
            if lists.len() == 1 { paths.len() - paths.len().div_ceil(5) } else { lists[0].len() };
        check_total_size(root, &paths, shorter_side)?;

        let files = if options.without_labels {
            ImageFile::unlabelled(paths)
        } else {
            let sources =
                parts.iter().zip(&lists).map(|(part, images)| LabelSource::list(images, &part.labels));
            let pairs = paths.into_iter().zip(sources.collect::<Result<Vec<_>>>()?.concat());
            ImageFile::labelled(root, pairs.collect(), options.classes.as_ref())?
        };
        let mut train =
            files::read_all(&files, |file| Ok(file.read_labelled()?.reduced(shorter_side, Some(file))))?;
        Ok(Self { kind: train[0].kind, val: train.split_off(train_count), train })
    }

    /// Whether the data set under `root` has its own `train/` and `val/`.
    pub fn has_sides(root: impl AsRef<Path>) -> Result<bool> {
        Ok(layout::parts(root.as_ref())?.len() == 2)
    }

    /// The folders and files that the data set under `root` is read from.
    pub fn sources(root: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        Ok(layout::parts(root.as_ref())?.into_iter().flat_map(|part| [part.images, part.labels]).collect())
    }

    /// The folders of the images and of the labels that [`write`](Self::write) makes under `root`: those for training, then those for validation.
    pub fn folders(root: &Path) -> [[PathBuf; 2]; 2] {
        ["train", "val"].map(|side| ["images", "labels"].map(|kind| root.join(side).join(kind)))
    }

    /// Reads every image in a folder, within the same limit, with no labels.
    pub fn read_images(folder: impl AsRef<Path>) -> Result<Vec<GreyImage>> {
        let paths = list_images(folder.as_ref())?;
        check_total_size(folder.as_ref(), &paths, None)?;
        files::read_all(&paths, |path| GreyImage::read(path))
    }

    /// The same images, with those that `is_left_out` picks for validation and all others for training.
    pub fn leave_out(&self, is_left_out: impl Fn(&LabelledImage) -> bool) -> Self {
        let (val, train) = self.train.iter().chain(&self.val).cloned().partition(is_left_out);
        Self { train, val, kind: self.kind }
    }

    /// Writes the layout that [`Self::open`] reads, as PNG files.
    pub fn write(&self, root: impl AsRef<Path>) -> Result<()> {
        for ([images, labels], samples) in
            Self::folders(root.as_ref()).into_iter().zip([&self.train, &self.val])
        {
            for sample in samples {
                let sample = sample.at_full_size()?;
                let name = format!("{}.png", sample.name);
                sample.image.write_png(images.join(&name))?;
                self.kind.stored(&sample.classes).write_png(labels.join(name))?;
            }
        }
        Ok(())
    }
}

fn check_total_size(root: &Path, paths: &[PathBuf], shorter_side: Option<usize>) -> Result<()> {
    let sizes = files::read_all(paths, |path| Ok(images::inspect(path)?.1))?;
    let kept =
        sizes.into_iter().map(|size| shorter_side.and_then(|side| size.reduced_to(side)).unwrap_or(size));
    let total: u64 = kept.map(|size| size.pixels() as u64).sum();
    if total > EyeDataset::MAX_PIXELS {
        let limit = EyeDataset::MAX_PIXELS;
        let problem = format!("its images have {total} pixels, and the limit is {limit}; scale them down");
        return Err(Error::file(root, problem));
    }
    Ok(())
}
