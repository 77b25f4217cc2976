//! `f32` tensors whose products run in bf16.

use oculograd::{ConvOptions, DType, Device, Precision, Result, Rng, Tensor};

use crate::suite::harness::{assert_close, check_at, difference, largest};
use crate::suite::tables::{conv, matmul};
use crate::threads::assert_same_bits_on_any_threads;

#[test]
fn tables_agree_with_the_reference() -> Result<()> {
    [matmul::small(), matmul::large(), conv::small()]
        .iter()
        .try_for_each(|rows| check_at(Device::Cpu, Precision::Bf16, rows))
}

/// A convolution and its gradients. Its odd sizes start and end runs in the middle of pairs.
fn convolve(operand: fn(Tensor) -> Result<Tensor>) -> Result<Vec<Tensor>> {
    let rng = &mut Rng::new(0);
    let mut random = |shape: &[usize]| operand(Tensor::randn(shape, DType::F32, rng)?);
    let (x, weight) = (random(&[3, 37, 21, 19])?.with_grad()?, random(&[41, 37, 3, 3])?.with_grad()?);
    let y = x.conv2d(&weight, None, ConvOptions::default().padding(1).stride(2))?;
    let gradients = y.backward_with(&random(y.shape())?)?;
    Ok(vec![y, gradients.get(&x).unwrap().clone(), gradients.get(&weight).unwrap().clone()])
}

#[test]
fn only_the_factors_are_rounded() -> Result<()> {
    let of_rounded = convolve(|x| x.to_dtype(DType::BF16)?.to_dtype(DType::F32))?;
    for ((got, expected), exact) in
        Precision::Bf16.scope(|| convolve(Ok))?.iter().zip(&of_rounded).zip(convolve(Ok)?)
    {
        assert_close("a product in bf16", got, expected, 1e-5);
        assert!(difference(got, &exact) > 1e-4 * largest(&exact));
    }
    Ok(())
}

#[test]
fn threads_do_not_change_the_bits() -> Result<()> {
    assert_same_bits_on_any_threads("a convolution in bf16", &|| Precision::Bf16.scope(|| convolve(Ok)))
}
