//! The description of a product: where each element of A, B and C lies. All offsets count `f32`s.

use std::ops::RangeInclusive;

use super::tile::NARROW_COLUMNS;

/// Terms in a block of B.
const BLOCK: usize = 256;
/// The same for a product of few columns, whose blocks are small and whose tiles are costly to finish.
const NARROW_BLOCK: usize = 4096;

/// One row: where it starts in A and in C.
#[derive(Clone, Copy, Default)]
pub(in crate::kernels) struct Row {
    pub a: isize,
    pub c: usize,
}

/// `len` terms: those of A from offset `a`, [`Product::a_step`] apart, times the rows of B from number `b`.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct Run {
    pub a: isize,
    pub b: usize,
    pub len: usize,
}

impl Run {
    /// Appends this run, or lengthens the last one if this continues it.
    pub(in crate::kernels) fn join(self, runs: &mut Vec<Run>, a_step: isize) {
        match runs.last_mut() {
            Some(last) if last.b + last.len == self.b && last.a + last.len as isize * a_step == self.a => {
                last.len += self.len;
            }
            _ => runs.push(self),
        }
    }
}

/// Rows that sum the same terms.
pub(in crate::kernels) struct Band {
    pub rows: Vec<Row>,
    pub runs: Vec<Run>,
}

/// All the bands' rows occur `count` times, `stride` apart, with the same B: the images of a batch.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct Repeat {
    pub count: usize,
    pub stride: Row,
}

impl Repeat {
    pub(in crate::kernels) const ONCE: Self = Self { count: 1, stride: Row { a: 0, c: 0 } };
}

/// Where one of several independent products starts: a matrix of a batch, or a group of a convolution.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct Instance {
    pub a: isize,
    pub b: isize,
    pub c: usize,
}

/// How B lies. Its rows come in sections, such as the taps of a kernel, and are evenly spaced within each.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct Factor {
    pub sections: usize,
    pub section_stride: isize,
    pub section_rows: usize,
    pub row_stride: isize,
    pub columns: usize,
    pub column_stride: isize,
}

impl Factor {
    pub(in crate::kernels) fn matrix(
        [rows, columns]: [usize; 2],
        [row_stride, column_stride]: [isize; 2],
    ) -> Self {
        Self { sections: 1, section_stride: 0, section_rows: rows, row_stride, columns, column_stride }
    }

    pub(super) fn depth(&self) -> usize {
        self.sections * self.section_rows
    }
}

/// One or more products of one shape.
pub(in crate::kernels) struct Product {
    pub bands: Vec<Band>,
    pub repeat: Repeat,
    pub a_step: isize,
    pub b: Factor,
    pub c_column_stride: usize,
    pub instances: Vec<Instance>,
}

/// A [`Product`] that is ready to run: no run crosses a block, and runs are in the order of their blocks.
pub(in crate::kernels) struct Plan {
    pub(super) product: Product,
    pub(super) block: usize,
    /// Whether to vectorise along the terms, since the columns would fill few lanes.
    pub(super) narrow: bool,
    /// The offsets into A that can be read.
    pub(super) a_reach: Option<RangeInclusive<isize>>,
}

impl Plan {
    /// # Safety
    /// No two of the product's elements may lie at the same place in C: tasks write them unsynchronised.
    pub(in crate::kernels) unsafe fn new(mut product: Product) -> Self {
        let longest_run = product.bands.iter().flat_map(|band| &band.runs).map(|run| run.len).max();
        let narrow = product.b.columns <= NARROW_COLUMNS && product.a_step == 1 && longest_run >= Some(32);
        let depth = product.b.depth();
        let blocks = depth.div_ceil(if narrow { NARROW_BLOCK } else { BLOCK });
        let block = depth.div_ceil(blocks).next_multiple_of(16);
        for band in &mut product.bands {
            band.runs = cut_at_blocks(&band.runs, block, product.a_step);
            assert!(band.runs.iter().all(|run| run.b + run.len <= depth));
        }
        Self { a_reach: a_reach(&product), product, block, narrow }
    }

    /// Roughly the memory that the plan holds.
    pub(in crate::kernels) fn bytes(&self) -> usize {
        let bands = self.product.bands.iter();
        bands.map(|band| size_of::<Band>() + size_of_val(&*band.rows) + size_of_val(&*band.runs)).sum()
    }
}

fn cut_at_blocks(runs: &[Run], block: usize, a_step: isize) -> Vec<Run> {
    let mut pieces = Vec::with_capacity(runs.len());
    for &(mut run) in runs {
        while run.len > 0 {
            let len = run.len.min(block - run.b % block);
            pieces.push(Run { len, ..run });
            run = Run { a: run.a + len as isize * a_step, b: run.b + len, len: run.len - len };
        }
    }
    pieces.sort_by_key(|run| run.b);
    pieces
}

fn a_reach(product: &Product) -> Option<RangeInclusive<isize>> {
    fn span(offsets: impl IntoIterator<Item = isize>) -> Option<[isize; 2]> {
        offsets.into_iter().map(|offset| [offset; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
    }
    let bands = product.bands.iter().filter_map(|band| {
        let ends = |run: &Run| [run.a, run.a + (run.len - 1) as isize * product.a_step];
        let (rows, terms) =
            (span(band.rows.iter().map(|row| row.a))?, span(band.runs.iter().flat_map(ends))?);
        Some([rows[0] + terms[0], rows[1] + terms[1]])
    });
    let parts = [
        span(bands.flatten())?,
        span([0, (product.repeat.count as isize - 1) * product.repeat.stride.a])?,
        span(product.instances.iter().map(|instance| instance.a))?,
    ];
    Some(parts.iter().map(|part| part[0]).sum()..=parts.iter().map(|part| part[1]).sum())
}
