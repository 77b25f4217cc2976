//! A task's GEMM operands in the Winograd domain: A, B and C at every point, in its thread's scratch memory.

use std::ops::Range;

use super::tiles::TileGrid;
use super::transform::Transform;
use crate::device::simd::*;
use crate::device::threads;
use crate::kernels::gemm::{PrefetchQueue, SmallGemm};

/// One matrix for each point.
pub(super) struct PointMatrices<'a> {
    pub values: &'a mut [f32],
    /// From one point's matrix to the next.
    pub point_stride: usize,
    /// The columns are stored in panels of this width, each row-major. Only B has more than one panel.
    panel_width: usize,
    rows: usize,
}

impl PointMatrices<'_> {
    /// The offset of an element in the first point's matrix.
    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> usize {
        // Most matrices are one panel, and a division would cost a tenth of a transform.
        let in_panel = if column < self.panel_width { column } else { column % self.panel_width };
        (column - in_panel) * self.rows + row * self.panel_width + in_panel
    }

    /// Fills the matrices from an activation: a row for each of `tiles`, and a column for each of `channels`.
    pub(super) fn transform_tiles<const N: usize, const OPERAND: usize>(
        &mut self,
        activation: &[f32],
        grid: &TileGrid,
        tiles: Range<usize>,
        channels: Range<usize>,
    ) {
        vectorized!(|simd| {
            let mut transform = Transform::<_, N>::new(simd);
            for (row, tile) in tiles.enumerate() {
                let (image, offsets) = grid.locate(tile);
                for column in vector_starts(simd, channels.len()) {
                    let from = &activation[image + channels.start + column..];
                    let at = self.at(row, column);
                    transform.forward::<OPERAND>(from, offsets, &mut self.values[at..], self.point_stride);
                }
            }
        });
    }
}

/// How the matrices of A are stored. [`PointMatrices::transform_tiles`] writes a row for each tile, so this
/// follows from whether the tiles are the rows of C or its K.
#[derive(Clone, Copy)]
pub(super) enum StorageA {
    RowMajor,
    Transposed,
}

/// `c = Σ a · b` at each point, accumulated over blocks of K.
pub(super) struct Workspace<'a> {
    pub a: PointMatrices<'a>,
    pub b: PointMatrices<'a>,
    pub c: PointMatrices<'a>,
    /// What the next block will read, to be prefetched while this one is multiplied.
    pub prefetch: PrefetchQueue,
    gemm: SmallGemm,
    points: usize,
    /// Whether C holds the sums of earlier blocks.
    accumulate: bool,
}

impl Workspace<'_> {
    /// Calls `body` with a workspace for a C of `rows x columns` and blocks of up to `kc`, and with
    /// `extra_len` further values of scratch memory.
    pub(super) fn with(
        points: usize,
        [rows, kc, columns]: [usize; 3],
        storage_a: StorageA,
        extra_len: usize,
        body: impl FnOnce(Workspace, &mut [f32]),
    ) {
        // A shape is `[stored rows, stored columns, panel width]`.
        let (a_strides, a_shape) = match storage_a {
            StorageA::RowMajor => ([kc, 1], [rows, kc, kc]),
            StorageA::Transposed => ([1, rows], [kc, rows, rows]),
        };
        let gemm = SmallGemm::new(rows, a_strides, columns);
        let shapes = [a_shape, [kc, columns, gemm.panel_width()], [rows, columns, columns]];
        // An odd number of cache lines from point to point, or all of a tile's points would share one cache
        // set.
        let point_strides = shapes.map(|[rows, columns, _]| (rows * columns) | MAX_LANES);
        threads::with_scratch(points * point_strides.iter().sum::<usize>() + extra_len, |mut scratch| {
            let [a, b, c] = [0, 1, 2].map(|which| {
                let [rows, _, panel_width] = shapes[which];
                let point_stride = point_strides[which];
                let values =
                    scratch.split_off_mut(..points * point_stride).expect("the scratch memory has room");
                PointMatrices { values, point_stride, panel_width, rows }
            });
            let prefetch = PrefetchQueue::default();
            body(Workspace { a, b, c, prefetch, gemm, points, accumulate: false }, scratch);
        });
    }

    /// At each point, adds to C the product of the block that A and B hold, which is `k` long.
    pub(super) fn multiply(&mut self, k: usize) {
        let Self { a, b, c, prefetch, gemm, .. } = self;
        gemm.spread_prefetch(prefetch, self.points, k);
        for point in 0..self.points {
            let a_matrix = &a.values[point * a.point_stride..];
            let b_matrix = &b.values[point * b.point_stride..];
            let c_matrix = &mut c.values[point * c.point_stride..];
            gemm.multiply(a_matrix, b_matrix, [k, b.rows], c_matrix, self.accumulate, prefetch);
        }
        prefetch.clear();
        self.accumulate = true;
    }
}
