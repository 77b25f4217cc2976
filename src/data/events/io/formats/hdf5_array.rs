//! One HDF5 dataset as a stream of rows.

use std::fs::File;
use std::io;
use std::path::Path;

use hdf5_pure::{Chunk, Dataset, Datatype, DatatypeByteOrder, FloatingPointType, Layout};

use super::Source;
use super::hdf5_chunks::{ChunkReader, needs_plug_in};
use super::read_ahead::ReadAhead;
use super::table::{Array, Kind, NumberType};
use crate::data::files::Problem;

/// A chunk is decompressed whole, however few of its rows are in use.
const MAX_CHUNK_BYTES: u64 = 128 << 20;

/// The rows of a dataset with at least one axis.
pub(super) fn open(dataset: Dataset, path: &Path) -> Result<Array, Problem> {
    let file_bytes = path.metadata()?.len();
    let shape = dataset.shape()?;
    let element_bytes = dataset.element_size()?;
    let bytes_of =
        |shape: &[u64]| shape.iter().fold(element_bytes, |bytes, &side| bytes.saturating_mul(side));
    let rows = shape[0];
    let row_bytes = bytes_of(&shape[1..]).max(1);

    let mut chunk_reader = None;
    // HDF5 reads storage that was never written as zeros, which would pass for events.
    let (complete, chunk_rows) = match dataset.layout()? {
        Layout::Chunked { chunk_shape, .. }
            if chunk_shape.len() == shape.len() && !chunk_shape.contains(&0) =>
        {
            let decompressed_bytes =
                bytes_of(&chunk_shape).max(chunk_shape[0].min(rows).saturating_mul(row_bytes));
            if decompressed_bytes > MAX_CHUNK_BYTES {
                let limit = MAX_CHUNK_BYTES >> 20;
                return Err(format!(
                    "its chunks have {decompressed_bytes} bytes, and the limit is {limit} MiB"
                )
                .into());
            }
            let chunks = every_chunk(&dataset, &shape, &chunk_shape, file_bytes)?;
            let is_complete = chunks.is_some();
            if needs_plug_in(&Vec::from_iter(dataset.filters()?.into_iter().map(|filter| filter.get())))? {
                chunk_reader = Some(ChunkReader {
                    file: File::open(path)?,
                    chunks: chunks.unwrap_or_default(),
                    element_bytes: element_bytes.max(1) as usize,
                    row_bytes: row_bytes as usize,
                    chunk_rows: chunk_shape[0] as usize,
                    chunk_row_bytes: bytes_of(&chunk_shape[1..]).max(1) as usize,
                });
            }
            (is_complete, chunk_shape[0])
        }
        Layout::Contiguous { address, .. } => (address.is_some() && bytes_of(&shape) <= file_bytes, 1),
        Layout::Compact { size } => (bytes_of(&shape) <= size, 1),
        _ => (false, 1),
    };
    if !complete && rows > 0 {
        return Err(format!(
            "it claims {rows} events, but they are not all stored in its {file_bytes} bytes"
        )
        .into());
    }
    // Whole chunks, so that none is decompressed twice. Every read of hdf5-pure walks the index of the chunks, so
    // those are large.
    let block_bytes: u64 = if chunk_reader.is_some() { 1 << 18 } else { 1 << 23 };
    let block_rows = block_bytes.div_ceil(row_bytes).next_multiple_of(chunk_rows);
    let mut next_row = 0;
    let reader = ReadAhead::new(move || {
        let block = next_row..rows.min(next_row + block_rows);
        next_row = block.end;
        match &mut chunk_reader {
            _ if block.is_empty() => Ok(Vec::new()),
            Some(reader) => reader.read_rows(block),
            None => dataset.read_raw_rows(block.start, block.end - block.start).map_err(unreadable),
        }
    })?;
    Ok(Array { source: Source::new(reader), row_bytes: row_bytes as usize })
}

/// In the order of their offsets, unless one is missing.
fn every_chunk(
    dataset: &Dataset,
    shape: &[u64],
    chunk_shape: &[u64],
    file_bytes: u64,
) -> Result<Option<Vec<Chunk>>, Problem> {
    let axes = || shape.iter().zip(chunk_shape);
    let expected = axes().fold(1u64, |count, (side, chunk)| count.saturating_mul(side.div_ceil(*chunk)));
    let mut chunks = dataset.chunks()?;
    chunks.retain(|chunk| {
        let on_grid =
            axes().zip(&chunk.offset).all(|((side, step), start)| start < side && start % step == 0);
        on_grid && chunk.address.saturating_add(chunk.storage_size) <= file_bytes
    });
    chunks.sort_by(|a, b| a.offset.cmp(&b.offset));
    chunks.dedup_by(|a, b| a.offset == b.offset);
    Ok((chunks.len() as u64 == expected).then_some(chunks))
}

/// hdf5-pure reports a damaged file and an unsupported feature alike, so the message covers both.
pub(super) fn unreadable(cause: hdf5_pure::Error) -> io::Error {
    io::Error::other(format!(
        "its HDF5 data cannot be read: {cause}; unless it is damaged, save it again with gzip, LZF, Blosc or no \
         compression, and without libver='latest'"
    ))
}

pub(super) fn number_type(datatype: &Datatype) -> Option<NumberType> {
    let (kind, order) = match datatype {
        // NumPy's booleans are stored as an enumeration.
        Datatype::Enumeration { base_type, .. } => return number_type(base_type),
        Datatype::FixedPoint(integer) if integer.layout().bit_offset() == 0 => {
            (if integer.layout().signed() { Kind::Signed } else { Kind::Unsigned }, integer.byte_order())
        }
        Datatype::FloatingPoint(float) => {
            let order = float.byte_order();
            let ieee =
                [FloatingPointType::ieee754_binary32(order), FloatingPointType::ieee754_binary64(order)];
            ieee.contains(float).then_some((Kind::Float, order))?
        }
        _ => return None,
    };
    NumberType::new(kind, datatype.type_size() as usize, order == DatatypeByteOrder::BigEndian)
}
