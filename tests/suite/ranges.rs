//! Values at the ends of what a dtype holds: each gives the right result, or an error.

use approx::assert_abs_diff_eq;
use oculograd::nn::{Module, Param};
use oculograd::optim::clip_grad_norm;
use oculograd::{ConvOptions, DType, Device, Pad, Result, Tensor};

use super::harness::{assert_refused, gradient, tensor, values};

pub fn large_integers_are_exact_operands(device: Device) -> Result<()> {
    const N: i64 = 1_700_000_000_000_000_001;
    let x = Tensor::from_slice(&[N, N - 1], &[2])?.to_device(device)?;
    assert_eq!(x.sub(N)?.to_vec::<i64>()?, [0, -1]);
    assert_eq!(x.add(N as usize)?.to_vec::<i64>()?, [2 * N, 2 * N - 1]);
    assert_eq!(x.sub(N)?.mul(-N)?.to_vec::<i64>()?, [0, N]);
    assert_eq!(x.eq(N)?.to_vec::<bool>()?, [true, false]);
    assert_eq!(x.lt(N as usize)?.to_vec::<bool>()?, [false, true]);
    assert_eq!(Tensor::ones(&[1], (DType::U8, device))?.lt(N)?.to_vec::<bool>()?, [true]);
    assert_eq!(Tensor::ones(&[1], device)?.mul(N)?.to_vec::<f32>()?, [N as f32]);
    assert_refused(x.add(1e30), &["add", "i64"]);
    assert_refused(x.eq(usize::MAX), &["eq", "i64"]);
    Ok(())
}

pub fn a_number_that_the_dtype_cannot_hold_is_refused(device: Device) -> Result<()> {
    let out_of_range = [
        (300.0, DType::U8),
        (-1.0, DType::U8),
        (f64::NAN, DType::I64),
        (1e19, DType::I64),
        (1e5, DType::F16),
        (1e39, DType::F32),
    ];
    for (value, dtype) in out_of_range {
        let x = Tensor::zeros(&[2], (dtype, device))?;
        let name = dtype.to_string();
        assert_refused(Tensor::full(&[2], value, x.options()), &["full", "range", &name]);
        assert_refused(x.masked_fill(&x.eq(0)?, value), &["masked_fill", "range", &name]);
        assert_refused(x.pad(&[1, 1], Pad::Constant(value)), &["pad", "range", &name]);
    }
    assert_refused(Tensor::arange(257, (DType::U8, device)), &["arange", "256", "u8"]);
    assert_eq!(Tensor::arange(256, (DType::U8, device))?.max()?.item()?, 255.0);

    // A number that is only compared with may be anything.
    let halves = tensor(device, &[65504.0, f32::INFINITY], &[2])?.to_dtype(DType::F16)?;
    assert_eq!(halves.gt(1e9)?.to_vec::<bool>()?, [false, true]);
    assert_eq!(
        values(&halves.masked_fill(&halves.gt(1e9)?, f64::NEG_INFINITY)?),
        [65504.0, f64::NEG_INFINITY]
    );
    Ok(())
}

pub fn a_variance_survives_a_large_mean_and_large_deviations(device: Device) -> Result<()> {
    assert_eq!(Tensor::full(&[1000], 123456.7, device)?.var()?.item()?, 0.0);
    let around_ten_million = tensor(device, &[1e7 - 1.0, 1e7 + 1.0].repeat(500), &[1000])?;
    assert_eq!(around_ten_million.var_over(&[0], 0, false)?.item()?, 1.0);
    let huge = tensor(device, &[1e19, -1e19].repeat(500), &[1000])?;
    assert_abs_diff_eq!(huge.var_over(&[0], 0, false)?.item()? / 1e38, 1.0, epsilon = 1e-4);
    Ok(())
}

pub fn a_half_precision_gradient_is_rounded_only_at_its_end(device: Device) -> Result<()> {
    let small = 2f64.powi(-17);
    let x = Tensor::full(&[1024], small, (DType::F16, device))?.with_grad()?;
    assert_eq!(values(&gradient(&x.log()?.mean()?, &x)?), [128.0; 1024]);
    assert_eq!(values(&gradient(&x.detach().div(&x)?.mean()?, &x)?), [-128.0; 1024]);
    Ok(())
}

pub fn a_sparse_input_hides_no_nan(device: Device) -> Result<()> {
    let x = Tensor::zeros(&[1, 2, 8, 8], device)?;
    let poisoned = Tensor::full(&[16, 2, 3, 3], f64::NAN, device)?;
    assert!(values(&x.conv2d(&poisoned, None, ConvOptions::default())?).iter().all(|y| y.is_nan()));

    let weight = Tensor::ones(poisoned.shape(), device)?.with_grad()?;
    let loss = x.conv2d(&weight, None, ConvOptions::default())?.mul(f64::INFINITY)?.sum()?;
    assert!(values(&gradient(&loss, &weight)?).iter().all(|slope| slope.is_nan()));
    Ok(())
}

pub fn a_group_of_one_value_is_normalised_to_the_bias(device: Device) -> Result<()> {
    let x = tensor(device, &[1.0, 2.0, 3.0, 4.0], &[2, 2])?.with_grad()?;
    let bias = tensor(device, &[5.0, 6.0], &[2])?;
    let y = x.group_norm(2, &Tensor::ones(&[2], device)?, &bias, 1e-5)?;
    assert_eq!(values(&y), [5.0, 6.0, 5.0, 6.0]);
    assert_eq!(values(&gradient(&y.square()?.sum()?, &x)?), [0.0; 4]);
    Ok(())
}

pub fn gradients_of_mixed_dtypes_are_clipped_together(device: Device) -> Result<()> {
    let wide = if device == Device::Cpu { DType::F64 } else { DType::F32 };
    let param = |value, dtype| Param::new(Tensor::full(&[1], value, (dtype, device))?);
    let model = [param(3.0, DType::BF16)?, param(4.0, wide)?];
    let half_square = |param: &Param| param.tensor().to_dtype(wide)?.square()?.mul(0.5);
    let mut gradients = half_square(&model[0])?.add(half_square(&model[1])?)?.backward()?;
    assert_eq!(clip_grad_norm(&mut gradients, &model, 2.5)?.item()?, 5.0);
    for (param, expected) in model.parameters().iter().zip([1.5, 2.0]) {
        assert_abs_diff_eq!(gradients.get(&param.tensor()).unwrap().item()?, expected, epsilon = 1e-5);
    }
    Ok(())
}
