//! Eye images for a report.

use anyhow::Result;
use image::RgbImage;
use image::imageops::thumbnail;
use oculograd::data::eyes::{EyeMasks, GreyImage, overlay};

const MAX_IMAGES: usize = 12;
/// Larger images are scaled down to this, to keep the page light.
const LONGEST_SIDE: u32 = 320;

/// As many of `items` as a report shows, evenly spaced.
pub fn evenly_spaced<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(MAX_IMAGES))
}

/// The image, with the masks on it if there are any.
#[inline]
pub fn picture(image: &GreyImage, masks: Option<&EyeMasks>) -> Result<RgbImage> {
    let image = overlay(image, masks.unwrap_or(&EyeMasks { pupil: image.map(|_| false), eye: None }))?;
    Ok(match image.width().max(image.height()).div_ceil(LONGEST_SIDE) {
        1 => image,
        factor => thumbnail(&image, image.width().div_ceil(factor), image.height().div_ceil(factor)),
    })
}
