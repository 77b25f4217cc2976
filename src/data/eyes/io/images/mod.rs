//! Grey images in files.

mod depth;
mod stored;
mod tiff_pages;

use std::path::Path;

pub(super) use depth::SampleRange;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
pub(super) use stored::{Samples, StoredImage, squared_size};
use tiff_pages::TiffPages;

use crate::data::eyes::{GreyImage, Size};
use crate::data::files::{self, InFile, Problem};
use crate::{Error, Result};

pub(super) const EXTENSIONS: [&str; 9] = ["png", "jpg", "jpeg", "bmp", "tif", "tiff", "pgm", "ppm", "pnm"];
/// The pages of a stack that are looked at to find its range.
const SAMPLED_PAGES: usize = 16;

impl GreyImage {
    /// Reads a PNG, JPEG, BMP, TIFF or PGM file of one page, turned as its EXIF tag says and with square pixels.
    /// Colour becomes luminance, wider samples are scaled to 8 bits, and alpha is dropped.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(read_stored(path.as_ref())?.into_grey(None))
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

/// The one page of a file, as it is stored.
pub(super) fn read_stored(path: &Path) -> Result<StoredImage> {
    let stored = match TiffPages::open(path).map_err(|cause| unreadable(path, cause))? {
        Some(pages) if pages.count() > 1 => {
            return Err(Error::file(
                path,
                format!("it has {} pages, and one image is expected here", pages.count()),
            ));
        }
        Some(mut pages) => pages.read(0),
        None => StoredImage::read(path),
    };
    stored.map_err(|cause| unreadable(path, cause))
}

/// The number of pages in a file and the size of the first, from its headers alone.
pub(super) fn inspect(path: &Path) -> Result<(usize, Size)> {
    let read = || match TiffPages::open(path)? {
        Some(mut pages) => Ok((pages.count(), pages.size(0)?)),
        None => Ok((1, StoredImage::size_of(path)?)),
    };
    read().map_err(|cause| unreadable(path, cause))
}

/// The pages of a TIFF stack, all at one scale of greys.
pub(super) fn read_pages(path: &Path) -> Result<impl Iterator<Item = Result<GreyImage>> + use<>> {
    let pages = TiffPages::open(path).and_then(|pages| Ok(pages.ok_or("it is no TIFF file")?));
    let mut pages = pages.map_err(|cause| unreadable(path, cause))?;
    let count = pages.count();
    let sampled = (0..count).step_by(count.div_ceil(SAMPLED_PAGES));
    let ranges = sampled.filter_map(|page| pages.read(page).ok()).map_while(|page| page.range());
    let range = ranges.reduce(|all, range| range.joined(Some(all)));
    let path = path.to_owned();
    Ok((0..count)
        .map(move |page| Ok(pages.read(page).map_err(|cause| unreadable(&path, cause))?.into_grey(range))))
}

fn unreadable(path: &Path, cause: Problem) -> Error {
    Error::file(path, format!("not a readable image: {cause}"))
}
