//! The error of the fast elementary functions, over all of `f32`.

use oculograd::{DType, Result, Tensor};

const MOST_ULPS: f64 = 4.0;

/// Every binade evenly, the range where the functions bend densely, and the special values.
fn sweep() -> Vec<f32> {
    let everywhere = (0..=u32::MAX).step_by(8191).map(f32::from_bits);
    let near_zero = [110.0, 2.0]
        .into_iter()
        .flat_map(|end| (-200_000..=200_000).map(move |step| step as f32 * end / 2e5));
    let special =
        [0.0, f32::MIN_POSITIVE, 1e-45, 1.0, 88.722_83, 88.722_84, f32::MAX, f32::INFINITY, f32::NAN];
    everywhere.chain(near_zero).chain(special).chain(special.map(|x| -x)).collect()
}

fn ulps(got: f32, exact: f64) -> f64 {
    let rounded = exact as f32;
    if got == rounded || (got.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    let spacing = rounded.abs().min(f32::MAX) - rounded.abs().next_down().min(f32::MAX.next_down());
    let error = (f64::from(got) - exact).abs() / f64::from(spacing);
    if error.is_nan() { f64::INFINITY } else { error }
}

#[track_caller]
fn check(fast: fn(&Tensor) -> Result<Tensor>, exact: fn(f64) -> f64) -> Result<()> {
    let inputs = sweep();
    let results = fast(&Tensor::from_slice(&inputs, &[inputs.len()])?)?.to_vec::<f32>()?;
    let errors = inputs.iter().zip(results).map(|(&x, y)| (ulps(y, exact(x.into())), x, y));
    let (error, x, y) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("at most {error:.2} ulp");
    assert!(error <= MOST_ULPS, "{x:e} gives {y:e}, which is {error:.2} ulp off");
    Ok(())
}

#[test]
fn exp() -> Result<()> {
    check(Tensor::exp, f64::exp)
}

#[test]
fn log() -> Result<()> {
    check(Tensor::log, f64::ln)
}

#[test]
fn tanh() -> Result<()> {
    check(Tensor::tanh, f64::tanh)
}

#[test]
fn sigmoid() -> Result<()> {
    check(Tensor::sigmoid, |x| 1.0 / (1.0 + (-x).exp()))
}

#[test]
fn softplus() -> Result<()> {
    check(Tensor::softplus, |x| if x > 50.0 { x } else { x.exp().ln_1p() })
}

/// Far to the left its relative error grows, but there it is nearly 0.
#[test]
fn gelu() -> Result<()> {
    let x =
        Tensor::from_slice(&Vec::from_iter((-150_000..=150_000).map(|step| step as f32 / 1e4)), &[300_001])?;
    let exact = x.to_dtype(DType::F64)?.gelu()?;
    let errors = x.gelu()?.to_dtype(DType::F64)?.sub(&exact)?.abs()?;
    let worst = errors.div(exact.abs()?.clamp(1e-3, f64::INFINITY)?)?.max()?.item()?;
    assert!(worst < 1e-6, "{worst:e}");
    Ok(())
}
