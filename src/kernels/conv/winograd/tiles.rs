//! Where the tiles of a channels-last activation lie.

use std::ops::Range;

use super::transform::TILE;
use crate::kernels::gemm::PrefetchQueue;

/// The offset of zero padding, and of positions beyond a ragged last tile. It is past the end of any array,
/// and adding two of it does not overflow.
pub(super) const OUTSIDE: usize = usize::MAX / 4;

/// The tiles of an activation. They start [`TILE`] apart, overlap if they are larger than that, and are
/// numbered through the whole batch.
pub(super) struct TileGrid {
    /// For each axis and each position of the padded plane, its offset in an image, or [`OUTSIDE`].
    offsets: [Vec<usize>; 2],
    counts: [usize; 2],
    /// The rows that a tile shares with the next.
    overlap: usize,
    image_len: usize,
}

impl TileGrid {
    /// The `side x side` tiles that a result of `covered` pixels reads from an array of `shape`.
    /// `source(axis, position)` maps a position of the padded plane to one of the array, or to `None` for a
    /// zero.
    pub(super) fn new(
        shape: [usize; 4],
        covered: [usize; 2],
        side: usize,
        source: impl Fn(usize, usize) -> Option<usize>,
    ) -> Self {
        let [_, channels, height, width] = shape;
        let counts = covered.map(|len| len.div_ceil(TILE));
        let offsets = [0, 1].map(|axis| {
            let offset = |position| {
                let inside =
                    (position < covered[axis] + side - TILE).then(|| source(axis, position)).flatten();
                inside.map_or(OUTSIDE, |at| at * [width * channels, channels][axis])
            };
            (0..(counts[axis] - 1) * TILE + side).map(offset).collect()
        });
        Self { offsets, counts, overlap: side - TILE, image_len: height * width * channels }
    }

    /// The `TILE x TILE` tiles that cover an array of `shape` without overlap.
    pub(super) fn disjoint(shape: [usize; 4]) -> Self {
        Self::new(shape, [shape[2], shape[3]], TILE, |_, position| Some(position))
    }

    pub(super) fn per_image(&self) -> usize {
        self.counts[0] * self.counts[1]
    }

    /// Queues these channels of the middle `TILE x TILE` pixels of each tile. With their neighbours', those
    /// are nearly all that the tiles read.
    pub(super) fn queue_prefetch(
        &self,
        queue: &mut PrefetchQueue,
        values: &[f32],
        tiles: Range<usize>,
        channels: Range<usize>,
    ) {
        for (image, [rows, columns]) in tiles.map(|tile| self.locate(tile)) {
            let [rows, columns] = [rows, columns].map(|offsets| &offsets[self.overlap / 2..][..TILE]);
            let pixels = rows.iter().flat_map(|y| columns.iter().map(move |x| y + x));
            for pixel in pixels.filter(|&pixel| pixel < OUTSIDE) {
                queue.push(values, image + pixel + channels.start..image + pixel + channels.end);
            }
        }
    }

    /// Where a tile's image starts, and the offsets of its rows and columns from there.
    #[inline(always)]
    pub(super) fn locate(&self, tile: usize) -> (usize, [&[usize]; 2]) {
        let line = tile / self.counts[1];
        let x = tile % self.counts[1];
        let image = line / self.counts[0];
        let y = line % self.counts[0];
        (image * self.image_len, [&self.offsets[0][y * TILE..], &self.offsets[1][x * TILE..]])
    }
}
