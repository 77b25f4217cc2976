//! Casts, and the dtypes that have no gradient.

use oculograd::{DType, Device, Pad, Result, Tensor};

use super::harness::{assert_refused, dtypes, tensor, values};

pub fn casts_between_all_dtypes_keep_values_and_layouts(device: Device) -> Result<()> {
    let narrowed = |value: f64, dtype| if dtype == DType::Bool { value.min(1.0) } else { value };
    let numbers: Vec<f32> = (0..6 * 37).map(|number| number as f32).collect();
    for from in dtypes(device) {
        let x = tensor(device, &numbers, &[6, 37])?.to_dtype(from)?.t()?.flip(&[0])?.narrow(1, 0, 5)?;
        for to in dtypes(device) {
            let expected =
                (0..37 * 5).map(|at| narrowed(narrowed(f64::from(at % 5 * 37 + 36 - at / 5), from), to));
            let cast = x.to_dtype(to)?;
            assert_eq!((cast.dtype(), values(&cast)), (to, expected.collect()), "from {from}");
        }
    }
    Ok(())
}

pub fn casts_round_as_pytorchs_do(device: Device) -> Result<()> {
    let cast = |numbers: &[f32], dtype| {
        tensor(device, numbers, &[numbers.len()])?.to_dtype(dtype).map(|x| values(&x))
    };
    assert_eq!(cast(&[-1.9, -0.5, 0.5, 2.9], DType::I64)?, [-1.0, 0.0, 0.0, 2.0]);
    assert_eq!(cast(&[255.9, 256.0, -1.0], DType::U8)?, [255.0, 0.0, 255.0]);
    assert_eq!(cast(&[0.0, -0.0, 0.1, 256.0, f32::NAN], DType::Bool)?, [0.0, 0.0, 1.0, 1.0, 1.0]);
    // Ties go to the even neighbour.
    assert_eq!(cast(&[257.0, 259.0, 257.01], DType::BF16)?, [256.0, 260.0, 258.0]);
    assert_eq!(
        cast(&[2049.0, 2051.0, 7e4, 6e-8], DType::F16)?,
        [2048.0, 2052.0, f64::INFINITY, 0.5f64.powi(24)]
    );
    assert!(cast(&[f32::NAN], DType::BF16)?[0].is_nan());
    assert!(!Tensor::ones(&[1], device)?.with_grad()?.to_dtype(DType::I64)?.requires_grad());
    Ok(())
}

pub fn integer_arithmetic_is_exact_and_wraps(device: Device) -> Result<()> {
    // Not a number that f64 holds.
    const ODD: i64 = (1 << 53) + 1;
    let x = Tensor::from_slice(&[ODD, -3, i64::MAX], &[3])?.to_device(device)?;
    assert_eq!(x.add(2.0)?.to_vec::<i64>()?, [ODD + 2, -1, i64::MIN + 1]);
    assert_eq!(x.sub(x.mul(2.0)?)?.abs()?.to_vec::<i64>()?, [ODD, 3, i64::MAX]);
    assert_eq!(x.mul(x.neg()?.sign()?)?.to_vec::<i64>()?, [-ODD, -3, -i64::MAX]);
    assert_eq!(x.narrow(0, 0, 2)?.sum()?.to_vec::<i64>()?, [ODD - 3]);

    let bytes = Tensor::from_slice(&[200u8, 100], &[2, 1])?.to_device(device)?;
    assert_eq!(bytes.add(bytes.t()?)?.to_vec::<u8>()?, [144, 44, 44, 200]);
    assert_eq!(bytes.sub(150.0)?.to_vec::<u8>()?, [50, 206]);
    assert_eq!(bytes.sum()?.to_vec::<i64>()?, [300]);
    assert_eq!(
        Tensor::ones(&[2, 300], (DType::Bool, device))?.sum_over(&[1], false)?.to_vec::<i64>()?,
        [300; 2]
    );
    Ok(())
}

pub fn narrow_floats_are_summed_in_f32(device: Device) -> Result<()> {
    for dtype in [DType::BF16, DType::F16] {
        let ones = Tensor::ones(&[4096], (dtype, device))?;
        assert_eq!([ones.sum()?.item()?, ones.matmul(&ones)?.item()?], [4096.0; 2]);
        assert_eq!(ones.mul(1024.0)?.mean()?.item()?, 1024.0);
    }
    Ok(())
}

pub fn every_dtype_can_be_made_joined_and_padded(device: Device) -> Result<()> {
    for options in dtypes(device).map(|dtype| (dtype, device)) {
        let rows = Tensor::stack(&[Tensor::arange(2, options)?, Tensor::ones(&[2], options)?], 0)?;
        let padded = Tensor::cat(&[rows.t()?, Tensor::zeros(&[2, 1], options)?], 1)?
            .pad(&[1, 0], Pad::Constant(1.0))?;
        assert_eq!(padded.options(), options.into());
        assert_eq!(values(&padded), [1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0]);
    }
    assert_eq!(Tensor::full(&[1], 7.0, (DType::Bool, device))?.to_vec::<bool>()?, [true]);
    Ok(())
}

pub fn nothing_is_converted_silently(device: Device) -> Result<()> {
    let of = |dtype| Tensor::ones(&[2, 2], (dtype, device));
    let (floats, integers, flags) = (of(DType::F32)?, of(DType::I64)?, of(DType::Bool)?);
    assert_refused(floats.add(of(DType::BF16)?), &["add", "f32", "bf16"]);
    assert_refused(Tensor::cat(&[&floats, &integers], 0), &["cat", "f32", "i64"]);
    assert_refused(floats.to_vec::<i64>(), &["f32", "i64"]);
    assert_refused(flags.add(&flags), &["add", "bool"]);
    let fractional =
        [integers.exp(), integers.add(0.5), integers.div(2.0), integers.div(&integers), integers.mean()];
    for result in fractional.into_iter().chain([integers.matmul(&integers), integers.with_grad()]) {
        assert_refused(result, &["i64"]);
    }
    Ok(())
}
