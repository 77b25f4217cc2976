//! Labels that are images or arrays: class numbers, greys, colours, or transparency.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::{Label, Layer, Span, Value};
use crate::data::eyes::Size;
use crate::data::eyes::io::images::{Samples, StoredImage, read_stored};
use crate::data::files::{self, InFile, Problem};
use crate::{DType, Result, Tensor};

/// A mask with more values may have soft edges, or the noise of JPEG.
const MAX_EXACT_VALUES: usize = 4;
/// Levels that differ by less are one class in such a mask. Class numbers, which are all below this, stay apart.
const MIN_CONTRAST: u8 = 48;
/// Set in the code of a pixel that is a colour, and not a number.
const COLOUR: u32 = 1 << 24;

pub(super) fn read(path: &Path) -> Result<Label> {
    let (size, samples) = match &*files::extension(path) {
        "npy" => from_array(&Tensor::read_npy(path)?).in_file(path)?,
        _ => match StoredImage::read_png_indices(path).in_file(path)? {
            Some(indices) => indices,
            None => read_stored(path).map(|stored| (stored.size, stored.samples))?,
        },
    };
    let (codes, palette) = match samples {
        Samples::Indexed { indices, palette } => {
            (indices.into_iter().map(u32::from).collect(), Some(palette))
        }
        Samples::Bytes { values, channels } => (codes_of_bytes(&values, channels), None),
        Samples::Wide { values, channels, .. } => (codes_of_numbers(&values, channels).in_file(path)?, None),
    };
    let mut spans = spans_by_code(&codes, size);
    if palette.is_none() && spans.len() > MAX_EXACT_VALUES {
        spans = without_blends(spans, &codes, size);
    }
    let layer = |(code, spans)| {
        let value = match &palette {
            Some(palette) => Value { colour: palette.get(code as usize).copied(), ..Value::grey(code) },
            None if code & COLOUR != 0 => Value::colour(colour_of(code)),
            None => Value::grey(code),
        };
        Layer { value, spans: Ok(spans) }
    };
    Ok(Label { size, layers: spans.into_iter().map(layer).collect() })
}

fn from_array(array: &Tensor) -> Result<(Size, Samples), Problem> {
    let (&[height, width] | &[height, width, 1]) = array.shape() else {
        return Err(format!("the array has shape {:?}; expected (height, width)", array.shape()).into());
    };
    let size = Size { width, height }.checked()?;
    Ok((size, Samples::Wide { values: array.to_dtype(DType::F32)?.to_vec()?, channels: 1, is_float: true }))
}

fn codes_of_numbers(values: &[f32], channels: usize) -> Result<Vec<u32>, String> {
    if let Some(value) = values.iter().find(|&&value| value != f32::from(value as u16)) {
        return Err(format!("unknown label value {value}; expected whole numbers from 0 to 65535"));
    }
    // White is 255 at any depth, and so is each grey or colour that was widened from 8 bits.
    let narrow =
        |&value: &f32| if (value as u32).is_multiple_of(257) { value as u32 / 257 } else { value as u32 };
    Ok(match channels {
        1 => values.iter().map(narrow).collect(),
        _ => {
            codes_of_bytes(&Vec::from_iter(values.iter().map(|value| narrow(value).min(255) as u8)), channels)
        }
    })
}

fn codes_of_bytes(values: &[u8], channels: usize) -> Vec<u32> {
    if channels == 1 {
        return values.iter().map(|&value| value.into()).collect();
    }
    let pixels = || values.chunks_exact(channels);
    let code = |pixel: &[u8]| match *pixel {
        [red, green, blue, ..] if red != green || green != blue => u32::from_be_bytes([1, red, green, blue]),
        _ => pixel[0].into(),
    };
    let is_clear = |pixel: &[u8]| channels != 3 && pixel[channels - 1] == 0;
    let is_plain = pixels().all(|pixel| code(pixel) == code(&values[..channels]));
    // Some programs leave the alpha of a whole mask at 0.
    if !pixels().any(is_clear) || (pixels().all(is_clear) && !is_plain) {
        return pixels().map(code).collect();
    }
    // What is drawn on a clear ground is marked, even in black. It may be translucent.
    let full_alpha = pixels().map(|pixel| pixel[channels - 1]).max().unwrap_or(0);
    let is_drawn = |pixel: &[u8]| pixel[channels - 1] > full_alpha / 2;
    let is_all_black = pixels().all(|pixel| !is_drawn(pixel) || code(pixel) == 0);
    let marked = |pixel: &[u8]| if is_all_black { 255 } else { code(pixel) };
    pixels().map(|pixel| if is_drawn(pixel) { marked(pixel) } else { 0 }).collect()
}

fn colour_of(code: u32) -> [u8; 3] {
    let [_, colour @ ..] = code.to_be_bytes();
    if code & COLOUR != 0 { colour } else { [code.min(255) as u8; 3] }
}

fn spans_by_code(codes: &[u32], size: Size) -> BTreeMap<u32, Vec<Span>> {
    let mut spans = BTreeMap::<u32, Vec<Span>>::new();
    for (y, row) in codes.chunks(size.width).enumerate() {
        let mut x = 0;
        for run in row.chunk_by(|a, b| a == b) {
            spans.entry(run[0]).or_default().push(Span { y, columns: x..x + run.len() });
            x += run.len();
        }
    }
    spans
}

/// Gives the pixels of blended edges and of noise to the nearest value that fills an area.
fn without_blends(spans: BTreeMap<u32, Vec<Span>>, codes: &[u32], size: Size) -> BTreeMap<u32, Vec<Span>> {
    let distance = |a: u32, b: u32| {
        let gaps = colour_of(a).into_iter().zip(colour_of(b)).map(|(a, b)| a.abs_diff(b));
        gaps.max().unwrap_or(0)
    };
    if spans.keys().all(|&code| code & COLOUR == 0 && !(u32::from(MIN_CONTRAST)..255).contains(&code)) {
        return spans;
    }
    let is_inner = |code: u32, x: usize, y: usize| {
        let is_alike = |x, y| distance(codes[y * size.width + x], code) < MIN_CONTRAST / 4;
        (1..size.width - 1).contains(&x)
            && (1..size.height - 1).contains(&y)
            && [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)].into_iter().all(|(x, y)| is_alike(x, y))
    };
    let mut by_area = Vec::from_iter(&spans);
    by_area
        .sort_by_cached_key(|(_, spans)| Reverse(spans.iter().map(|span| span.columns.len()).sum::<usize>()));
    let mut solid = Vec::<u32>::new();
    for (&code, spans) in by_area {
        let is_new = solid.iter().all(|&other| distance(code, other) >= MIN_CONTRAST);
        if is_new && spans.iter().any(|span| span.columns.clone().any(|x| is_inner(code, x, span.y))) {
            // Noise must not make two kinds of black or of white in a set.
            solid.push(
                [0, 255].into_iter().find(|&pure| distance(code, pure) < MIN_CONTRAST / 4).unwrap_or(code),
            );
        }
    }
    let mut merged = BTreeMap::<u32, Vec<Span>>::new();
    for (code, spans) in spans {
        let nearest = solid.iter().copied().min_by_key(|&other| distance(code, other));
        merged.entry(nearest.unwrap_or(code)).or_default().extend(spans);
    }
    merged
}
