//! The values in a label file, PNG or NPY, exactly as they are stored.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use png::{BitDepth, ColorType};

use crate::data::eyes::{Plane, Size};
use crate::data::files::{self, InFile, Problem};
use crate::{DType, Result, Tensor};

pub(super) const EXTENSIONS: [&str; 2] = ["png", "npy"];

/// Reads a label, all of whose values are 0 to 3 or 255.
pub(super) fn read(path: &Path) -> Result<Plane<u8>> {
    match &*files::extension(path) {
        "npy" => from_array(&Tensor::read_npy(path)?),
        _ => read_png(BufReader::new(File::open(path).in_file(path)?)),
    }
    .in_file(path)
}

fn check_label_value(value: f64) -> Result<u8, Problem> {
    if ![0.0, 1.0, 2.0, 3.0, 255.0].contains(&value) {
        return Err(format!(
            "unknown label value {value}; expected 0 to 3 (background, sclera, iris, pupil), \
             or a pupil mask of 0 and 255"
        )
        .into());
    }
    Ok(value as u8)
}

/// The `image` crate would turn palette indices into colours and stretch 2-bit classes, so this uses `png`
/// directly.
fn read_png(file: BufReader<File>) -> Result<Plane<u8>, Problem> {
    let unreadable = |cause| format!("not a readable PNG file: {cause}");
    let mut reader = png::Decoder::new(file).read_info().map_err(unreadable)?;
    let size = Size::from(reader.info().size()).checked()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("the label is too large")?];
    let frame = reader.next_frame(&mut bytes).map_err(unreadable)?;

    let samples = frame.color_type.samples();
    let is_colour = matches!(frame.color_type, ColorType::Rgb | ColorType::Rgba);
    let mut values = Vec::with_capacity(size.pixels());
    for row in bytes.chunks_exact(frame.line_size) {
        for x in 0..frame.width as usize {
            let channel = |channel: usize| png_sample(row, x * samples + channel, frame.bit_depth);
            if is_colour && (channel(1) != channel(0) || channel(2) != channel(0)) {
                return Err("the label is in colour; expected grey values or palette indices 0 to 3".into());
            }
            values.push(check_label_value(channel(0).into())?);
        }
    }
    Ok(Plane::new(size, values)?)
}

fn png_sample(row: &[u8], index: usize, depth: BitDepth) -> u16 {
    if depth == BitDepth::Sixteen {
        let value = u16::from_be_bytes([row[2 * index], row[2 * index + 1]]);
        // White is 255 at any depth.
        return if value == u16::MAX { 255 } else { value };
    }
    let bits = depth as usize;
    let byte = row[index * bits / 8];
    let bits_before = index * bits % 8;
    u16::from(byte << bits_before >> (8 - bits))
}

fn from_array(array: &Tensor) -> Result<Plane<u8>, Problem> {
    let (&[height, width] | &[height, width, 1]) = array.shape() else {
        return Err(format!("the array has shape {:?}; expected (height, width)", array.shape()).into());
    };
    let size = Size { width, height }.checked()?;
    let values = array.to_dtype(DType::F64)?.to_vec::<f64>()?;
    Ok(Plane::new(size, values.into_iter().map(check_label_value).collect::<Result<_, _>>()?)?)
}
