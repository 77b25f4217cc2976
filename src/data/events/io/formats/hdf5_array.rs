//! One HDF5 dataset as a stream of rows.

use std::io::{self, Cursor, Read};

use hdf5_pure::{Dataset, Datatype, DatatypeByteOrder, FloatingPointType, Layout};

use super::Source;
use super::table::{Array, Kind, NumberType};
use crate::data::files::Problem;

/// Every read walks the index of the chunks, so reads are large.
const BLOCK_BYTES: u64 = 1 << 24;
/// A chunk is decompressed whole, however few of its rows are in use.
const MAX_CHUNK_BYTES: u64 = 128 << 20;

/// The rows of a dataset with at least one axis.
pub(super) fn open(dataset: Dataset, file_bytes: u64) -> Result<Array, Problem> {
    let shape = dataset.shape()?;
    let element_bytes = dataset.element_size()?;
    let bytes_of =
        |shape: &[u64]| shape.iter().fold(element_bytes, |bytes, &side| bytes.saturating_mul(side));
    let rows = shape[0];
    let row_bytes = bytes_of(&shape[1..]).max(1);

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
            (has_every_chunk(&dataset, &shape, &chunk_shape, file_bytes)?, chunk_shape[0])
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
    let block_rows = BLOCK_BYTES.div_ceil(row_bytes).next_multiple_of(chunk_rows);
    let reader = BlockReader { dataset, rows, block_rows, next_row: 0, block: Cursor::default() };
    Ok(Array { source: Source::new(reader), row_bytes: row_bytes as usize })
}

fn has_every_chunk(
    dataset: &Dataset,
    shape: &[u64],
    chunk_shape: &[u64],
    file_bytes: u64,
) -> Result<bool, Problem> {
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
    Ok(chunks.len() as u64 == expected)
}

struct BlockReader {
    dataset: Dataset,
    rows: u64,
    /// Whole chunks, so that none is decompressed twice.
    block_rows: u64,
    next_row: u64,
    block: Cursor<Vec<u8>>,
}

impl Read for BlockReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 && self.next_row < self.rows {
            let rows = self.block_rows.min(self.rows - self.next_row);
            self.block = Cursor::new(self.dataset.read_raw_rows(self.next_row, rows).map_err(unreadable)?);
            self.next_row += rows;
        }
        self.block.read(buffer)
    }
}

/// hdf5-pure reports a damaged file and an unsupported feature alike, so the message covers both.
pub(super) fn unreadable(cause: hdf5_pure::Error) -> io::Error {
    io::Error::other(format!(
        "its HDF5 data cannot be read: {cause}; unless it is damaged, save it again with gzip, LZF or no \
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
