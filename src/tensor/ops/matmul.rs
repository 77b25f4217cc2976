//! Matrix products.

use super::checks::broadcast_shape;
use crate::device::Layout;
use crate::error::{Error, Result, ensure};
use crate::kernels::matmul;
use crate::tensor::Tensor;
use crate::tensor::record::{record, when};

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
        self.expect_floats("matmul", [other])?;
        let (a, b) = (self.shape(), other.shape());
        let mismatch =
            || Error::invalid("matmul", format_args!("shapes {a:?} and {b:?} cannot be multiplied"));
        if a.is_empty() || b.is_empty() || a[a.len() - 1] != b[b.len().saturating_sub(2)] {
            return Err(mismatch());
        }
        match (a, b) {
            (_, [_]) => self.matmul(&other.unsqueeze(1)?)?.squeeze(-1),
            ([_], _) => self.unsqueeze(0)?.matmul(other)?.squeeze(-2),
            // One tall product, whose gradient for `other` needs no sum over the batch.
            ([_, _, _, ..], &[_, n]) => {
                self.flatten(0, -2)?.matmul(other)?.reshape(&[&a[..a.len() - 1], &[n]].concat())
            }
            _ => {
                let batch = broadcast_shape(&a[..a.len() - 2], &b[..b.len() - 2]).ok_or_else(mismatch)?;
                self.product("matmul", other, None, &[&*batch, &[a[a.len() - 2], b[b.len() - 1]]].concat())
            }
        }
    }

    /// `self · weightᵀ + bias` over the last axis, for a weight of `[out, in]`.
    pub fn linear(&self, weight: &Self, bias: Option<&Self>) -> Result<Self> {
        self.expect_floats("linear", [weight].into_iter().chain(bias))?;
        let [outputs, inputs] = weight.dims_for("linear", "the weight")?;
        let fits = self.shape().last() == Some(&inputs);
        ensure!(fits, "linear", "input {:?} does not fit weight {:?}", self.shape(), weight.shape());
        bias.iter().try_for_each(|bias| bias.expect_shape("linear", "the bias", &[outputs]))?;
        let leading = &self.shape()[..self.rank() - 1];
        let rows = if leading.is_empty() { self.unsqueeze(0)? } else { self.flatten(0, -2)? };
        let product = rows.product("linear", &weight.t()?, bias, &[rows.size(0)?, outputs])?;
        product.reshape(&[leading, &[outputs]].concat())
    }

    fn product(&self, op: &'static str, other: &Self, bias: Option<&Self>, shape: &[usize]) -> Result<Self> {
        Layout::check_shape(op, shape)?;
        let (a, b) = (self.clone(), other.clone());
        let result = matmul::matmul(&a.array, &b.array, bias.map(|bias| &bias.array), shape)?;
        record(op, result, [Some(self), Some(other), bias], move |upstream, [left, right, for_bias]| {
            Ok([
                when(left, || a.gradient_from(&upstream, &b.t()?))?,
                when(right, || b.gradient_from(&a.t()?, &upstream))?,
                when(for_bias, || upstream.sum_over(&[0], false))?,
            ])
        })
    }

    /// `left · right`, lying in memory as `self` does, so that a transposed weight's gradient needs no copy.
    fn gradient_from(&self, left: &Self, right: &Self) -> Result<Self> {
        let strides = &self.array.layout().strides[self.rank() - 2..];
        let product = if strides[0].abs() < strides[1].abs() {
            right.t()?.matmul(&left.t()?)?.t()
        } else {
            left.matmul(right)
        };
        product?.sum_to(self.shape())
    }
}
