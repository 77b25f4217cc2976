//! Pictures of masks on their image.

use image::{Rgb, RgbImage};

use super::{EyeMasks, GreyImage, Mask, Size};
use crate::Result;
use crate::error::ensure;

// Orange and sky blue stay apart under the common kinds of colour blindness.
const PUPIL_COLOUR: [u8; 3] = [230, 159, 0];
const EYE_COLOUR: [u8; 3] = [86, 180, 233];
/// How much of a mask's colour shows inside its outline.
const TINT: f32 = 0.25;

/// The image with the pupil outlined and tinted in orange, and the eye in blue. Fails if the sizes differ.
///
/// ```
/// # use oculograd::{Rng, data::{eyes::overlay, synthetic}};
/// let eye = &synthetic::eye_dataset(1, 0, &mut Rng::new(0)).train[0];
/// assert_eq!(overlay(eye.image(), &eye.masks())?.dimensions(), (160, 120));
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn overlay(image: &GreyImage, masks: &EyeMasks) -> Result<RgbImage> {
    let size = image.size();
    let layers = [(Some(&masks.pupil), PUPIL_COLOUR), (masks.eye.as_ref(), EYE_COLOUR)];
    let layers: Vec<_> = layers.into_iter().filter_map(|(mask, colour)| Some((mask?, colour))).collect();
    for (mask, _) in &layers {
        ensure!(mask.size() == size, "overlay", "the image is {size} and a mask {}", mask.size());
    }
    Ok(RgbImage::from_fn(size.width as u32, size.height as u32, |x, y| {
        let position = (x as usize, y as usize);
        let grey = image[position];
        let tinted = |colour: u8| (TINT * f32::from(colour) + (1.0 - TINT) * f32::from(grey)) as u8;
        Rgb(match layers.iter().find(|(mask, _)| mask[position]) {
            Some(&(mask, colour)) if is_on_outline(mask, position) => colour,
            Some(&(_, colour)) => colour.map(tinted),
            None => [grey; 3],
        })
    }))
}

fn is_on_outline(mask: &Mask, (x, y): (usize, usize)) -> bool {
    let Size { width, height } = mask.size();
    let neighbours = [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)];
    neighbours.into_iter().any(|(x, y)| x >= width || y >= height || !mask[(x, y)])
}
