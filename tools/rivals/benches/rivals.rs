//! Times one convolution, forward and backward, in candle and in burn. Prints their median milliseconds as JSON.
//!
//! The arguments are `batch inputs outputs height width kernel stride groups transposed`, of the convolution or
//! of the one that it is the transpose of. Neither library takes an upstream gradient, so each has a small loss on top.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

const RUNS: usize = 5;

struct Convolution {
    x: [usize; 4],
    weight: [usize; 4],
    stride: usize,
    padding: usize,
    groups: usize,
    transposed: bool,
}

fn median_ms(mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64() * 1e3
    };
    let mut times: Vec<f64> = (0..=RUNS).map(time).skip(1).collect();
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}

fn candle(
    &Convolution { x, weight, stride, padding, groups, transposed }: &Convolution,
) -> candle_core::Result<f64> {
    use candle_core::{Device, Tensor, Var};
    let (x, weight) =
        (Var::randn(0f32, 1.0, &x[..], &Device::Cpu)?, Var::randn(0f32, 1.0, &weight[..], &Device::Cpu)?);
    let forward = || match transposed {
        true => x.conv_transpose2d(&weight, padding, stride - 1, stride, 1),
        false => x.conv2d(&weight, padding, stride, 1, groups),
    };
    let upstream = Tensor::randn_like(&forward()?.detach(), 0.0, 1.0)?;
    let step = || forward()?.mul(&upstream)?.sum_all()?.backward();
    step()?;
    Ok(median_ms(|| drop(black_box(step()))))
}

fn burn(&Convolution { x, weight, stride, padding, groups, transposed }: &Convolution) -> f64 {
    use burn::tensor::module::{conv_transpose2d, conv2d};
    use burn::tensor::ops::{ConvOptions, ConvTransposeOptions};
    use burn::tensor::{Device, Distribution, Tensor};
    let device = Device::flex().autodiff();
    let random = |shape: [usize; 4]| Tensor::<4>::random(shape, Distribution::Normal(0.0, 1.0), &device);
    let (x, weight) = (random(x).require_grad(), random(weight).require_grad());
    let forward = || match transposed {
        true => {
            let options =
                ConvTransposeOptions::new([stride; 2], [padding; 2], [stride - 1; 2], [1; 2], groups);
            conv_transpose2d(x.clone(), weight.clone(), None, options)
        }
        false => conv2d(
            x.clone(),
            weight.clone(),
            None,
            ConvOptions::new([stride; 2], [padding; 2], [1; 2], groups),
        ),
    };
    let upstream = random(forward().dims());
    median_ms(|| {
        let gradients = (forward() * upstream.clone()).sum().backward();
        black_box([x.grad(&gradients), weight.grad(&gradients)]);
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let numbers: Vec<usize> =
        std::env::args().skip(1).map(|number| number.parse()).collect::<Result<_, _>>()?;
    let [batch, inputs, outputs, height, width, kernel, stride, groups, transposed] =
        numbers[..].try_into()?;
    let x = if transposed == 1 {
        [batch, outputs, height / stride, width / stride]
    } else {
        [batch, inputs, height, width]
    };
    let weight = [outputs, inputs / groups, kernel, kernel];
    let convolution =
        Convolution { x, weight, stride, padding: kernel / 2, groups, transposed: transposed == 1 };
    println!(r#"{{"burn": {}, "candle": {}}}"#, burn(&convolution), candle(&convolution)?);
    Ok(())
}
