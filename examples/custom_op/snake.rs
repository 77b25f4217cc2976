//! The op: `x + sin²x`, an activation for periodic signals.

use oculograd::{CudaKernel, CustomOp, DType, Device, Error, KernelArgument, Result, Tensor};

const KERNEL: CudaKernel = CudaKernel::new(include_str!("snake.ptx"), "snake");

pub struct Snake;

impl CustomOp<1> for Snake {
    const NAME: &str = "snake";
    // The gradient is written in tensor ops.
    const HAS_SECOND_DERIVATIVE: bool = true;

    fn forward(&self, [x]: [&Tensor; 1]) -> Result<Tensor> {
        let y = match x.device() {
            Device::Cpu => on_cpu(&x.to_dtype(DType::F64)?),
            _ => on_gpu(&x.to_dtype(DType::F32)?),
        };
        y?.to_dtype(x.dtype())
    }

    fn backward(&self, [x]: [&Tensor; 1], _: &Tensor, upstream: &Tensor) -> Result<[Option<Tensor>; 1]> {
        Ok([Some(x.mul(2.0)?.sin()?.add(1.0)?.mul(upstream)?)])
    }
}

fn on_cpu(x: &Tensor) -> Result<Tensor> {
    let y: Vec<f64> = x.to_vec::<f64>()?.iter().map(|x| x + x.sin().powi(2)).collect();
    Tensor::from_slice(&y, x.shape())
}

#[allow(unsafe_code)]
fn on_gpu(x: &Tensor) -> Result<Tensor> {
    let count = x.numel().try_into().map_err(|error| Error::invalid(Snake::NAME, error))?;
    let arguments = [KernelArgument::Tensor(x), KernelArgument::I32(count)];
    // SAFETY: the kernel takes a `const float*` and an `int`, and writes each of the `count` results.
    unsafe { KERNEL.launch(x.shape(), x.options(), x.numel().div_ceil(256), &arguments) }
}
