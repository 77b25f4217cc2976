//! An op from outside the library, with its own gradient and its own CUDA kernel.

mod snake;

use oculograd::{CustomOp, DType, Device, Result, Rng, Tensor, check_gradients};
use snake::Snake;

fn main() -> Result<()> {
    let x = Tensor::randn(&[5], DType::F64, &mut Rng::new(0))?;
    check_gradients(|x| Snake.apply([&x[0]]), std::slice::from_ref(&x))?;
    println!("The gradient agrees with finite differences.");

    let x = x.to_dtype(DType::F32)?.to_device(Device::best())?.with_grad()?;
    let y = Snake.apply([&x])?;
    let [slope] = y.sum()?.grad([&x])?;
    let [curvature] = slope.sum()?.grad([&x])?;
    println!("x, snake(x), and its two derivatives:\n{}", Tensor::stack(&[x, y, slope, curvature], 0)?);
    Ok(())
}
