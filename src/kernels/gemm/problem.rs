//! The description of a GEMM: where each element of A, B and C lies. All offsets and strides count `f32`s.

use std::ops::RangeInclusive;

/// A batch of GEMMs of one shape.
///
/// For each `item` of the batch, each repetition `r`, each `row` of each group and each column `j`, it sums
/// over the group's segments, with `i` in `0..segment.len`:
///
/// ```text
/// C[item.c + r * repeat.stride.c + row.c + j * c_column_stride] =
///     Σ A[item.a + r * repeat.stride.a + row.a + segment.a + i * a_k_stride] * B(item.b)[segment.k + i, j]
/// ```
pub(in crate::kernels) struct Problem {
    pub row_groups: Vec<RowGroup>,
    pub repeat: RowRepeat,
    /// From one k to the next in A, within a segment.
    pub a_k_stride: isize,
    pub b: LayoutB,
    pub c_column_stride: usize,
    /// The independent GEMMs: the matrices of a batched matmul, or the groups of a convolution.
    pub batch: Vec<BatchOffsets>,
}

/// Rows that sum over the same parts of K, and so can share a call of the micro-kernel.
pub(in crate::kernels) struct RowGroup {
    pub rows: Vec<RowOffsets>,
    pub segments: Vec<KSegment>,
}

/// Where one row starts in A and in C.
#[derive(Clone, Copy, Default)]
pub(in crate::kernels) struct RowOffsets {
    pub a: isize,
    pub c: usize,
}

/// The part `k..k + len` of the K axis, over which the elements of A are evenly spaced.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct KSegment {
    /// The offset of its first element in A, from the start of a row.
    pub a: isize,
    /// Its first row of B.
    pub k: usize,
    pub len: usize,
}

impl KSegment {
    /// Appends this segment, or lengthens the last one if this continues it in both A and B.
    pub(in crate::kernels) fn append_to(self, segments: &mut Vec<KSegment>, a_k_stride: isize) {
        match segments.last_mut() {
            Some(last)
                if last.k + last.len == self.k && last.a + last.len as isize * a_k_stride == self.a =>
            {
                last.len += self.len;
            }
            _ => segments.push(self),
        }
    }
}

/// The rows of all groups occur `count` times, `stride` apart, with the same B. So a convolution lists the
/// pixels of one image only, and a matmul a single row.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct RowRepeat {
    pub count: usize,
    pub stride: RowOffsets,
}

impl RowRepeat {
    pub(in crate::kernels) const ONCE: Self = Self { count: 1, stride: RowOffsets { a: 0, c: 0 } };
}

/// Where one GEMM of a batch starts in each operand.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct BatchOffsets {
    pub a: isize,
    pub b: isize,
    pub c: usize,
}

/// The shape and strides of B: a stack of equal strided matrices, the sections. A convolution's weight has
/// one section for each tap, and a plain matrix is a single one.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct LayoutB {
    pub sections: usize,
    pub section_stride: isize,
    pub section_rows: usize,
    pub row_stride: isize,
    pub columns: usize,
    pub column_stride: isize,
}

impl LayoutB {
    pub(in crate::kernels) fn matrix(
        [rows, columns]: [usize; 2],
        [row_stride, column_stride]: [isize; 2],
    ) -> Self {
        Self { sections: 1, section_stride: 0, section_rows: rows, row_stride, columns, column_stride }
    }

    /// K.
    pub(super) fn rows(&self) -> usize {
        self.sections * self.section_rows
    }
}

impl Problem {
    /// The rows of all groups, in one repetition.
    pub(super) fn rows_per_repeat(&self) -> usize {
        self.row_groups.iter().map(|group| group.rows.len()).sum()
    }

    /// Whether no two rows of one repetition start at the same offset in C.
    pub(super) fn has_distinct_rows(&self) -> bool {
        let mut starts =
            Vec::from_iter(self.row_groups.iter().flat_map(|group| &group.rows).map(|row| row.c));
        starts.sort_unstable();
        starts.is_sorted_by(|a, b| a < b)
    }

    /// The lowest and the highest offset at which A is read, or `None` if it is never read.
    pub(super) fn a_bounds(&self) -> Option<RangeInclusive<isize>> {
        let ends = |segment: &KSegment| [segment.a, segment.a + (segment.len - 1) as isize * self.a_k_stride];
        let group_bounds = self.row_groups.iter().filter_map(|group| {
            let rows = min_max(group.rows.iter().map(|row| row.a))?;
            let segments = min_max(group.segments.iter().flat_map(ends))?;
            Some([rows[0] + segments[0], rows[1] + segments[1]])
        });
        let groups = min_max(group_bounds.flatten())?;
        let repeats = min_max([0, (self.repeat.count as isize - 1) * self.repeat.stride.a])?;
        let batch = min_max(self.batch.iter().map(|item| item.a))?;
        Some(groups[0] + repeats[0] + batch[0]..=groups[1] + repeats[1] + batch[1])
    }
}

fn min_max(offsets: impl IntoIterator<Item = isize>) -> Option<[isize; 2]> {
    offsets.into_iter().map(|offset| [offset; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}
