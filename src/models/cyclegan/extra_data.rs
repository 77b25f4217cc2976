//! Enlarging the training side of a data set, without letting validation images into it.

use std::collections::HashSet;
use std::path::Path;

use super::{DataGenerator, Refiner};
use crate::data::eyes::{DatasetOptions, EyeDataset, LabelledImage};
use crate::{Error, Result};

/// Adds a copy of each training image that has been through the reverse generator of `refiner`, with the
/// original's name and label.
pub fn add_corrupted_copies(data: &mut EyeDataset, refiner: &Refiner) -> Result<()> {
    let corrupt = |sample: &LabelledImage| {
        let whole = sample.at_full_size()?;
        let copy = LabelledImage::new(
            sample.name(),
            refiner.corrupt(whole.image())?,
            whole.classes().clone(),
            data.kind,
        )?;
        Ok(copy.reduced(sample.reduced_side(), None))
    };
    let copies = data.train.iter().map(corrupt).collect::<Result<Vec<_>>>()?;
    data.train.extend(copies);
    Ok(())
}

/// Adds the training images of the data set in `folder`, such as a generated one.
///
/// Fails, and adds nothing, if its labels are of another kind or if [`find_leak`] finds an image among them.
pub fn add_training_images(data: &mut EyeDataset, folder: impl AsRef<Path>) -> Result<()> {
    let shorter_side = data.train.iter().find_map(LabelledImage::reduced_side);
    let mut extra = EyeDataset::read(folder.as_ref(), &DatasetOptions::default(), shorter_side)?;
    if !EyeDataset::has_sides(&folder)? {
        extra.train.append(&mut extra.val);
    }
    if extra.kind != data.kind {
        let problem = format!("its labels are {:?}, and those of the data {:?}", extra.kind, data.kind);
        return Err(Error::file(folder, problem));
    }
    if let Some(leak) = find_leak(&extra.train, data) {
        let problem = format!("{} is a validation image of the data, or made from one", leak.name());
        return Err(Error::file(folder, problem));
    }
    data.train.extend(extra.train);
    Ok(())
}

/// The first of the `extra` images that would bring validation data into training: it has the pixels of a
/// validation image of `data`, or the name that a [`DataGenerator`] gives to what it makes of one. A name that
/// both sides of `data` have is taken to mean the training image.
pub fn find_leak<'a>(extra: &'a [LabelledImage], data: &EyeDataset) -> Option<&'a LabelledImage> {
    let train_names: HashSet<&str> = data.train.iter().map(LabelledImage::name).collect();
    let val_names: HashSet<&str> = data.val.iter().map(LabelledImage::name).collect();
    let val_pixels: HashSet<u64> = data.val.iter().map(|sample| sample.checksums().identity).collect();
    extra.iter().find(|sample| {
        let is_generated_from_val = DataGenerator::source_name(sample.name())
            .is_some_and(|source| val_names.contains(source) && !train_names.contains(source));
        is_generated_from_val || val_pixels.contains(&sample.checksums().identity)
    })
}
