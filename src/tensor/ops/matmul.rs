//! Matrix products.

use super::shapes::broadcast_shape;
use crate::device::{Array, Layout};
use crate::error::{Error, Result, ensure};
use crate::kernels::matmul;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, declare_op};

/// # Matrix products
///
/// ```
/// # use oculograd::{DType, Tensor};
/// let (x, weight) = (Tensor::ones(&[8, 5, 3], DType::F32)?, Tensor::ones(&[2, 3], DType::F32)?);
/// assert_eq!(x.matmul(&x.t()?)?.shape(), [8, 5, 5]);
/// assert_eq!(x.linear(&weight, None)?.to_vec::<f32>()?, [3.0; 8 * 5 * 2]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The matrix product over the last two axes; the axes before them broadcast. A vector counts as a row on
    /// the left and as a column on the right, and that axis is then left out of the result.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        Matmul {}.apply(&[self, other])
    }

    /// `self · weightᵀ + bias` over the last axis, for a weight of `[out, in]`.
    pub fn linear(&self, weight: &Self, bias: Option<&Self>) -> Result<Self> {
        match bias {
            Some(bias) => Linear {}.apply(&[self, weight, bias]),
            None => Linear {}.apply(&[self, weight]),
        }
    }
}

declare_op! {
    struct Matmul("matmul", DTypeRule::FLOATS) {}
    struct Linear("linear", DTypeRule::FLOATS) {}
    /// The product of two batches of matrices whose shapes fit, plus a bias for each column if there is a third
    /// input. `shape` is the result's.
    struct Gemm<'a>("matmul", DTypeRule::FLOATS) { shape: &'a [usize] }
}

impl Composite for Matmul {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let [left, right] = [inputs[0], inputs[1]];
        let [a, b] = [left.shape(), right.shape()];
        let mismatch =
            || Error::invalid(self.name(), format_args!("shapes {a:?} and {b:?} cannot be multiplied"));
        if a.is_empty() || b.is_empty() || a[a.len() - 1] != b[b.len().saturating_sub(2)] {
            return Err(mismatch());
        }
        match (a, b) {
            (_, [_]) => left.matmul(&right.unsqueeze(1)?)?.squeeze(-1),
            ([_], _) => left.unsqueeze(0)?.matmul(right)?.squeeze(-2),
            // One tall product, whose gradient for `right` needs no sum over the batch.
            ([_, _, _, ..], &[_, columns]) => {
                left.flatten(0, -2)?.matmul(right)?.reshape(&[&a[..a.len() - 1], &[columns]].concat())
            }
            _ => {
                let batch = broadcast_shape(&a[..a.len() - 2], &b[..b.len() - 2]).ok_or_else(mismatch)?;
                Gemm { shape: &[&*batch, &[a[a.len() - 2], b[b.len() - 1]]].concat() }.apply(inputs)
            }
        }
    }
}

impl Composite for Linear {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let op = self.name();
        let [x, weight] = [inputs[0], inputs[1]];
        let [out_features, in_features] = weight.dims_for(op, "the weight")?;
        let fits = x.shape().last() == Some(&in_features);
        ensure!(fits, op, "input {:?} does not fit weight {:?}", x.shape(), weight.shape());
        let leading = &x.shape()[..x.rank() - 1];
        let rows = if leading.is_empty() { x.unsqueeze(0)? } else { x.flatten(0, -2)? };
        let gemm = Gemm { shape: &[rows.shape()[0], out_features] };
        let product = match inputs.get(2) {
            Some(bias) => {
                bias.expect_shape(op, "the bias", &[out_features])?;
                gemm.apply(&[&rows, &weight.t()?, bias])?
            }
            None => gemm.apply(&[&rows, &weight.t()?])?,
        };
        product.reshape(&[leading, &[out_features]].concat())
    }
}

impl Primitive for Gemm<'_> {
    type Results = Array;
    /// Both factors.
    type Saved = [Tensor; 2];

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        Layout::check_shape(self.name(), self.shape)?;
        let [a, b] = [inputs[0], inputs[1]];
        let bias = inputs.get(2).map(|bias| &bias.array);
        Ok((matmul::matmul(&a.array, &b.array, bias, self.shape)?, [a.clone(), b.clone()]))
    }

    fn backward([a, b]: &Self::Saved, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        Ok(vec![
            context.gradient(0, || gradient_of_factor(a, &upstream, &b.t()?))?,
            context.gradient(1, || gradient_of_factor(b, &a.t()?, &upstream))?,
            context.gradient(2, || upstream.sum_over(&[0], false))?,
        ])
    }
}

/// `left · right` with the shape and the memory order of `factor`, so that a transposed weight's gradient needs no
/// copy.
fn gradient_of_factor(factor: &Tensor, left: &Tensor, right: &Tensor) -> Result<Tensor> {
    let strides = &factor.array.layout().strides[factor.rank() - 2..];
    let is_column_major = strides[0].abs() < strides[1].abs();
    let product = if is_column_major { right.t()?.matmul(&left.t()?)?.t()? } else { left.matmul(right)? };
    product.sum_to(factor.shape())
}
