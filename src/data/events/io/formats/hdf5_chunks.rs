//! Reading an HDF5 dataset chunk by chunk, for the filters that are plug-ins and that hdf5-pure does not have.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use hdf5_pure::{Chunk, FilterDisposition};

use super::blosc;

const SHUFFLE: u16 = 2;
const BLOSC: u16 = 32001;
const ZSTD: u16 = 32015;
const UNREADABLE: [(u16, &str); 6] = [
    (4, "SZIP"),
    (307, "bzip2"),
    (32004, "HDF5's LZ4 plug-in"),
    (32008, "bitshuffle"),
    (32026, "Blosc 2"),
    (36559, "Prophesee's ECF"),
];

/// Whether a dataset with these filters is for a [`ChunkReader`]. Fails if nothing can read it.
pub(super) fn needs_plug_in(filters: &[u16]) -> Result<bool, String> {
    if let Some((_, name)) = UNREADABLE.iter().find(|(id, _)| filters.contains(id)) {
        return Err(format!(
            "it is compressed with {name}, which cannot be read; save it with gzip, LZF or Blosc"
        ));
    }
    Ok(matches!(filters, [BLOSC | ZSTD] | [SHUFFLE, BLOSC | ZSTD]))
}

/// A dataset as a matrix. One with a single axis has one column.
pub(super) struct ChunkReader {
    pub file: File,
    /// All that it has, in the order of their offsets.
    pub chunks: Vec<Chunk>,
    pub element_bytes: usize,
    pub row_bytes: usize,
    pub chunk_rows: usize,
    pub chunk_row_bytes: usize,
}

impl ChunkReader {
    /// `rows` starts where a chunk does.
    pub(super) fn read_rows(&mut self, rows: Range<u64>) -> io::Result<Vec<u8>> {
        let [first, end] =
            [rows.start, rows.end].map(|row| self.chunks.partition_point(|chunk| chunk.offset[0] < row));
        let mut out = vec![0; (rows.end - rows.start) as usize * self.row_bytes];
        for chunk in &self.chunks[first..end] {
            // A filter that would make a chunk much larger is skipped by HDF5.
            let mut stored = vec![0; (chunk.storage_size as usize).min(2 * self.chunk_bytes() + 1024)];
            self.file.seek(SeekFrom::Start(chunk.address))?;
            self.file.read_exact(&mut stored)?;
            let bytes = self.decode(chunk, stored).map_err(io::Error::other)?;
            let out = &mut out[(chunk.offset[0] - rows.start) as usize * self.row_bytes..];
            if self.chunk_row_bytes == self.row_bytes {
                let len = out.len().min(bytes.len());
                out[..len].copy_from_slice(&bytes[..len]);
                continue;
            }
            let start = chunk.offset[1] as usize * self.element_bytes;
            let len = self.chunk_row_bytes.min(self.row_bytes - start);
            for (row, part) in out.chunks_mut(self.row_bytes).zip(bytes.chunks(self.chunk_row_bytes)) {
                row[start..start + len].copy_from_slice(&part[..len]);
            }
        }
        Ok(out)
    }

    fn chunk_bytes(&self) -> usize {
        self.chunk_rows * self.chunk_row_bytes
    }

    fn decode(&self, chunk: &Chunk, mut bytes: Vec<u8>) -> Result<Vec<u8>, &'static str> {
        const DAMAGED: &str = "one of its chunks is damaged";
        let len = self.chunk_bytes();
        let filters = chunk.filters().dispositions().rev();
        for (filter, _) in filters.filter(|&(_, disposition)| disposition == FilterDisposition::Applied) {
            let mut out = Vec::new();
            match filter.id().get() {
                BLOSC => out = blosc::decompress(&bytes, len)?,
                ZSTD => {
                    out.resize(len, 0);
                    blosc::zstd(&bytes, &mut out).ok_or(DAMAGED)?;
                }
                _ => {
                    out.resize(bytes.len(), 0);
                    blosc::unshuffle(&bytes, self.element_bytes, &mut out);
                }
            }
            bytes = out;
        }
        if bytes.len() == len { Ok(bytes) } else { Err(DAMAGED) }
    }
}
