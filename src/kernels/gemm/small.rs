//! The micro-kernel for callers that do their own blocking and threading: small `f32` GEMMs with a packed B.

use super::micro_kernel::{self, KernelArgs};
use super::pack::MatrixB;
use super::prefetch::PrefetchQueue;
use super::problem::{KSegment, LayoutB, RowOffsets};
use crate::device::simd::*;
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;

/// A single-threaded GEMM of fixed M and N, to be repeated on different data. A is strided, B is packed in
/// panels, and C is dense and row-major.
pub(in crate::kernels) struct SmallGemm {
    rows: Vec<RowOffsets>,
    a_row_stride: usize,
    a_k_stride: usize,
    /// A multiple of the SIMD width.
    n: usize,
    panel_width: usize,
}

impl SmallGemm {
    pub(in crate::kernels) fn new(m: usize, [a_row_stride, a_k_stride]: [usize; 2], n: usize) -> Self {
        let (nr, lanes) = vectorized!(|simd| (micro_kernel::nr(simd), lanes(simd)));
        assert!(m > 0 && n.is_multiple_of(lanes));
        let rows = (0..m).map(|row| RowOffsets { a: (row * a_row_stride) as isize, c: 0 }).collect();
        Self { rows, a_row_stride, a_k_stride, n, panel_width: nr.min(n) }
    }

    /// B must be packed in panels of this many columns. The last may have fewer.
    pub(in crate::kernels) fn panel_width(&self) -> usize {
        self.panel_width
    }

    /// Spreads the queued prefetches over the next `calls` of [`Self::multiply`] with this `k`.
    pub(in crate::kernels) fn spread_prefetch(&self, prefetch: &mut PrefetchQueue, calls: usize, k: usize) {
        let panels = self.n.div_ceil(self.panel_width);
        prefetch.spread_over(calls * panels * micro_kernel::prefetch_bursts(self.rows.len(), k));
    }

    /// `c = a · b`, or `c += a · b` if `accumulate`. Each panel of `b` has `panel_rows` rows, of which the
    /// first `k` are used.
    pub(in crate::kernels) fn multiply(
        &self,
        a: &[f32],
        b: &[f32],
        [k, panel_rows]: [usize; 2],
        c: &mut [f32],
        accumulate: bool,
        prefetch: &mut PrefetchQueue,
    ) {
        assert!((1..=panel_rows).contains(&k));
        assert!((self.rows.len() - 1) * self.a_row_stride + (k - 1) * self.a_k_stride < a.len());
        let segments = &[KSegment { a: 0, k: 0, len: k }];
        let mut column = 0;
        while column < self.n {
            let width = self.panel_width.min(self.n - column);
            let args = KernelArgs {
                a,
                a_k_stride: self.a_k_stride as isize,
                segments,
                packed_b: &b[column * panel_rows..][..width * k],
                first_k: 0,
                accumulate,
                bf16: false,
                prefetch_a: false,
            };
            // SAFETY: A is checked above, and the one segment is all of `packed_b`.
            unsafe {
                micro_kernel::multiply_panel(args, width, &self.rows, &mut c[column..], self.n, prefetch)
            };
            column += width;
        }
    }
}

/// A whole B, packed once for many [`SmallGemm`]s: the weight of a recurrence, which every time step uses.
pub(in crate::kernels) struct PackedB {
    panels: Array,
    k: usize,
    padded_n: usize,
}

impl PackedB {
    pub(in crate::kernels) fn new(values: &[f32], layout: LayoutB) -> Result<Self> {
        let (nr, lanes) = vectorized!(|simd| (micro_kernel::nr(simd), lanes(simd)));
        let k = layout.rows();
        let padded_n = layout.columns.next_multiple_of(lanes);
        let mut panels = floats::output(&[k, padded_n], Order::RowMajor)?;
        let b = MatrixB { values, start: 0, layout: &layout };
        for (panel, column) in panels.floats_mut().chunks_mut(k * nr).zip((0..).step_by(nr)) {
            b.pack_panel(panel, 0..k, column..layout.columns.min(column + nr));
        }
        Ok(Self { panels, k, padded_n })
    }

    /// N, rounded up to whole vectors: the length of a row of C.
    pub(in crate::kernels) fn padded_n(&self) -> usize {
        self.padded_n
    }

    /// A function of `(a, c)` that does `c += a · self`, for an `a` of `m` contiguous rows, `a_row_stride`
    /// apart.
    pub(in crate::kernels) fn accumulating_gemm(
        &self,
        m: usize,
        a_row_stride: usize,
    ) -> impl Fn(&[f32], &mut [f32]) {
        let gemm = SmallGemm::new(m, [a_row_stride, 1], self.padded_n);
        move |a, c| {
            gemm.multiply(a, self.panels.floats(), [self.k; 2], c, true, &mut PrefetchQueue::default())
        }
    }
}
