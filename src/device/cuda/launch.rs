//! Loading the embedded PTX on first use, and launching its kernels.
//!
//! Kernels index with 32 bits. Every array and integer is checked on its way into a launch, so a tensor that is
//! too large for that is an error and never a wrong result.

use std::collections::HashMap;
use std::ffi::{CString, c_void};

use bytemuck::{NoUninit, Pod, Zeroable};
use cudarc::driver::result;
use cudarc::driver::sys::{self, CUfunction_attribute};

use super::{Cost, During, Gpu, Handle, capture, trace};
use crate::device::{Array, Draw, lock};
use crate::error::{Error, Result};

/// Leaves room to round up to whole blocks and to step once past the end.
const LARGEST_INDEX: usize = (1 << 31) - (1 << 24);

/// The PTX of one `.cu` file.
pub(crate) struct Module(pub &'static str);

/// What is loaded on one GPU, by the address and the length of its PTX.
#[derive(Default)]
pub(super) struct Kernels {
    modules: HashMap<(usize, usize), Handle<sys::CUmodule>>,
    functions: HashMap<(usize, usize), HashMap<String, Function>>,
}

/// With the dynamic shared memory that it has been granted.
type Function = (Handle<sys::CUfunction>, usize);

/// The size of a launch, in one dimension.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub blocks: usize,
    pub threads: usize,
    /// Dynamic shared memory.
    pub shared_bytes: usize,
}

impl Grid {
    /// As `BLOCK` in `common.cuh`.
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
    /// The arguments must have the types and order of the kernel's parameters, and describe their arrays truly.
    /// No array that the kernel writes may be visible elsewhere.
    pub(crate) unsafe fn launch(&self, kernel: &str, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with_cost(kernel, grid, Cost::default(), arguments) }
    }

    /// The same, with what a [trace](super::trace_kernels) is to count besides the arrays among the arguments.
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
        let mut packed = Packed::default();
        arguments.iter().try_for_each(|argument| argument.pack(&mut packed))?;
        let gpu = packed.gpu.expect("every kernel has an array");
        let (stream, function) = (gpu.launch_stream()?, self.function(gpu, kernel, grid.shared_bytes)?);
        let words = packed.words.as_mut_ptr();
        let mut pointers: Vec<*mut c_void> =
            packed.starts.iter().map(|&start| words.wrapping_add(start).cast()).collect();
        let (blocks, threads) = ((grid.blocks as u32, 1, 1), (grid.threads as u32, 1, 1));
        let shared_bytes = grid.shared_bytes as u32;
        let mut launch = || {
            // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
            let queue = || unsafe {
                result::launch_kernel(function, blocks, threads, shared_bytes, stream, &mut pointers)
            };
            gpu.with_room(queue).during(format_args!("launching {kernel}"))
        };
        if !trace::is_tracing() {
            return launch();
        }
        let array_bytes: usize = arguments.iter().map(|argument| argument.device_bytes()).sum();
        trace::record(gpu, kernel, Cost { bytes: cost.bytes + array_bytes, ..cost }, launch)
    }

    fn function(&self, gpu: &Gpu, name: &str, shared_bytes: usize) -> Result<sys::CUfunction> {
        let (Kernels { modules, functions }, key) =
            (&mut *lock(&gpu.kernels), (self.0.as_ptr().addr(), self.0.len()));
        let functions = functions.entry(key).or_default();
        if !functions.contains_key(name) {
            let text = |text: &str| {
                CString::new(text).map_err(|_| Error::Cuda(format!("the PTX of {name} holds a NUL")))
            };
            let (ptx, symbol) = (text(self.0)?, text(name)?);
            // SAFETY: the text is a whole module, and modules are never unloaded.
            let load = || unsafe {
                let module = match modules.get(&key) {
                    Some(module) => module.0,
                    None => result::module::load_data(ptx.as_ptr().cast())?,
                };
                modules.insert(key, Handle(module));
                result::module::get_function(module, symbol.clone())
            };
            let function = gpu.with_room(load).during(format_args!("loading {name}"))?;
            functions.insert(name.into(), (Handle(function), 0));
        }
        let (Handle(function), granted) = functions.get_mut(name).expect("it is loaded");
        if shared_bytes > *granted {
            let (limit, bytes) =
                (CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, int(shared_bytes)?);
            // SAFETY: the function's module is loaded.
            unsafe { result::function::set_function_attribute(*function, limit, bytes) }
                .during(format_args!("giving {name} {bytes} bytes of shared memory"))?;
            *granted = shared_bytes;
        }
        Ok(*function)
    }
}

/// The arguments of a launch, each starting on a word.
#[derive(Default)]
pub(crate) struct Packed {
    words: Vec<u64>,
    starts: Vec<usize>,
    gpu: Option<&'static Gpu>,
}

impl Packed {
    fn push(&mut self, value: &impl NoUninit) -> Result<()> {
        let (bytes, start) = (bytemuck::bytes_of(value), self.words.len());
        self.words.resize(start + bytes.len().div_ceil(8), 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
        self.starts.push(start);
        Ok(())
    }
}

/// What can be passed to a kernel.
pub(crate) trait Argument {
    fn pack(&self, packed: &mut Packed) -> Result<()>;

    /// The size of what it points to.
    fn device_bytes(&self) -> usize {
        0
    }
}

impl Array {
    /// The address of the first element, for a kernel.
    pub(crate) fn address(&self) -> Result<u64> {
        let (buffer, size) = (self.cuda_buffer(), self.dtype().size());
        int(self.numel().max(buffer.bytes() / size))?;
        Ok(buffer.address() + (self.layout().offset * size) as u64)
    }
}

/// A pointer to its first element.
impl Argument for Array {
    fn pack(&self, packed: &mut Packed) -> Result<()> {
        packed.gpu.get_or_insert(self.cuda_buffer().gpu());
        packed.push(&self.address()?)
    }

    fn device_bytes(&self) -> usize {
        self.distinct_bytes()
    }
}

/// A pointer that may be null.
impl Argument for Option<&Array> {
    fn pack(&self, packed: &mut Packed) -> Result<()> {
        match self {
            Some(array) => array.pack(packed),
            None => packed.push(&0u64),
        }
    }

    fn device_bytes(&self) -> usize {
        self.map_or(0, Array::device_bytes)
    }
}

/// An `int`.
impl Argument for usize {
    fn pack(&self, packed: &mut Packed) -> Result<()> {
        packed.push(&int(*self)?)
    }
}

/// An `int`.
impl Argument for bool {
    fn pack(&self, packed: &mut Packed) -> Result<()> {
        packed.push(&i32::from(*self))
    }
}

/// A `float`.
impl Argument for f64 {
    fn pack(&self, packed: &mut Packed) -> Result<()> {
        packed.push(&(*self as f32))
    }
}

/// A `Draw` of `random.cu`. In a captured step it is relative to the generator that each replay brings.
impl Argument for Draw {
    fn pack(&self, packed: &mut Packed) -> Result<()> {
        packed.push(&capture::relative_draw(*self)?.unwrap_or([0, self.key, self.number]))
    }
}

/// Its bytes, for a parameter with the same layout.
pub(crate) struct Plain<T>(pub T);

impl<T: NoUninit> Argument for Plain<T> {
    fn pack(&self, packed: &mut Packed) -> Result<()> {
        packed.push(&self.0)
    }
}

/// A size, stride or offset as a kernel's `int`.
pub(crate) fn int<T: TryInto<i32> + std::fmt::Display + Copy>(value: T) -> Result<i32> {
    let fits = value.try_into().ok().filter(|value: &i32| value.unsigned_abs() as usize <= LARGEST_INDEX);
    fits.ok_or_else(|| {
        Error::Cuda(format!("a size of {value} is past the kernels' limit of {LARGEST_INDEX} elements"))
    })
}

/// A number to divide by with a multiplication and a shift: `Divisor` of `common.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Divisor {
    value: i32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// Exact for dividends under 2^31 (Granlund and Montgomery, 1994). A value of 0 divides as 1 does.
    pub(crate) fn new(value: usize) -> Result<Self> {
        let (value, divisor) = (int(value)?, value.max(1) as u64);
        let shift = divisor.next_power_of_two().ilog2();
        Ok(Self { value, multiplier: ((((1 << shift) - divisor) << 32) / divisor + 1) as u32, shift })
    }
}

impl Argument for Divisor {
    fn pack(&self, packed: &mut Packed) -> Result<()> {
        packed.push(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Rng;

    #[test]
    fn a_divisor_is_exact_over_the_whole_range() {
        let rng = &mut Rng::new(0);
        for _ in 0..20_000 {
            let bits = rng.integer(0..=30);
            let value = rng.integer(1..=1 << bits);
            let Divisor { multiplier, shift, .. } = Divisor::new(value).unwrap();
            let multiple = rng.integer(1..=i32::MAX as usize / value) * value;
            for dividend in [0, multiple - 1, multiple, i32::MAX as usize].map(|dividend| dividend as u32) {
                let high = ((u64::from(dividend) * u64::from(multiplier)) >> 32) as u32;
                assert_eq!(high.checked_add(dividend).unwrap() >> shift, dividend / value as u32);
            }
        }
    }
}
