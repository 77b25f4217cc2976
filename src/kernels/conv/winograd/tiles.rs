//! Where the tiles of a channels-last activation lie.

use std::ops::Range;

use super::transform::TILE;
use crate::kernels::gemm::Upcoming;

/// An offset that is past the end of any array, even when added to itself.
pub(super) const OUTSIDE: usize = usize::MAX / 4;

/// Tiles, [`TILE`] apart and numbered through the batch.
pub(super) struct Tiles {
    /// For each position of the tiled plane, down and across, its offset in an image, or [`OUTSIDE`].
    offsets: [Vec<usize>; 2],
    counts: [usize; 2],
    /// The rows that a tile shares with the next.
    overlap: usize,
    image_len: usize,
}

impl Tiles {
    /// Tiles of `side` for a result of `covered` pixels, over an array of `shape`. `source(axis, position)` says
    /// what is at a position of the plane.
    pub(super) fn new(
        shape: [usize; 4],
        covered: [usize; 2],
        side: usize,
        source: impl Fn(usize, usize) -> Option<usize>,
    ) -> Self {
        let ([_, channels, height, width], counts) = (shape, covered.map(|len| len.div_ceil(TILE)));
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

    /// The tiles that make up an array of `shape`.
    pub(super) fn whole(shape: [usize; 4]) -> Self {
        Self::new(shape, [shape[2], shape[3]], TILE, |_, position| Some(position))
    }

    pub(super) fn per_image(&self) -> usize {
        self.counts[0] * self.counts[1]
    }

    /// Lists some channels of the middle pixels of these tiles, which cover nearly all that they read.
    pub(super) fn announce(
        &self,
        upcoming: &mut Upcoming,
        values: &[f32],
        tiles: Range<usize>,
        channels: Range<usize>,
    ) {
        for (image, [down, across]) in tiles.map(|tile| self.get(tile)) {
            let [down, across] = [down, across].map(|offsets| &offsets[self.overlap / 2..][..TILE]);
            for pixel in
                down.iter().flat_map(|y| across.iter().map(move |x| y + x)).filter(|&pixel| pixel < OUTSIDE)
            {
                upcoming.add(values, image + pixel + channels.start..image + pixel + channels.end);
            }
        }
    }

    /// Where a tile's image starts, and the offsets of its rows and columns from there.
    #[inline(always)]
    pub(super) fn get(&self, tile: usize) -> (usize, [&[usize]; 2]) {
        let (line, x) = (tile / self.counts[1], tile % self.counts[1]);
        let (image, y) = (line / self.counts[0], line % self.counts[0]);
        (image * self.image_len, [&self.offsets[0][y * TILE..], &self.offsets[1][x * TILE..]])
    }
}
