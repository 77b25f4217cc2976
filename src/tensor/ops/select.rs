//! The ops that choose between elements.

use super::arithmetic::broadcast_binary;
use super::shapes::joint_shape;
use crate::device::{Array, DType, Dims};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::kernels::elementwise::{self, Binary};
use crate::kernels::extremum::Extremum;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, declare_op};

/// # Choosing elements
///
/// ```
/// # use oculograd::Tensor;
/// let x = Tensor::from_slice(&[-2f32, 0.5, 3.0], &[3])?;
/// assert_eq!(x.clamp(0.0, 1.0)?.to_vec::<f32>()?, [0.0, 0.5, 1.0]);
/// assert_eq!(x.maximum(&x.neg()?)?.to_vec::<f32>()?, [2.0, 0.5, 3.0]);
/// assert_eq!(x.gt(0.0)?.where_cond(&x, &x.square()?)?.to_vec::<f32>()?, [4.0, 0.5, 3.0]);
/// assert_eq!(x.masked_fill(&x.lt(0.0)?, 9.0)?.to_vec::<f32>()?, [9.0, 0.5, 3.0]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The elements of `if_true` where this `bool` tensor is true, and else those of `if_false`: PyTorch's
    /// `torch.where(self, if_true, if_false)`. All three broadcast.
    pub fn where_cond(&self, if_true: &Self, if_false: &Self) -> Result<Self> {
        Where {}.apply(&[self, if_true, if_false])
    }

    /// The tensor with `value` wherever the `bool` tensor `mask`, which broadcasts to its shape, is true.
    pub fn masked_fill(&self, mask: &Self, value: f64) -> Result<Self> {
        MaskedFill { value }.apply(&[self, mask])
    }

    /// The larger of each pair of elements, or NaN if either is. Equal ones share the gradient.
    pub fn maximum(&self, other: &Self) -> Result<Self> {
        PairwiseExtremum(Extremum::Max).apply(&[self, other])
    }

    /// The smaller of each pair of elements, or NaN if either is. Equal ones share the gradient.
    pub fn minimum(&self, other: &Self) -> Result<Self> {
        PairwiseExtremum(Extremum::Min).apply(&[self, other])
    }

    /// Limits the elements to the range from `min` to `max`. For no limit on one side, make it infinite. On a
    /// limit the gradient is 0.
    pub fn clamp(&self, min: f64, max: f64) -> Result<Self> {
        Clamp { min, max }.apply(&[self])
    }
}

declare_op! {
    struct Where("where_cond", DTypeRule::ANY.with_companion(0, "the condition", DType::Bool)) {}
    struct MaskedFill("masked_fill", DTypeRule::ANY.with_companion(1, "the mask", DType::Bool)) { value: f64 }
    struct Clamp("clamp", DTypeRule::ANY) { min: f64, max: f64 }
}

impl Primitive for Where {
    type Results = Array;
    /// The condition, and the shapes of the two choices.
    type Saved = (Tensor, [Dims; 2]);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let [condition, if_true, if_false] = [inputs[0], inputs[1], inputs[2]];
        let of_choices = joint_shape(self.name(), if_true.shape(), if_false.shape())?;
        let shape = joint_shape(self.name(), condition.shape(), &of_choices)?;
        let result = elementwise::select(&condition.array, &if_true.array, &if_false.array, &shape)?;
        Ok((result, (condition.clone(), [if_true.owned_shape(), if_false.owned_shape()])))
    }

    fn backward(
        (condition, shapes): &Self::Saved,
        upstream: Tensor,
        context: &Backward,
    ) -> Result<GradientList> {
        let zero = Tensor::zeros(&[], upstream.options())?;
        Ok(vec![
            None,
            context.gradient(1, || condition.where_cond(&upstream, &zero)?.sum_to(&shapes[0]))?,
            context.gradient(2, || condition.where_cond(&zero, &upstream)?.sum_to(&shapes[1]))?,
        ])
    }
}

impl Composite for MaskedFill {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let [x, mask] = [inputs[0], inputs[1]];
        let fits = *joint_shape(self.name(), x.shape(), mask.shape())? == *x.shape();
        ensure!(
            fits,
            self.name(),
            "the mask's shape {:?} does not broadcast to {:?}",
            mask.shape(),
            x.shape()
        );
        mask.where_cond(&Tensor::full(&[], self.value, x.options())?, x)
    }
}

impl Primitive for Clamp {
    type Results = Array;
    /// The result, and the limits.
    type Saved = (Tensor, [f64; 2]);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let Self { min, max } = *self;
        ensure!(min <= max, self.name(), "the range from {min} to {max} is empty");
        let limit = |x: &Tensor, function, bound| {
            let [x, bound] = x.paired_with_number(self.name(), bound)?;
            broadcast_binary(self.name(), function, &x, &bound)
        };
        let raised = Tensor::constant(limit(inputs[0], Binary::Max, min)?);
        let result = copy::cast(&limit(&raised, Binary::Min, max)?, inputs[0].dtype())?;
        Ok((result.clone(), (Tensor::constant(result), [min, max])))
    }

    fn backward((y, [min, max]): &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        let is_on_a_limit = y.le(*min)?.logical_or(&y.ge(*max)?)?;
        Ok(vec![Some(upstream.masked_fill(&is_on_a_limit, 0.0)?)])
    }
}

struct PairwiseExtremum(Extremum);

impl Op for PairwiseExtremum {
    fn name(&self) -> &'static str {
        match self.0 {
            Extremum::Max => "maximum",
            Extremum::Min => "minimum",
        }
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }
}

impl Primitive for PairwiseExtremum {
    type Results = Array;
    /// With both inputs, as constants.
    type Saved = (Extremum, [Tensor; 2]);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let [a, b] = [inputs[0], inputs[1]];
        let function = if self.0 == Extremum::Max { Binary::Max } else { Binary::Min };
        Ok((broadcast_binary(self.name(), function, a, b)?, (self.0, [a.detach(), b.detach()])))
    }

    fn backward((which, [a, b]): &Self::Saved, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        let halved_at_ties = a.eq(b)?.where_cond(&upstream.mul(0.5)?, &upstream)?;
        let gradient = |own: &Tensor, other: &Tensor| {
            let is_not_chosen = if *which == Extremum::Max { own.lt(other)? } else { own.gt(other)? };
            halved_at_ties.masked_fill(&is_not_chosen, 0.0)?.sum_to(own.shape())
        };
        Ok(vec![context.gradient(0, || gradient(a, b))?, context.gradient(1, || gradient(b, a))?])
    }
}
