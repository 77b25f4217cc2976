//! What [`detect_nan`](crate::detect_nan) does after each op.

use crate::error::{Error, Result};
use crate::tensor::Tensor;

pub(super) fn check_results(op: &'static str, inputs: &[&Tensor], results: &[Tensor]) -> Result<()> {
    // A NaN in new data or in a view is reported by the first op that computes with it.
    let is_view = |result: &Tensor| inputs.iter().any(|input| input.array.shares_buffer(&result.array));
    for result in results.iter().filter(|result| !inputs.is_empty() && !is_view(result)) {
        if has_nan(result)? {
            return Err(Error::NotANumber { op, backward: false, problem: cause(inputs, "operand")? });
        }
    }
    Ok(())
}

pub(super) fn check_gradients(op: &'static str, upstream: &[&Tensor], gradients: &[Tensor]) -> Result<()> {
    for gradient in gradients {
        if has_nan(gradient)? {
            return Err(Error::NotANumber {
                op,
                backward: true,
                problem: cause(upstream, "upstream gradient")?,
            });
        }
    }
    Ok(())
}

fn cause(inputs: &[&Tensor], role: &str) -> Result<String> {
    for (number, input) in inputs.iter().enumerate() {
        if has_nan(input)? {
            return Ok(format!("was given a NaN in {role} {number}, {input:?}"));
        }
    }
    for (number, input) in inputs.iter().enumerate().filter(|(_, input)| input.dtype().is_float()) {
        // Only an infinity gives NaN when it is subtracted from itself.
        if has_nan(&input.detach().sub(input.detach())?)? {
            return Ok(format!("made a NaN from an infinite {role} {number}, {input:?}"));
        }
    }
    Ok(format!("made a NaN from finite values: {inputs:?}"))
}

fn has_nan(x: &Tensor) -> Result<bool> {
    Ok(x.dtype().is_float() && x.ne(x)?.sum()?.item()? > 0.0)
}
