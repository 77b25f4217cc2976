//! Launching a kernel: its grid, and the packing of its arguments.

use std::ffi::c_void;

use bytemuck::NoUninit;
use cudarc::driver::result;

use super::assertions::Assertion;
use super::gpu::Gpu;
use super::index::{Divisor, int};
use super::trace::{self, Cost};
use super::{During, capture};
use crate::device::{Array, PhiloxState, lock};
use crate::error::Result;

/// The PTX of one `.cu` file. A GPU loads it at the first launch of one of its kernels.
pub(crate) struct Module(pub &'static str);

/// The size of a launch, in one dimension.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub blocks: usize,
    pub threads: usize,
    /// Dynamic shared memory.
    pub shared_bytes: usize,
}

impl Grid {
    /// The threads of a block: `BLOCK` in `common.cuh`.
    pub(crate) const BLOCK: usize = 256;

    pub(crate) fn blocks(blocks: usize) -> Self {
        Self { blocks, threads: Self::BLOCK, shared_bytes: 0 }
    }

    pub(crate) fn warps(warps: usize) -> Self {
        Self::threads(32 * warps)
    }

    pub(crate) fn threads(threads: usize) -> Self {
        Self::blocks(threads.div_ceil(Self::BLOCK))
    }
}

impl Module {
    /// Queues a kernel on the GPU of the first array among its arguments. An empty grid launches nothing.
    ///
    /// # Safety
    /// The arguments must have the types and order of the kernel's parameters, and describe their arrays correctly.
    /// No array that the kernel writes may be visible elsewhere.
    pub(crate) unsafe fn launch(&self, kernel: &str, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with_cost(kernel, grid, Cost::default(), arguments) }
    }

    /// Like [`launch`](Self::launch), with the `cost` that a [trace](super::trace_kernels) reports. The bytes of
    /// the arrays among the arguments are added to it.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub(crate) unsafe fn launch_with_cost(
        &self,
        kernel: &str,
        grid: Grid,
        cost: Cost,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        if grid.blocks == 0 {
            return Ok(());
        }
        int(grid.blocks.saturating_mul(grid.threads))?;
        let mut packed = ArgumentBuffer::default();
        arguments.iter().try_for_each(|argument| argument.pack(&mut packed))?;
        let gpu = packed.gpu.expect("every kernel has an array");
        let stream = gpu.context.launch_stream()?;
        let function = lock(&gpu.modules).function(&gpu.allocator, self.0, kernel, grid.shared_bytes)?;
        let words = packed.words.as_mut_ptr();
        let mut pointers: Vec<*mut c_void> =
            packed.starts.iter().map(|&start| words.wrapping_add(start).cast()).collect();
        let blocks = (grid.blocks as u32, 1, 1);
        let threads = (grid.threads as u32, 1, 1);
        let shared_bytes = grid.shared_bytes as u32;
        let mut launch = || {
            // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
            let enqueue = || unsafe {
                result::launch_kernel(function, blocks, threads, shared_bytes, stream, &mut pointers)
            };
            gpu.allocator.retry_on_oom(enqueue).during(format_args!("launching {kernel}"))
        };
        if !trace::is_tracing() {
            return launch();
        }
        let array_bytes: usize = arguments.iter().map(|argument| argument.device_bytes()).sum();
        trace::record(gpu, kernel, Cost { bytes: cost.bytes + array_bytes, ..cost }, launch)
    }
}

/// The arguments of a launch, each aligned to 8 bytes.
#[derive(Default)]
pub(crate) struct ArgumentBuffer {
    words: Vec<u64>,
    /// The index in `words` of each argument.
    starts: Vec<usize>,
    /// The GPU of the first array.
    gpu: Option<&'static Gpu>,
}

impl ArgumentBuffer {
    fn push(&mut self, value: &impl NoUninit) -> Result<()> {
        let bytes = bytemuck::bytes_of(value);
        let start = self.words.len();
        self.words.resize(start + bytes.len().div_ceil(8), 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
        self.starts.push(start);
        Ok(())
    }
}

/// What can be passed to a kernel.
pub(crate) trait Argument {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()>;

    /// The bytes of device memory that it points to, for a trace.
    fn device_bytes(&self) -> usize {
        0
    }
}

impl Array {
    /// The address of the first element, for a kernel.
    pub(crate) fn address(&self) -> Result<u64> {
        let buffer = self.cuda_buffer();
        let size = self.dtype().size();
        int(self.numel().max(buffer.bytes() / size))?;
        debug_assert!(self.layout().lies_within(buffer.bytes() / size));
        Ok(buffer.address() + (self.layout().offset * size) as u64)
    }
}

/// A pointer to its first element.
impl Argument for Array {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()> {
        buffer.gpu.get_or_insert(self.cuda_buffer().gpu());
        buffer.push(&self.address()?)
    }

    fn device_bytes(&self) -> usize {
        self.distinct_bytes()
    }
}

/// A pointer that may be null.
impl Argument for Option<&Array> {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()> {
        match self {
            Some(array) => array.pack(buffer),
            None => buffer.push(&0u64),
        }
    }

    fn device_bytes(&self) -> usize {
        self.map_or(0, Array::device_bytes)
    }
}

/// An `int`.
impl Argument for usize {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()> {
        buffer.push(&int(*self)?)
    }
}

/// An `int`.
impl Argument for bool {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()> {
        buffer.push(&i32::from(*self))
    }
}

/// A `float`.
impl Argument for f64 {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()> {
        buffer.push(&(*self as f32))
    }
}

/// A `PhiloxState` of `random.cu`. In a captured step it is relative to each replay's generator.
impl Argument for PhiloxState {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()> {
        buffer.push(&capture::relative_draw(*self)?.unwrap_or([0, self.key, self.number]))
    }
}

/// A value that is passed as its bytes, for a kernel parameter with the same layout.
pub(crate) struct ByValue<T>(pub T);

impl<T: NoUninit> Argument for ByValue<T> {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()> {
        buffer.push(&self.0)
    }
}

impl Argument for Divisor {
    fn pack(&self, buffer: &mut ArgumentBuffer) -> Result<()> {
        buffer.push(self)
    }
}

impl Assertion {
    /// Adds it to the graph that this thread is capturing, and returns an `Assertion` of `assertion.cuh`.
    pub(crate) fn into_argument(self) -> ByValue<[u64; 2]> {
        ByValue(capture::add_assertion(self))
    }
}
