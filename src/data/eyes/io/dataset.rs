//! Labelled images for training and validation, in `train/` and `val/`.

use std::path::{Path, PathBuf};

use super::folder::{ImageLabelPair, list_images};
use super::{image_file, label_kind};
use crate::data::eyes::{GreyImage, LabelKind, LabelledImage};
use crate::data::files::{self, InFile};
use crate::{Error, Result};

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
    /// The most pixels that [`Self::open`] reads. With its label, a pixel takes 2 bytes.
    pub const MAX_PIXELS: u64 = 4_000_000_000;

    /// Reads and checks all of `train/` and `val/` under `root`, each with `images/` and `labels/`.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        root.metadata().in_file(root)?;
        let [train, val] = Self::folders(root).map(list_split);
        let mut pairs = train?;
        let train_count = pairs.len();
        pairs.extend(val?);
        check_total_size(root, &pairs.iter().map(|pair| pair.image.as_path()).collect::<Vec<_>>())?;

        let contents = files::read_all(&pairs, ImageLabelPair::read)?;
        let values = contents.iter().map(|(_, label)| label_kind::nonzero_values(label));
        let kind = LabelKind::infer(pairs.iter().map(|pair| pair.label.as_path()).zip(values))?;
        let mut images = pairs.iter().zip(contents).map(|(pair, (image, label))| LabelledImage {
            name: files::stem(&pair.image),
            image,
            classes: label.map(|value| kind.class(value)),
            kind,
        });
        Ok(Self { train: images.by_ref().take(train_count).collect(), val: images.collect(), kind })
    }

    /// The folders of the images and of the labels under `root`: those for training, then those for validation.
    pub fn folders(root: &Path) -> [[PathBuf; 2]; 2] {
        ["train", "val"].map(|side| ["images", "labels"].map(|kind| root.join(side).join(kind)))
    }

    /// Reads every image in a folder, within the same limit, with no labels.
    pub fn read_images(folder: impl AsRef<Path>) -> Result<Vec<GreyImage>> {
        let paths = list_images(folder.as_ref())?;
        check_total_size(folder.as_ref(), &paths.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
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
                let name = format!("{}.png", sample.name);
                sample.image.write_png(images.join(&name))?;
                self.kind.stored(&sample.classes).write_png(labels.join(name))?;
            }
        }
        Ok(())
    }
}

fn list_split([images, labels]: [PathBuf; 2]) -> Result<Vec<ImageLabelPair>> {
    if let Some(missing) = [&images, &labels].into_iter().find(|folder| !folder.is_dir()) {
        let problem = "no such folder; a data set has train/ and val/, each with images/ and labels/";
        return Err(Error::file(missing, problem));
    }
    ImageLabelPair::list(&images, &labels)
}

fn check_total_size(root: &Path, images: &[&Path]) -> Result<()> {
    let counts = files::read_all(images, |path| image_file::count_pixels(path))?;
    let total: u64 = counts.into_iter().map(|count| count as u64).sum();
    if total > EyeDataset::MAX_PIXELS {
        let limit = EyeDataset::MAX_PIXELS;
        let problem = format!("its images have {total} pixels, and the limit is {limit}; scale them down");
        return Err(Error::file(root, problem));
    }
    Ok(())
}
