//! Choosing the threadblock tile and the split of K, and launching the kernel.

use bytemuck::{Pod, Zeroable};

use super::math_mode::MathMode;
use super::problem::{Operator, PatchAxis, Phase, Problem};
use crate::device::cuda::{ByValue, Cost, Divisor, Grid, Module, int};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::reduce::cuda::sum_rows;

static SIMT: Module = Module(include_str!("simt.ptx"));
static TF32: Module = Module(include_str!("tf32.ptx"));
static BF16: Module = Module(include_str!("bf16.ptx"));

// These four must match the kernels.
const MAX_PHASES: usize = 4;
const STAGES: usize = 4;
const K_STEP_BYTES: usize = 64;
const TENSOR_CORE_THREADS: usize = 128;

// The threadblock tiles, as rows by columns. Only the tensor-core kernels have the narrow one.
const LARGE_TILE: [usize; 2] = [128, 128];
const SMALL_TILE: [usize; 2] = [64, 64];
const NARROW_TILE: [usize; 2] = [128, 32];
/// With fewer K steps in a split, storing its partial result costs more than its arithmetic.
const MIN_STEPS_PER_SPLIT: usize = 8;
const MIN_STEPS_PER_LARGE_SPLIT: usize = 32;

/// How a problem is divided among threadblocks.
struct Tiling {
    /// The rows and columns of one tile.
    tile: [usize; 2],
    /// The tiles along M and along N.
    tiles: [usize; 2],
    splits: usize,
    k_per_split: usize,
}

impl Problem<'_> {
    /// Computes C, as an array of `shape` that is dense in `order`. The problem must cover all of its
    /// elements.
    ///
    /// # Safety
    /// The strides and sizes must be true of A, B and the bias, and of a C of this shape.
    pub(in crate::kernels) unsafe fn run(&self, shape: &[usize], order: Order) -> Result<Array> {
        let tiling = self.tiling()?;
        let c_len = shape.iter().product();
        let partials = floats::output_on_device_of(self.a, &[tiling.splits, c_len], Order::RowMajor)?;
        let [rows, columns] = tiling.tile;
        let pipeline_bytes = STAGES * K_STEP_BYTES * (rows + columns);
        let (module, math, threads, shared_bytes) = match self.math {
            MathMode::Simt => (&SIMT, "f32", Grid::BLOCK, 0),
            MathMode::Tf32 => (&TF32, "tf32", TENSOR_CORE_THREADS, pipeline_bytes),
            MathMode::Bf16 => (&BF16, "bf16", TENSOR_CORE_THREADS, pipeline_bytes),
        };
        let operator = match self.operator {
            Operator::Fprop => "forward",
            Operator::Dgrad => "data_gradient",
            Operator::Wgrad => "weight_gradient",
        };
        // `KERNELS` in `simt.cu` and `TENSOR_KERNELS` in `tensor_core.cuh` paste these names together. Each kernel
        // is an instance of that file's `gemm`.
        let kernel = format!("{math}_{operator}_{rows}x{columns}");
        // More phases than a kernel takes need several launches. The first reports the cost of all.
        let mut cost = self.cost(&tiling)?;
        for phases in self.phases.chunks(MAX_PHASES) {
            let blocks = tiling.tiles[0] * tiling.tiles[1] * phases.len() * tiling.splits * self.batch;
            let grid = Grid { blocks, threads, shared_bytes };
            let params = ByValue(self.params(phases, &tiling, c_len)?);
            let cost = std::mem::take(&mut cost);
            // SAFETY: the caller's promise.
            unsafe {
                module.launch_with_cost(
                    &kernel,
                    grid,
                    cost,
                    &[self.a, self.b, &self.bias, &partials, &params],
                )?
            };
        }
        // With one split, `partials` is C already, and `sum_rows` does no work.
        floats::reinterpret(sum_rows(partials, tiling.splits, c_len)?, shape, order)
    }

    /// Takes the narrow tile for a small N, the large one if that gives every multiprocessor a block, and
    /// else the small one. K is split if the tiles alone are too few to fill the GPU.
    fn tiling(&self) -> Result<Tiling> {
        let [m, k] = self.m_and_k(&self.phases)?;
        let n = self.columns;
        let multiprocessors = self.a.cuda_buffer().gpu().multiprocessors;
        let k_step = self.k_step();
        // The tiling with this tile, and its number of blocks. `occupancy` is in blocks for each
        // multiprocessor.
        let candidate = |tile: [usize; 2], occupancy: usize, min_steps: usize| {
            let tiles = [m.div_ceil(tile[0]), n.div_ceil(tile[1])];
            let blocks = tiles[0] * tiles[1] * self.phases.len().min(MAX_PHASES) * self.batch;
            let splits_to_fill = occupancy * multiprocessors / blocks.max(1);
            let max_splits = splits_to_fill.min(k / (min_steps * k_step)).max(1);
            let k_per_split = k.div_ceil(max_splits).next_multiple_of(k_step).max(k_step);
            let splits = k.div_ceil(k_per_split).max(1);
            (Tiling { tile, tiles, splits, k_per_split }, blocks * splits)
        };
        let (large, large_blocks) = candidate(LARGE_TILE, 2, MIN_STEPS_PER_LARGE_SPLIT);
        Ok(if n <= NARROW_TILE[1] && self.math != MathMode::Simt {
            candidate(NARROW_TILE, 4, MIN_STEPS_PER_SPLIT).0
        } else if m > SMALL_TILE[0] && n > SMALL_TILE[1] && large_blocks >= multiprocessors {
            large
        } else {
            candidate(SMALL_TILE, 3, MIN_STEPS_PER_SPLIT).0
        })
    }

    /// The elements of K in one iteration of the main loop.
    fn k_step(&self) -> usize {
        K_STEP_BYTES / 16 * self.math.chunk_len()
    }

    /// The largest M and the largest K among `phases`.
    fn m_and_k(&self, phases: &[Phase]) -> Result<[usize; 2]> {
        let max_area = |len: fn(&PatchAxis) -> usize| {
            phases.iter().map(|phase| len(&phase.axes[0]) * len(&phase.axes[1])).max().unwrap_or(0)
        };
        let pixels = self.images.saturating_mul(max_area(|axis| axis.pixels));
        let patch_len = self.channels.saturating_mul(max_area(|axis| axis.taps));
        int(pixels.max(patch_len))?;
        Ok(match self.operator {
            Operator::Wgrad => [patch_len.min(self.wgrad_rows), pixels],
            Operator::Fprop | Operator::Dgrad => [pixels, patch_len],
        })
    }

    /// The op's own arithmetic, and that which the kernel does on whole tiles and steps.
    fn cost(&self, tiling: &Tiling) -> Result<Cost> {
        let [tile_rows, tile_columns] = tiling.tile;
        let columns = self.batch * self.columns.next_multiple_of(tile_columns);
        let mut padded = 0;
        for phase in self.phases.chunks(1) {
            let [m, k] = self.m_and_k(phase)?;
            padded += m.next_multiple_of(tile_rows) * k.next_multiple_of(self.k_step()) * columns;
        }
        Ok(Cost { padded_flops: 2 * padded, ..Cost::multiply_adds(self.multiply_adds) })
    }

    /// The parameters of the launch that computes `phases`.
    fn params(&self, phases: &[Phase], tiling: &Tiling, c_len: usize) -> Result<Params> {
        let mut phase_params = [PhaseParams::zeroed(); MAX_PHASES];
        for (slot, phase) in phase_params.iter_mut().zip(phases) {
            *slot = PhaseParams::new(phase)?;
        }
        Ok(Params {
            phases: phase_params,
            channels: Divisor::new(self.channels)?,
            images: int(self.images)?,
            reflect: self.reflect.into(),
            lda: int(self.lda)?,
            a_batch_stride: int(self.batch_strides[0])?,
            b_rows: int(self.b_rows)?,
            ldb: int(self.ldb)?,
            b_tap_y_stride: int(self.b_tap_strides[0])?,
            b_tap_x_stride: int(self.b_tap_strides[1])?,
            b_batch_stride: int(self.batch_strides[1])?,
            columns: int(self.columns)?,
            wgrad_rows: int(self.wgrad_rows)?,
            c_image_stride: int(self.c_strides[0])?,
            c_y_stride: int(self.c_strides[1])?,
            ldc: int(self.ldc)?,
            c_batch_stride: int(self.batch_strides[2])?,
            c_split_stride: int(c_len)?,
            // Every row of C starts at a multiple of the columns.
            c_pairs_aligned: self.columns.is_multiple_of(2).into(),
            column_tiles: Divisor::new(tiling.tiles[1])?,
            row_tiles: Divisor::new(tiling.tiles[0])?,
            phase_count: Divisor::new(phases.len())?,
            splits: Divisor::new(tiling.splits)?,
            k_per_split: int(tiling.k_per_split)?,
        })
    }
}

/// `Params` of `problem.cuh`: a [`Problem`] and its [`Tiling`] in 32 bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params {
    phases: [PhaseParams; MAX_PHASES],
    channels: Divisor,
    images: i32,
    reflect: i32,
    lda: i32,
    a_batch_stride: i32,
    b_rows: i32,
    ldb: i32,
    b_tap_y_stride: i32,
    b_tap_x_stride: i32,
    b_batch_stride: i32,
    columns: i32,
    wgrad_rows: i32,
    c_image_stride: i32,
    c_y_stride: i32,
    ldc: i32,
    c_batch_stride: i32,
    c_split_stride: i32,
    /// Whether two columns can be stored in one access.
    c_pairs_aligned: i32,
    column_tiles: Divisor,
    row_tiles: Divisor,
    phase_count: Divisor,
    splits: Divisor,
    k_per_split: i32,
}

/// `Phase` of `problem.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PhaseParams {
    axes: [AxisParams; 2],
    b_offset: i32,
    c_offset: i32,
}

impl PhaseParams {
    fn new(phase: &Phase) -> Result<Self> {
        let axes = [AxisParams::new(&phase.axes[0])?, AxisParams::new(&phase.axes[1])?];
        Ok(Self { axes, b_offset: int(phase.b_offset)?, c_offset: int(phase.c_offset)? })
    }
}

/// `PatchAxis` of `problem.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct AxisParams {
    pixels: Divisor,
    taps: Divisor,
    source_len: i32,
    origin: i32,
    stride: i32,
    dilation: i32,
}

impl AxisParams {
    fn new(axis: &PatchAxis) -> Result<Self> {
        // The farthest position that the kernel computes must fit an `int` too.
        let patch_span = axis.taps * axis.dilation.unsigned_abs();
        int(axis.pixels.saturating_mul(axis.stride) + patch_span + axis.origin.unsigned_abs())?;
        Ok(Self {
            pixels: Divisor::new(axis.pixels)?,
            taps: Divisor::new(axis.taps)?,
            source_len: int(axis.source_len)?,
            origin: int(axis.origin)?,
            stride: int(axis.stride)?,
            dilation: int(axis.dilation)?,
        })
    }
}
