//! The pages of a TIFF file. The `image` crate reads only the first, and neither grey floats nor palettes.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use image::metadata::Orientation;
use tiff::ColorType;
use tiff::decoder::ifd::Value;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{ByteOrder, Tag};

use super::{Samples, StoredImage};
use crate::data::eyes::Size;
use crate::data::files::Problem;

const MAX_PAGES: usize = 10_000_000;
const BLACK_IS_ZERO: u16 = 1;
const PALETTE: u16 = 3;

pub(in crate::data) struct TiffPages {
    decoder: Decoder<Patched>,
    /// The numbers in the file of those that are no thumbnails.
    pages: Vec<usize>,
    is_big: bool,
}

impl TiffPages {
    /// `None` if the file is no TIFF.
    pub(in crate::data) fn open(path: &Path) -> Result<Option<Self>, Problem> {
        let mut file = BufReader::new(File::open(path)?);
        let mut signature = Vec::new();
        file.by_ref().take(4).read_to_end(&mut signature)?;
        let is_big = match &signature[..] {
            b"II*\0" | b"MM\0*" => false,
            b"II+\0" | b"MM\0+" => true,
            _ => return Ok(None),
        };
        file.rewind()?;
        let mut limits = Limits::default();
        limits.decoding_buffer_size = 16 * Size::MAX_PIXELS;
        let mut decoder = Decoder::new(Patched { file, patch: None })?.with_limits(limits);
        let mut pages = Vec::new();
        for number in 0..MAX_PAGES {
            Size::from(decoder.dimensions()?).checked()?;
            let kind = decoder.find_tag_unsigned::<u32>(Tag::NewSubfileType)?.unwrap_or(0);
            pages.extend((number == 0 || kind & 1 == 0).then_some(number));
            if !decoder.more_images() {
                return Ok(Some(Self { decoder, pages, is_big }));
            }
            decoder.next_image()?;
        }
        Err(format!("it has more than the limit of {MAX_PAGES} pages").into())
    }

    pub(in crate::data) fn count(&self) -> usize {
        self.pages.len()
    }

    pub(in crate::data) fn size(&mut self, page: usize) -> Result<Size, Problem> {
        self.decoder.seek_to_image(self.pages[page])?;
        Ok(self.decoder.dimensions()?.into())
    }

    pub(in crate::data) fn read(&mut self, page: usize) -> Result<StoredImage, Problem> {
        let size = self.size(page)?;
        let palette = self.take_palette(page)?;
        let orientation = self.decoder.find_tag_unsigned(Tag::Orientation)?.and_then(Orientation::from_exif);
        let resolution = self.resolution(Tag::XResolution).zip(self.resolution(Tag::YResolution));
        let samples = self.samples(size, palette)?;
        let aspect = resolution.map_or(1.0, |(x, y)| y / x);
        Ok(StoredImage {
            size,
            samples,
            aspect,
            orientation: orientation.unwrap_or(Orientation::NoTransforms),
        })
    }

    fn resolution(&mut self, tag: Tag) -> Option<f64> {
        let Value::Rational(pixels, units) = self.decoder.find_tag(tag).ok()?? else { return None };
        Some(f64::from(pixels) / f64::from(units))
    }

    /// The decoder refuses a page with a palette. So it is shown the page as one of greys, which are the indices.
    fn take_palette(&mut self, page: usize) -> Result<Option<Vec<[u8; 3]>>, Problem> {
        self.decoder.inner().patch = None;
        self.decoder.seek_to_image(self.pages[page])?;
        if self.decoder.find_tag_unsigned(Tag::PhotometricInterpretation)? != Some(PALETTE) {
            return Ok(None);
        }
        let map = self.decoder.get_tag_u16_vec(Tag::ColorMap)?;
        let count = map.len() / 3;
        // Old programs store 8 bits where 16 belong.
        let shift = if map.iter().all(|&level| level < 256) { 0 } else { 8 };
        let colour = |index| [0, 1, 2].map(|channel| (map[channel * count + index] >> shift) as u8);

        let directory = self.decoder.ifd_pointer().ok_or("it has no page")?.0;
        let (first_entry, entry_bytes, value_offset) = if self.is_big { (8, 20, 12) } else { (2, 12, 8) };
        let mut entry = directory + first_entry;
        loop {
            self.decoder.goto_offset_u64(entry)?;
            if self.decoder.read_short()? == Tag::PhotometricInterpretation.to_u16() {
                break;
            }
            entry += entry_bytes;
        }
        let low_byte = entry + value_offset + u64::from(self.decoder.byte_order() == ByteOrder::BigEndian);
        self.decoder.inner().patch = Some((low_byte, BLACK_IS_ZERO as u8));
        self.decoder.seek_to_image(self.pages[page])?;
        Ok(Some((0..count).map(colour).collect()))
    }

    fn samples(&mut self, size: Size, palette: Option<Vec<[u8; 3]>>) -> Result<Samples, Problem> {
        let colour_type = self.decoder.colortype()?;
        let (channels, bits) = (usize::from(colour_type.num_samples()), usize::from(colour_type.bit_depth()));
        let mut result = DecodingResult::U8(Vec::new());
        let is_planar = self.decoder.read_image_to_buffer(&mut result)?.planes > 1;
        let stored_bytes = result.as_buffer(0).byte_len();
        if stored_bytes < (size.width * channels * bits).div_ceil(8) * size.height
            || (bits % 8 != 0 && channels > 1)
            || channels > 4
            || matches!(colour_type, ColorType::CMYK(16))
        {
            return Err(format!("its samples are {colour_type:?}, which cannot be read").into());
        }
        macro_rules! wide {
            ($values:expr, $is_float:expr) => {{
                let values = interleaved($values, channels, is_planar).into_iter().map(|value| value as f32);
                Samples::Wide { values: values.collect(), channels, is_float: $is_float }
            }};
        }
        let samples = match result {
            DecodingResult::U8(bytes) if bits == 8 => {
                Samples::Bytes { values: interleaved(bytes, channels, is_planar), channels }
            }
            mut packed if bits % 8 != 0 => {
                let buffer = packed.as_buffer(0);
                let values = unpack(buffer.as_bytes(), size, bits);
                // The levels of a black and white image span all greys; indices stay as they are.
                let scale = if bits < 8 && palette.is_none() { 255 / ((1 << bits) - 1) } else { 1 };
                match bits {
                    ..8 => Samples::Bytes {
                        values: values.map(|value| (value * scale) as u8).collect(),
                        channels,
                    },
                    _ => wide!(values.collect::<Vec<_>>(), false),
                }
            }
            DecodingResult::U16(values) => wide!(values, false),
            DecodingResult::U32(values) => wide!(values, false),
            DecodingResult::I16(values) => wide!(values, false),
            DecodingResult::I32(values) => wide!(values, false),
            DecodingResult::I64(values) => wide!(values, false),
            DecodingResult::F16(values) => wide!(values.into_iter().map(f64::from).collect(), true),
            DecodingResult::F32(values) => wide!(values, true),
            DecodingResult::F64(values) => wide!(values, true),
            _ => return Err(format!("its samples are {colour_type:?}, which cannot be read").into()),
        };
        Ok(match (samples, palette) {
            (Samples::Bytes { values, .. }, _) if matches!(colour_type, ColorType::YCbCr(_)) => {
                Samples::Bytes { values: values.into_iter().step_by(channels).collect(), channels: 1 }
            }
            (Samples::Bytes { values, .. }, _) if colour_type == ColorType::CMYK(8) => {
                let light = |ink: u8| 255 - u16::from(ink);
                let rgb = |inks: &[u8]| [0, 1, 2].map(|at| (light(inks[at]) * light(inks[3]) / 255) as u8);
                Samples::Bytes { values: values.chunks_exact(4).flat_map(rgb).collect(), channels: 3 }
            }
            (Samples::Bytes { values, channels: 1 }, Some(palette)) => {
                Samples::Indexed { indices: values, palette }
            }
            (_, Some(_)) => return Err("its palette has more than 256 colours".into()),
            (samples, None) => samples,
        })
    }
}

fn interleaved<T: Copy>(values: Vec<T>, channels: usize, is_planar: bool) -> Vec<T> {
    if !is_planar {
        return values;
    }
    let pixels = values.len() / channels;
    (0..pixels * channels).map(|at| values[at % channels * pixels + at / channels]).collect()
}

/// Samples of `bits` each, highest bit first, in rows that start at whole bytes.
pub(in crate::data) fn unpack(bytes: &[u8], size: Size, bits: usize) -> impl Iterator<Item = u32> {
    bytes.chunks((size.width * bits).div_ceil(8)).take(size.height).flat_map(move |row| {
        let bit = move |at: usize| u32::from(row[at / 8] >> (7 - at % 8) & 1);
        (0..size.width).map(move |x| (x * bits..(x + 1) * bits).fold(0, |value, at| value << 1 | bit(at)))
    })
}

/// A file in which one byte reads as another.
struct Patched {
    file: BufReader<File>,
    patch: Option<(u64, u8)>,
}

impl Read for Patched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((position, byte)) = self.patch else { return self.file.read(buffer) };
        let start = self.file.stream_position()?;
        let count = self.file.read(buffer)?;
        if let Some(slot) = position.checked_sub(start).and_then(|at| buffer[..count].get_mut(at as usize)) {
            *slot = byte;
        }
        Ok(count)
    }
}

impl Seek for Patched {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
