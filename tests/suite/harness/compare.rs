//! Reading tensors back and comparing them.

use std::fmt::{Debug, Display};

use oculograd::{DType, Device, Result, Tensor};

/// The elements of a tensor of any dtype on any device.
pub fn values(x: &Tensor) -> Vec<f64> {
    let read = || x.detach().to_device(Device::Cpu)?.to_dtype(DType::F64)?.to_vec();
    read().expect("the tensor can be read")
}

/// The elements in a form that tells any two numbers apart.
pub fn bits(x: &Tensor) -> Vec<u64> {
    values(x).into_iter().map(f64::to_bits).collect()
}

/// The largest finite magnitude. An infinite one would make any tolerance that is scaled by it infinite too.
pub fn largest(x: &Tensor) -> f64 {
    values(x).into_iter().map(f64::abs).filter(|size| size.is_finite()).fold(0.0, f64::max)
}

/// The largest difference between two tensors. It is infinite if their shapes differ or either has a NaN.
pub fn difference(got: &Tensor, expected: &Tensor) -> f64 {
    if got.shape() != expected.shape() {
        return f64::INFINITY;
    }
    let unequal = values(got).into_iter().zip(values(expected)).filter(|(got, expected)| got != expected);
    let gaps = unequal.map(|(got, expected)| (got - expected).abs());
    gaps.map(|gap| if gap.is_nan() { f64::INFINITY } else { gap }).fold(0.0, f64::max)
}

/// `tolerance` is a share of the largest expected magnitude.
#[track_caller]
pub fn assert_close(what: impl Display, got: &Tensor, expected: &Tensor, tolerance: f64) {
    let (off, scale) = (difference(got, expected), largest(expected));
    assert!(off <= tolerance * scale, "{what} is off by {off:e}:\n{got}\nexpected\n{expected}");
}

/// The call must have failed with a message that has all of `words`.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, words: &[&str]) {
    let message = result.expect_err("the call should be refused").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "`{message}` lacks some of {words:?}");
}
