//! An image as its file holds it, before it becomes greys or a label.

use std::fs::{self, File};
use std::io::{BufReader, Cursor};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageReader};

use super::SampleRange;
use super::tiff_pages::unpack;
use crate::data::eyes::{GreyImage, Plane, Size};
use crate::data::files::Problem;

/// Pixels that are nearer to square than this count as square, since resolutions are rounded.
const ASPECT_TOLERANCE: f64 = 0.02;
/// Beyond this, a file's resolutions mean something else, such as the steps of a line scan.
const MAX_ASPECT: f64 = 4.0;

/// Channels are grey, grey and alpha, RGB, or RGB and alpha.
pub(in crate::data) enum Samples {
    Bytes { values: Vec<u8>, channels: usize },
    Indexed { indices: Vec<u8>, palette: Vec<[u8; 3]> },
    Wide { values: Vec<f32>, channels: usize, is_float: bool },
}

pub(in crate::data) struct StoredImage {
    pub size: Size,
    pub samples: Samples,
    /// A pixel's width over its height.
    pub aspect: f64,
    pub orientation: Orientation,
}

impl StoredImage {
    /// Any format but TIFF.
    pub(super) fn read(path: &Path) -> Result<Self, Problem> {
        Self::size_of(path)?;
        let bytes = fs::read(path)?;
        let mut decoder = ImageReader::new(Cursor::new(&bytes)).with_guessed_format()?.into_decoder()?;
        let size = decoder.dimensions().into();
        let orientation = decoder.orientation()?;
        let image = DynamicImage::from_decoder(decoder)?;
        let channels = image.color().channel_count().into();
        let samples = match image.as_flat_samples_u16() {
            Some(wide) => Samples::Wide {
                values: wide.samples.iter().map(|&value| value.into()).collect(),
                channels,
                is_float: false,
            },
            None => Samples::Bytes { values: image.into_bytes(), channels },
        };
        Ok(Self { size, samples, aspect: stated_aspect(&bytes).unwrap_or(1.0), orientation })
    }

    /// A PNG file's indices or its greys of under 8 bits, if it has those. The `image` crate would turn them into
    /// colours and stretch them.
    pub(in crate::data) fn read_png_indices(path: &Path) -> Result<Option<(Size, Samples)>, Problem> {
        let Ok(mut reader) = png::Decoder::new(BufReader::new(File::open(path)?)).read_info() else {
            return Ok(None);
        };
        let info = reader.info();
        let bits = info.bit_depth as usize;
        let palette = info.palette.as_ref().filter(|_| info.color_type == png::ColorType::Indexed);
        let palette = palette.map(|colours| colours.as_chunks().0.to_vec());
        if palette.is_none() && bits >= 8 {
            return Ok(None);
        }
        let size = Size::from(info.size()).checked()?;
        let mut values = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
        reader.next_frame(&mut values)?;
        if bits < 8 {
            values = unpack(&values, size, bits).map(|value| value as u8).collect();
        }
        let samples = match palette {
            Some(palette) => Samples::Indexed { indices: values, palette },
            None => Samples::Bytes { values, channels: 1 },
        };
        Ok(Some((size, samples)))
    }

    pub(super) fn size_of(path: &Path) -> Result<Size, Problem> {
        Ok(Size::from(ImageReader::open(path)?.with_guessed_format()?.into_dimensions()?).checked()?)
    }

    /// The range of its samples, if they have more than 8 bits.
    pub(super) fn range(&self) -> Option<SampleRange> {
        let Samples::Wide { values, channels, is_float } = &self.samples else { return None };
        Some(SampleRange::of(&luminances(values, *channels), *is_float))
    }

    /// Its size once it is turned: that of a label which was drawn on it.
    pub(in crate::data) fn turned_size(&self) -> Size {
        use Orientation::*;
        let Size { width, height } = self.size;
        let is_swapped = matches!(self.orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
        if is_swapped { Size { width: height, height: width } } else { self.size }
    }

    /// `others` is the range of the other pages of its file.
    pub(in crate::data) fn into_grey(self, others: Option<SampleRange>) -> GreyImage {
        let greys = match self.samples {
            Samples::Bytes { values, channels: 1 } => values,
            Samples::Bytes { values, channels } => {
                let [width, height] = [self.size.width, self.size.height].map(|side| side as u32);
                let image = match channels {
                    2 => image::GrayAlphaImage::from_raw(width, height, values).map(DynamicImage::from),
                    3 => image::RgbImage::from_raw(width, height, values).map(DynamicImage::from),
                    _ => image::RgbaImage::from_raw(width, height, values).map(DynamicImage::from),
                };
                image.expect("it has a sample for each channel").into_luma8().into_raw()
            }
            Samples::Indexed { indices, palette } => {
                let levels = Vec::from_iter(palette.as_flattened().iter().map(|&level| f32::from(level)));
                let greys = luminances(&levels, 3);
                indices
                    .iter()
                    .map(|&index| greys.get(usize::from(index)).map_or(0, |grey| (grey + 0.5) as u8))
                    .collect()
            }
            Samples::Wide { values, channels, is_float } => {
                let values = luminances(&values, channels);
                SampleRange::of(&values, is_float).joined(others).greys(&values)
            }
        };
        let image = Plane::new(self.size, greys).expect("it has a sample for each pixel");
        turned(image.stretched(squared_size(self.size, self.aspect)), self.orientation)
    }
}

/// The size at which pixels of this aspect are square. One side is lengthened, so that nothing is lost.
pub(in crate::data) fn squared_size(size: Size, aspect: f64) -> Size {
    let stretch = |side: usize, factor: f64| {
        let applies = (1.0 + ASPECT_TOLERANCE..=MAX_ASPECT).contains(&factor);
        if applies { (side as f64 * factor).round() as usize } else { side }
    };
    Size { width: stretch(size.width, aspect), height: stretch(size.height, 1.0 / aspect) }
}

fn turned(image: GreyImage, orientation: Orientation) -> GreyImage {
    if orientation == Orientation::NoTransforms {
        return image;
    }
    let Size { width, height } = image.size();
    let pixels = GrayImage::from_raw(width as u32, height as u32, image.pixels().into());
    let mut image = DynamicImage::from(pixels.expect("a plane has a value for each pixel"));
    image.apply_orientation(orientation);
    Plane::new((image.width(), image.height()).into(), image.into_bytes()).expect("turning keeps the pixels")
}

fn luminances(values: &[f32], channels: usize) -> Vec<f32> {
    let luminance = |pixel: &[f32]| match *pixel {
        [red, green, blue, ..] if red != green || green != blue => {
            0.2126 * red + 0.7152 * green + 0.0722 * blue
        }
        _ => pixel[0],
    };
    values.chunks_exact(channels).map(luminance).collect()
}

/// From the pixel densities of a PNG or JFIF header.
fn stated_aspect(file: &[u8]) -> Option<f64> {
    let densities = match *file {
        [0xff, 0xd8, 0xff, 0xe0, _, _, b'J', b'F', b'I', b'F', 0, _, _, _, a, b, c, d, ..] => {
            [[a, b], [c, d]].map(|bytes| u16::from_be_bytes(bytes).into())
        }
        _ => png::Decoder::new(Cursor::new(file))
            .read_info()
            .ok()?
            .info()
            .pixel_dims
            .map(|dims| [dims.xppu, dims.yppu])?,
    };
    Some(f64::from(densities[1]) / f64::from(densities[0]))
}
