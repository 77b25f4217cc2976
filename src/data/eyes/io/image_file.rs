//! Grey images in files.

use std::path::Path;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageReader};

use crate::data::eyes::{GreyImage, Size};
use crate::data::files::{self, InFile};
use crate::{Error, Result};

pub(super) const EXTENSIONS: [&str; 6] = ["png", "jpg", "jpeg", "bmp", "tif", "tiff"];

impl GreyImage {
    /// Reads a PNG, JPEG, BMP or TIFF file, turned as its EXIF tag says. Colour becomes luminance, 16 bits are
    /// scaled to 8, and alpha is dropped.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut decoder = open(path)?;
        let orientation = decoder.orientation().map_err(|cause| unreadable(path, cause))?;
        let mut image = DynamicImage::from_decoder(decoder).map_err(|cause| unreadable(path, cause))?;
        image.apply_orientation(orientation);
        let grey = image.into_luma8();
        Self::new(grey.dimensions().into(), grey.into_raw())
    }

    /// Writes an 8-bit grey PNG file, and makes the folders above it.
    pub fn write_png(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let Size { width, height } = self.size();
        let mut bytes = Vec::new();
        let encoder = PngEncoder::new(&mut bytes);
        encoder
            .write_image(self.pixels(), width as u32, height as u32, ExtendedColorType::L8)
            .in_file(path)?;
        files::write(path, bytes)
    }
}

/// The number of pixels in an image, from its header alone.
pub(super) fn count_pixels(path: &Path) -> Result<usize> {
    Ok(Size::from(open(path)?.dimensions()).pixels())
}

fn open(path: &Path) -> Result<impl ImageDecoder> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format).in_file(path)?;
    let decoder = reader.into_decoder().map_err(|cause| unreadable(path, cause))?;
    Size::from(decoder.dimensions()).checked().in_file(path)?;
    Ok(decoder)
}

fn unreadable(path: &Path, cause: image::ImageError) -> Error {
    Error::file(path, format!("not a readable image: {cause}"))
}
