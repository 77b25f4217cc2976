//! Launching a user's own kernel: the one public `unsafe` call.

#![allow(unsafe_code)]

use super::Tensor;
use crate::device::cuda::{Argument, ByValue, Grid, Module};
use crate::device::{Array, Device, Order, TensorOptions};
use crate::error::{Result, ensure};
use crate::kernels::copy;

const OP: &str = "CudaKernel";

/// A CUDA kernel of your own, for a [`CustomOp`](crate::CustomOp). It runs in order with the library's kernels,
/// and can be part of a [captured step](crate::nn::CapturedStep).
///
/// ```
/// use oculograd::{CudaKernel, Device, KernelArgument, Tensor};
///
/// // extern "C" __global__ void snake(float* y, const float* x, int count), from `nvcc --ptx`
/// # const PTX: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/custom_op/snake.ptx"));
/// const SNAKE: CudaKernel = CudaKernel::new(PTX, "snake");
///
/// if let Ok(gpu) = Device::cuda(0) {
///     let x = Tensor::ones(&[1000], gpu)?;
///     let arguments = [KernelArgument::Tensor(&x), KernelArgument::I32(1000)];
///     // SAFETY: these are the kernel's parameters, and it stays below `count`.
///     let y = unsafe { SNAKE.launch(x.shape(), x.options(), x.numel().div_ceil(256), &arguments)? };
///     assert_eq!(y.shape(), [1000]);
/// }
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct CudaKernel {
    ptx: &'static str,
    name: &'static str,
    threads: usize,
    shared_bytes: usize,
}

/// What a [`CudaKernel`] is given after the pointer to its result.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum KernelArgument<'a> {
    /// A `const` pointer to the elements in row-major order. A view that does not lie so is copied.
    Tensor(&'a Tensor),
    /// An `int`.
    I32(i32),
    /// A `long long`.
    I64(i64),
    /// A `float`.
    F32(f32),
}

impl CudaKernel {
    /// The `extern "C"` kernel called `name` in `ptx`, with 256 threads in a block. It is loaded on first use.
    pub const fn new(ptx: &'static str, name: &'static str) -> Self {
        Self { ptx, name, threads: Grid::BLOCK, shared_bytes: 0 }
    }

    /// Sets the threads in a block, and the bytes of dynamic shared memory for each block.
    pub const fn with_block(self, threads: usize, shared_bytes: usize) -> Self {
        Self { threads, shared_bytes, ..self }
    }

    /// Runs `blocks` blocks, in one dimension. The kernel's first parameter points to the result: a new row-major
    /// tensor of `shape` and `options`.
    ///
    /// # Safety
    /// The kernel's other parameters must have the number, order and types of `arguments`. It must write every
    /// element of the result, write nothing else, and read only within its tensors, as their dtypes.
    pub unsafe fn launch(
        &self,
        shape: &[usize],
        options: TensorOptions,
        blocks: usize,
        arguments: &[KernelArgument],
    ) -> Result<Tensor> {
        let Self { name, threads, shared_bytes, .. } = *self;
        let device = options.device;
        // NVRTC ends its text with a NUL.
        let ptx = self.ptx.trim_end_matches('\0');
        ensure!(device != Device::Cpu, OP, "{name} needs a GPU, not {device}");
        ensure!((1..=1024).contains(&threads), OP, "a block has 1 to 1024 threads, not {threads}");
        let pack = |argument: &KernelArgument| -> Result<Box<dyn Argument>> {
            Ok(match *argument {
                KernelArgument::Tensor(x) => {
                    ensure!(x.device() == device, OP, "{name} runs on {device}, but is given {x:?}");
                    Box::new(copy::contiguous(&x.array, Order::RowMajor)?)
                }
                KernelArgument::I32(number) => Box::new(ByValue(number)),
                KernelArgument::I64(number) => Box::new(ByValue(number)),
                KernelArgument::F32(number) => Box::new(ByValue(number)),
            })
        };
        let packed = arguments.iter().map(pack).collect::<Result<Vec<_>>>()?;
        let result = Array::empty(shape, Order::RowMajor, options)?;
        let all = Vec::from_iter([&result as &dyn Argument].into_iter().chain(packed.iter().map(|x| &**x)));
        // SAFETY: the caller vouches for the arguments, and nothing else holds the result.
        unsafe { Module(ptx).launch(name, Grid { blocks, threads, shared_bytes }, &all)? };
        Ok(Tensor::constant(result))
    }
}
