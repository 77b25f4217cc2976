//! Choosing a product's tiles, and launching it.
//!
//! A product with too few tiles for the GPU is also cut along its sum. The slices are written apart and then
//! added in a fixed order, so the same card always gives the same bits.

use bytemuck::{Pod, Zeroable};

use super::{Form, Phase, Product, Side, Tier};
use crate::device::cuda::{Cost, Divisor, Grid, Module, Plain, int};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::reduce::cuda::sum_rows;

static PLAIN: Module = Module(include_str!("plain.ptx"));
static TF32: Module = Module(include_str!("tf32.ptx"));
static BF16: Module = Module(include_str!("bf16.ptx"));

// As in the kernels.
const MAX_PHASES: usize = 4;
const STAGES: usize = 4;
const STEP_BYTES: usize = 64;
const TENSOR_THREADS: usize = 128;

const LARGE: [usize; 2] = [128, 128];
const SMALL: [usize; 2] = [64, 64];
const NARROW: [usize; 2] = [128, 32];
/// With fewer steps in a slice, writing it out costs more than its arithmetic.
const FEWEST_STEPS_LARGE: usize = 32;
const FEWEST_STEPS: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelSide {
    pixels: Divisor,
    taps: Divisor,
    source_origin_stride_step: [i32; 4],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelPhase {
    sides: [KernelSide; 2],
    b_offset: i32,
    c_offset: i32,
}

/// `Product` of `product.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelProduct {
    phases: [KernelPhase; MAX_PHASES],
    channels: Divisor,
    images: i32,
    reflect: i32,
    a_pixel: i32,
    a_instance: i32,
    b_lines: i32,
    b_line: i32,
    b_tap_down: i32,
    b_tap_across: i32,
    b_instance: i32,
    columns: i32,
    most_rows: i32,
    c_image: i32,
    c_down: i32,
    c_across: i32,
    c_instance: i32,
    c_slice: i32,
    /// Whether two columns can be written in one access.
    c_paired: i32,
    column_tiles: Divisor,
    row_tiles: Divisor,
    phase_count: Divisor,
    slices: Divisor,
    slice_depth: i32,
}

impl Side {
    fn for_kernel(&self) -> Result<KernelSide> {
        // The farthest position must fit too.
        int(self.pixels.saturating_mul(self.stride)
            + self.taps * self.step.unsigned_abs()
            + self.origin.unsigned_abs())?;
        Ok(KernelSide {
            pixels: Divisor::new(self.pixels)?,
            taps: Divisor::new(self.taps)?,
            source_origin_stride_step: [
                int(self.source)?,
                int(self.origin)?,
                int(self.stride)?,
                int(self.step)?,
            ],
        })
    }
}

impl Phase {
    fn for_kernel(&self) -> Result<KernelPhase> {
        let sides = [self.sides[0].for_kernel()?, self.sides[1].for_kernel()?];
        Ok(KernelPhase { sides, b_offset: int(self.b_offset)?, c_offset: int(self.c_offset)? })
    }
}

/// How a product is dealt out to blocks.
struct Tiling {
    tile: [usize; 2],
    tiles: [usize; 2],
    slices: usize,
    slice_depth: usize,
}

impl Product<'_> {
    /// C, dense in `order`, of which the product must make every element.
    ///
    /// # Safety
    /// The strides and sizes must be true of A, B and the bias, and of a C of this shape.
    pub(in crate::kernels) unsafe fn run(&self, shape: &[usize], order: Order) -> Result<Array> {
        let (tiling, size) = (self.tiling()?, shape.iter().product());
        let c = floats::output_beside(self.a, &[tiling.slices, size], Order::RowMajor)?;
        let [rows, columns] = tiling.tile;
        let (module, tier, threads, shared_bytes) = match self.tier {
            Tier::Plain => (&PLAIN, "f32", Grid::BLOCK, 0),
            Tier::Tf32 => (&TF32, "tf32", TENSOR_THREADS, STAGES * STEP_BYTES * (rows + columns)),
            Tier::Bf16 => (&BF16, "bf16", TENSOR_THREADS, STAGES * STEP_BYTES * (rows + columns)),
        };
        let form = match self.form {
            Form::Forward => "forward",
            Form::DataGradient => "data_gradient",
            Form::WeightGradient => "weight_gradient",
        };
        // All of it is booked to the first launch.
        let mut cost = self.cost(&tiling)?;
        for phases in self.phases.chunks(MAX_PHASES) {
            let blocks = tiling.tiles[0] * tiling.tiles[1] * phases.len() * tiling.slices * self.instances;
            let (grid, product) =
                (Grid { blocks, threads, shared_bytes }, Plain(self.for_kernel(phases, &tiling, size)?));
            let kernel = format!("{tier}_{form}_{rows}x{columns}");
            let cost = std::mem::take(&mut cost);
            // SAFETY: the caller's promise.
            unsafe {
                module.launch_with_cost(&kernel, grid, cost, &[self.a, self.b, &self.bias, &c, &product])?
            };
        }
        floats::reinterpret(sum_rows(c, tiling.slices, size)?, shape, order)
    }

    fn cost(&self, tiling: &Tiling) -> Result<Cost> {
        let [tile_rows, tile_columns] = tiling.tile;
        let columns = self.instances * self.columns.next_multiple_of(tile_columns);
        let mut padded = 0;
        for phase in self.phases.chunks(1) {
            let [rows, depth] = self.extent(phase)?;
            padded += rows.next_multiple_of(tile_rows) * depth.next_multiple_of(self.step()) * columns;
        }
        Ok(Cost { padded_flops: 2 * padded, ..Cost::multiply_adds(self.multiply_adds) })
    }

    /// The terms of the sum that a block takes at once.
    fn step(&self) -> usize {
        STEP_BYTES / 16 * self.tier.chunk()
    }

    /// The rows and the depth of the largest of `phases`.
    fn extent(&self, phases: &[Phase]) -> Result<[usize; 2]> {
        let most = |len: fn(&Side) -> usize| {
            phases.iter().map(|phase| len(&phase.sides[0]) * len(&phase.sides[1])).max()
        };
        let pixels = self.images.saturating_mul(most(|side| side.pixels).unwrap_or(0));
        let patch = self.channels.saturating_mul(most(|side| side.taps).unwrap_or(0));
        int(pixels.max(patch))?;
        Ok(if self.form == Form::WeightGradient {
            [patch.min(self.most_rows), pixels]
        } else {
            [pixels, patch]
        })
    }

    fn tiling(&self) -> Result<Tiling> {
        let [rows, depth] = self.extent(&self.phases)?;
        let multiprocessors = self.a.cuda_buffer().gpu().multiprocessors;
        let step = self.step();
        let with = |tile: [usize; 2], resident_blocks: usize, fewest_steps: usize| {
            let tiles = [rows.div_ceil(tile[0]), self.columns.div_ceil(tile[1])];
            let blocks = tiles[0] * tiles[1] * self.phases.len().min(MAX_PHASES) * self.instances;
            let slices =
                (resident_blocks * multiprocessors / blocks.max(1)).min(depth / (fewest_steps * step)).max(1);
            let slice_depth = depth.div_ceil(slices).next_multiple_of(step).max(step);
            let slices = depth.div_ceil(slice_depth).max(1);
            (Tiling { tile, tiles, slices, slice_depth }, blocks * slices)
        };
        let (large, large_blocks) = with(LARGE, 2, FEWEST_STEPS_LARGE);
        Ok(if self.columns <= NARROW[1] && self.tier != Tier::Plain {
            with(NARROW, 4, FEWEST_STEPS).0
        } else if rows > SMALL[0] && self.columns > SMALL[1] && large_blocks >= multiprocessors {
            large
        } else {
            with(SMALL, 3, FEWEST_STEPS).0
        })
    }

    fn for_kernel(&self, own_phases: &[Phase], tiling: &Tiling, size: usize) -> Result<KernelProduct> {
        let mut phases = [KernelPhase::zeroed(); MAX_PHASES];
        for (slot, phase) in phases.iter_mut().zip(own_phases) {
            *slot = phase.for_kernel()?;
        }
        Ok(KernelProduct {
            phases,
            channels: Divisor::new(self.channels)?,
            images: int(self.images)?,
            reflect: self.reflect.into(),
            a_pixel: int(self.line_strides[0])?,
            a_instance: int(self.instance_strides[0])?,
            b_lines: int(self.b_lines)?,
            b_line: int(self.line_strides[1])?,
            b_tap_down: int(self.b_tap_strides[0])?,
            b_tap_across: int(self.b_tap_strides[1])?,
            b_instance: int(self.instance_strides[1])?,
            columns: int(self.columns)?,
            most_rows: int(self.most_rows)?,
            c_image: int(self.c_strides[0])?,
            c_down: int(self.c_strides[1])?,
            c_across: int(self.line_strides[2])?,
            c_instance: int(self.instance_strides[2])?,
            c_slice: int(size)?,
            // Every offset into C is a multiple of the columns.
            c_paired: self.columns.is_multiple_of(2).into(),
            column_tiles: Divisor::new(tiling.tiles[1])?,
            row_tiles: Divisor::new(tiling.tiles[0])?,
            phase_count: Divisor::new(own_phases.len())?,
            slices: Divisor::new(tiling.slices)?,
            slice_depth: int(tiling.slice_depth)?,
        })
    }
}
