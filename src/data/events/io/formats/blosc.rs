//! The frames of Blosc 1, in which HDF5's filter 32001 stores a chunk.
//!
//! A frame is a header, a table of blocks, and the blocks. Each block is shuffled, perhaps split into one stream for
//! each byte of an element, and compressed. The crates that read it bind the C library or bring codecs of their own.

use std::io::Read;

const HEADER_BYTES: usize = 16;
const SHUFFLED: u8 = 0x01;
const STORED: u8 = 0x02;
const BIT_SHUFFLED: u8 = 0x04;
const NOT_SPLIT: u8 = 0x10;
/// Blocks of wider or fewer elements are never split.
const MAX_SPLITS: usize = 16;
const MIN_SPLIT_ELEMENTS: usize = 128;

type Codec = fn(&[u8], &mut [u8]) -> Option<()>;

/// The `len` bytes that a frame holds.
pub(super) fn decompress(frame: &[u8], len: usize) -> Result<Vec<u8>, &'static str> {
    const DAMAGED: &str = "its Blosc data is damaged";
    let flags = *frame.get(2).ok_or(DAMAGED)?;
    let codec: Codec = match flags >> 5 {
        _ if frame[0] > 2 => return Err(DAMAGED),
        0 => blosclz,
        1 => |packed, out| (lz4_flex::block::decompress_into(packed, out).ok()? == out.len()).then_some(()),
        2 => return Err("it is compressed with Blosc's Snappy, which cannot be read"),
        3 => |packed, out| flate2::bufread::ZlibDecoder::new(packed).read_exact(out).ok(),
        4 => zstd,
        _ => return Err(DAMAGED),
    };
    decompress_blocks(frame, flags, codec, len).ok_or(DAMAGED)
}

pub(super) fn zstd(packed: &[u8], out: &mut [u8]) -> Option<()> {
    let written = ruzstd::decoding::FrameDecoder::new().decode_all(packed, out).ok()?;
    (written == out.len()).then_some(())
}

fn number_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn decompress_blocks(frame: &[u8], flags: u8, codec: Codec, len: usize) -> Option<Vec<u8>> {
    let element = usize::from(*frame.get(3)?).max(1);
    let block_len = number_at(frame, 8).filter(|&bytes| bytes > 0 && number_at(frame, 4) == Some(len))?;
    if flags & STORED != 0 {
        return Some(frame.get(HEADER_BYTES..HEADER_BYTES + len)?.to_vec());
    }
    let may_split =
        flags & NOT_SPLIT == 0 && element <= MAX_SPLITS && block_len / element >= MIN_SPLIT_ELEMENTS;
    let mut out = vec![0; len];
    let mut scratch = vec![0; block_len.min(len)];
    for (number, block) in out.chunks_mut(block_len).enumerate() {
        let shuffled = &mut scratch[..block.len()];
        let streams = if may_split && block.len() == block_len { element } else { 1 };
        let mut at = number_at(frame, HEADER_BYTES + 4 * number)?;
        for stream in shuffled.chunks_mut(block.len() / streams) {
            let packed = frame.get(at + 4..)?.get(..number_at(frame, at)?)?;
            at += 4 + packed.len();
            if packed.len() == stream.len() { stream.copy_from_slice(packed) } else { codec(packed, stream)? }
        }
        match flags {
            _ if flags & SHUFFLED != 0 => unshuffle(shuffled, element, block),
            _ if flags & BIT_SHUFFLED != 0 => unshuffle_bits(shuffled, element, block),
            _ => block.copy_from_slice(shuffled),
        }
    }
    Some(out)
}

/// From the first bytes of all elements, then the second ones and so on, back to whole elements.
pub(super) fn unshuffle(shuffled: &[u8], element: usize, out: &mut [u8]) {
    let count = shuffled.len() / element;
    for (byte, plane) in shuffled.chunks(count.max(1)).take(element).enumerate() {
        out.chunks_exact_mut(element).zip(plane).for_each(|(out, &value)| out[byte] = value);
    }
    out[count * element..].copy_from_slice(&shuffled[count * element..]);
}

/// The same for bits. Blosc leaves a block as it is unless its elements come in whole eights.
fn unshuffle_bits(shuffled: &[u8], element: usize, out: &mut [u8]) {
    out.copy_from_slice(shuffled);
    let count = shuffled.len() / element;
    if !count.is_multiple_of(8) {
        return;
    }
    let plane_len = count / 8;
    for (group, elements) in out.chunks_exact_mut(8 * element).enumerate() {
        for byte in 0..element {
            let planes = std::array::from_fn(|bit| shuffled[(8 * byte + bit) * plane_len + group]);
            for (index, value) in transpose_bits(planes).into_iter().enumerate() {
                elements[index * element + byte] = value;
            }
        }
    }
}

/// Transposes an 8x8 matrix of bits, by swapping blocks of 1, 2 and 4 across its diagonal.
fn transpose_bits(rows: [u8; 8]) -> [u8; 8] {
    let mut matrix = u64::from_le_bytes(rows);
    for (shift, mask) in
        [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)]
    {
        let differences = (matrix ^ matrix >> shift) & mask;
        matrix ^= differences ^ differences << shift;
    }
    matrix.to_le_bytes()
}

/// Blosc's own codec, a variant of FastLZ: runs of literal bytes, and copies of earlier output.
fn blosclz(packed: &[u8], out: &mut [u8]) -> Option<()> {
    /// A distance of this much announces two more bytes of distance.
    const FAR: usize = 8191;
    let mut input = packed.iter().map(|&byte| usize::from(byte));
    let mut written = 0;
    let mut control = input.next()? & 31;
    loop {
        if control < 32 {
            for slot in out.get_mut(written..=written + control)? {
                *slot = input.next()? as u8;
            }
            written += control + 1;
        } else {
            let mut len = (control >> 5) + 2;
            let mut is_longer = control >> 5 == 7;
            while is_longer {
                let more = input.next()?;
                len += more;
                is_longer = more == 255;
            }
            let mut distance = (control & 31) << 8 | input.next()?;
            if distance == FAR {
                distance += input.next()? << 8 | input.next()?;
            }
            // The copy may overlap its own output, so it goes byte by byte.
            let window = out.get_mut(written.checked_sub(distance + 1)?..written + len)?;
            (0..len).for_each(|at| window[at + distance + 1] = window[at]);
            written += len;
        }
        match input.next() {
            Some(next) => control = next,
            None => return (written == out.len()).then_some(()),
        }
    }
}
