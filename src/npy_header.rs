//! Reading the header of an NPY file, which npyz would trust too far.

use std::error::Error;
use std::io::{self, ErrorKind, Read};

use npyz::NpyHeader;

pub(crate) const SIGNATURE: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// A field with a shape is four brackets deep.
const MAX_NESTING: usize = 4;

/// Takes the header from `reader`, and no byte more.
pub(crate) fn read(reader: &mut dyn Read) -> Result<NpyHeader, Box<dyn Error>> {
    let mut header = Vec::new();
    reader.take(SIGNATURE.len() as u64).read_to_end(&mut header)?;
    if header != SIGNATURE {
        return Err("it does not start as an NPY file does".into());
    }
    let mut extend = |header: &mut Vec<u8>, count: usize| {
        let start = header.len();
        header.resize(start + count, 0);
        reader.read_exact(&mut header[start..]).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("it is cut short inside the header"),
            _ => error,
        })
    };
    extend(&mut header, 4)?;
    if header[SIGNATURE.len()] != 1 {
        extend(&mut header, 2)?;
    }
    let (start, length) =
        (header.len(), header[8..].iter().rfold(0, |length, &byte| length << 8 | usize::from(byte)));
    // npyz allocates whatever length is claimed.
    if length > MAX_HEADER_BYTES {
        return Err(format!("its header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}").into());
    }
    extend(&mut header, length)?;
    blank_titles(&mut header[start..]);
    check_dictionary(&String::from_utf8_lossy(&header[start..]))?;
    // A syntax error goes on to draw the whole header.
    let unreadable = |cause: io::Error| {
        format!("its NPY header cannot be read: {}", cause.to_string().lines().next().unwrap_or_default())
    };
    Ok(NpyHeader::from_reader(&header[..]).map_err(unreadable)?)
}

/// Leaves the name alone of each `('title', 'name')`, which npyz refuses. The Python packages aedat and faery
/// give their polarity a title.
fn blank_titles(mut dictionary: &mut [u8]) {
    let end_of =
        |text: &[u8], mark: &[u8]| Some(text.windows(mark.len()).position(|part| part == mark)? + mark.len());
    while let Some(title) = end_of(dictionary, b"(('") {
        dictionary = &mut dictionary[title - 2..];
        let Some((name, end)) = end_of(dictionary, b"',").zip(end_of(dictionary, b"')")) else { return };
        dictionary[..name].fill(b' ');
        dictionary[end - 1] = b' ';
    }
}

/// npyz takes time exponential in the nesting, and multiplies the shape without a check.
fn check_dictionary(text: &str) -> Result<(), &'static str> {
    let (mut depth, mut quote) = (0usize, None);
    for character in text.chars() {
        match (quote, character) {
            (_, '\\') => return Err("its header has an escaped character"),
            (Some(_), _) => quote = quote.filter(|&quote| quote != character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '(' | '[' | '{') if depth == MAX_NESTING => return Err("its header is nested too deeply"),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    let shape = text.rsplit("shape").next().and_then(|rest| rest.split(')').next()).unwrap_or_default();
    if shape.contains(['x', 'X', 'o', 'O', 'b', 'B', '_']) && text.contains("shape") {
        return Err("its shape is not in plain decimal numbers");
    }
    let mut sides = shape.split(|character: char| !character.is_ascii_digit()).flat_map(str::parse::<u64>);
    sides
        .try_fold(1u64, |product, side| product.checked_mul(side.max(1)))
        .map(drop)
        .ok_or("its shape is impossibly large")
}
