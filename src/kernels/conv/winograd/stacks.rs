//! A task's three matrices at every point, in its thread's scratch memory.

use std::ops::Range;

use super::tiles::Tiles;
use super::transform::Transform;
use crate::device::simd::*;
use crate::device::threads;
use crate::kernels::gemm::{BlockProduct, Upcoming};

/// One matrix for each point, `plane` apart.
pub(super) struct Stack<'a> {
    pub values: &'a mut [f32],
    pub plane: usize,
    /// The columns come in panels of this width, each with all of its rows together.
    panel: usize,
    rows: usize,
}

impl Stack<'_> {
    /// Where an element lies in the first matrix.
    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> usize {
        // Most stacks are one panel, and a division would cost a tenth of a transform.
        let within = if column < self.panel { column } else { column % self.panel };
        (column - within) * self.rows + row * self.panel + within
    }

    /// Transforms some channels of some tiles of an activation into one row for each tile.
    pub(super) fn fill<const N: usize, const OPERAND: usize>(
        &mut self,
        from: &[f32],
        (layout, tiles): (&Tiles, Range<usize>),
        channels: Range<usize>,
    ) {
        vectorized!(|simd| {
            let mut transform = Transform::<_, N>::new(simd);
            for (row, tile) in tiles.enumerate() {
                let (image, offsets) = layout.get(tile);
                for column in vector_starts(simd, channels.len()) {
                    let (from, at) = (&from[image + channels.start + column..], self.at(row, column));
                    transform.scatter::<OPERAND>(from, offsets, &mut self.values[at..], self.plane);
                }
            }
        });
    }
}

/// `c = Σ a · b` at each point, summed over blocks of the depth.
pub(super) struct Stacks<'a> {
    pub a: Stack<'a>,
    pub b: Stack<'a>,
    pub c: Stack<'a>,
    /// What the next block will read, to be fetched while this one is multiplied.
    pub upcoming: Upcoming,
    product: BlockProduct,
    points: usize,
    started: bool,
}

impl Stacks<'_> {
    /// Lends the stacks for blocks of up to `depth`, and `spare` more values. A has a row for each row of C or,
    /// if `a_by_depth`, for each term.
    pub(super) fn with(
        points: usize,
        [rows, depth, columns]: [usize; 3],
        a_by_depth: bool,
        spare: usize,
        work: impl FnOnce(Stacks, &mut [f32]),
    ) {
        let product = BlockProduct::new(rows, if a_by_depth { [1, rows] } else { [depth, 1] }, columns);
        let a_shape = if a_by_depth { [depth, rows, rows] } else { [rows, depth, depth] };
        let shapes = [a_shape, [depth, columns, product.panel()], [rows, columns, columns]];
        // An odd number of cache lines from point to point, or all of a tile's points would share one set.
        let planes = shapes.map(|[rows, columns, _]| (rows * columns) | MAX_LANES);
        threads::with_scratch(points * planes.iter().sum::<usize>() + spare, |mut scratch| {
            let [a, b, c] = [0, 1, 2].map(|which| {
                let values =
                    scratch.split_off_mut(..points * planes[which]).expect("the scratch memory has room");
                Stack { values, plane: planes[which], panel: shapes[which][2], rows: shapes[which][0] }
            });
            work(Stacks { a, b, c, upcoming: Upcoming::default(), product, points, started: false }, scratch);
        });
    }

    /// Takes in the first `depth` terms of the block that A and B hold.
    pub(super) fn multiply(&mut self, depth: usize) {
        let Self { a, b, c, upcoming, product, .. } = self;
        product.pace(upcoming, self.points, depth);
        for point in 0..self.points {
            let (a, c) = (&a.values[point * a.plane..], &mut c.values[point * c.plane..]);
            product.multiply(a, &b.values[point * b.plane..], [depth, b.rows], c, self.started, upcoming);
        }
        upcoming.clear();
        self.started = true;
    }
}
