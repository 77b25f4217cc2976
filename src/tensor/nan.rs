//! Finding the op that first made a NaN.

use std::cell::Cell;

use super::Tensor;
use crate::device::{Array, with_setting};
use crate::error::{Error, Result};
use crate::kernels::elementwise::{Binary, binary};
use crate::kernels::reduce;

thread_local! {
    static DETECTING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with a check after each op, forward and backward. The first NaN is an [`Error::NotANumber`] that
/// names the op, and tells whether the op made it or was given it.
///
/// This is for debugging: each check reads a result once more, and waits for a GPU. Like
/// [`no_grad`](crate::no_grad), the mode belongs to the calling thread.
///
/// ```
/// use oculograd::{DType, Tensor, detect_nan};
///
/// let x = Tensor::zeros(&[3], DType::F32)?.with_grad()?;
/// let forward = detect_nan(|| x.sub(1.0)?.log()?.sum()).unwrap_err();
/// assert!(forward.to_string().starts_with("log made a NaN"));
///
/// // The root is fine at 0, but its slope is infinite, and that times the square's slope is NaN.
/// let backward = detect_nan(|| x.square()?.sqrt()?.sum()?.backward()).unwrap_err();
/// assert!(backward.to_string().starts_with("the gradient of pow made a NaN from an infinite"));
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn detect_nan<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    with_detection(true, work)
}

pub(crate) fn with_detection<T>(on: bool, work: impl FnOnce() -> T) -> T {
    with_setting(&DETECTING, on, work)
}

pub(crate) fn is_detecting() -> bool {
    DETECTING.get()
}

pub(super) fn check_result(op: &'static str, result: &Array, operands: &[Option<&Tensor>]) -> Result<()> {
    // A view computes nothing.
    let is_view = || operands.iter().flatten().any(|operand| operand.array.shares_buffer(result));
    if !is_detecting() || is_view() || !has_nan(result)? {
        return Ok(());
    }
    Err(Error::NotANumber { op, backward: false, problem: cause(operands, "operand")? })
}

pub(crate) fn check_gradients(
    op: &'static str,
    gradients: &[Option<Tensor>],
    upstream: &[Option<Tensor>],
) -> Result<()> {
    for gradient in gradients.iter().flatten() {
        if has_nan(&gradient.array)? {
            let upstream: Vec<_> = upstream.iter().map(Option::as_ref).collect();
            return Err(Error::NotANumber {
                op,
                backward: true,
                problem: cause(&upstream, "upstream gradient")?,
            });
        }
    }
    Ok(())
}

fn cause(given: &[Option<&Tensor>], role: &str) -> Result<String> {
    let numbered = || given.iter().enumerate().filter_map(|(number, x)| Some((number, (*x)?)));
    for (number, x) in numbered() {
        if has_nan(&x.array)? {
            return Ok(format!("was given a NaN in {role} {number}, {x:?}"));
        }
    }
    for (number, x) in numbered() {
        if has_nan(&binary(Binary::Sub, &x.array, &x.array, x.shape())?)? {
            return Ok(format!("made a NaN from an infinite {role} {number}, {x:?}"));
        }
    }
    Ok(format!("made a NaN from finite values: {:?}", Vec::from_iter(numbered().map(|(_, x)| x))))
}

fn has_nan(x: &Array) -> Result<bool> {
    let marks = binary(Binary::NotEqual, x, x, x.shape())?;
    Ok(Tensor::constant(reduce::sum(&marks, x.shape().iter().map(|_| 1).collect())?).item()? > 0.0)
}
