//! Products on the tensor cores.

use approx::abs_diff_eq;
use oculograd::{DType, Precision, Result, Rng, Tensor};

use crate::driver::on_gpu;
use crate::suite::harness::{bits, check_at, difference, largest};
use crate::suite::tables;

#[test]
fn matmul_in_tf32() {
    on_gpu(|device| check_at(device, Precision::Tf32, &tables::matmul::small()));
}

#[test]
fn matmul_in_bf16() {
    on_gpu(|device| check_at(device, Precision::Bf16, &tables::matmul::small()));
}

#[test]
fn conv_in_tf32() {
    on_gpu(|device| check_at(device, Precision::Tf32, &tables::conv::small()));
}

#[test]
fn conv_in_bf16() {
    on_gpu(|device| check_at(device, Precision::Bf16, &tables::conv::small()));
}

/// Small whole numbers multiply exactly at any precision, so one misplaced element of a fragment shows. On a
/// real GPU this holds the layouts that the kernels and the simulator share against the hardware.
#[test]
fn fragments_have_every_element_in_its_place() {
    on_gpu(|device| {
        let whole = |shape: &[usize], seed| {
            Tensor::randn(shape, DType::F32, &mut Rng::new(seed))?
                .mul(20.0)?
                .to_dtype(DType::I64)?
                .to_dtype(DType::F32)
        };
        let a = whole(&[64, 96], 1)?;
        let b = whole(&[96, 64], 2)?;
        let by_columns = |x: &Tensor| x.t()?.contiguous()?.t();
        for (left, right) in
            [(a.clone(), b.clone()), (by_columns(&a)?, b.clone()), (a.clone(), by_columns(&b)?)]
        {
            for precision in [Precision::Tf32, Precision::Bf16] {
                let product =
                    precision.scope(|| left.to_device(device)?.matmul(&right.to_device(device)?))?;
                assert_eq!(difference(&product, &a.matmul(&b)?), 0.0, "{precision}");
            }
        }
        Ok(())
    });
}

#[test]
fn tf32_rounds_without_a_bias() {
    on_gpu(|device| {
        let x = Tensor::rand(&[1, 8192], device, &mut Rng::new(0))?;
        let ones = Tensor::ones(&[8192, 1], device)?;
        let ratio = Precision::Tf32.scope(|| x.matmul(&ones))?.item()? / x.sum()?.item()?;
        // Cutting the low bits off would lose 3e-4.
        assert!(abs_diff_eq!(ratio, 1.0, epsilon = 5e-5), "{ratio}");
        Ok(())
    });
}

#[test]
fn a_precision_holds_inside_its_scope_and_in_its_backward_pass_only() {
    on_gpu(|device| {
        if !device.supports(Precision::Bf16) {
            eprintln!("skipped: this card has no tensor cores for bf16");
            return Ok(());
        }
        let x = Tensor::randn(&[32, 32], device, &mut Rng::new(0))?.with_grad()?;
        let gradient = |product: Tensor| Result::Ok(product.backward_with(&x)?.get(&x).unwrap().clone());
        let exact = gradient(x.matmul(&x)?)?;
        let coarse = Precision::Bf16.scope(|| gradient(x.matmul(&x)?))?;
        assert!(difference(&coarse, &exact) > 1e-4 * largest(&exact));
        assert_eq!(bits(&gradient(Precision::Bf16.scope(|| x.matmul(&x))?)?), bits(&coarse));
        let product = x.matmul(&x)?;
        assert_eq!(bits(&Precision::Bf16.scope(|| gradient(product))?), bits(&exact));
        Ok(())
    });
}
