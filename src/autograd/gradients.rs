//! The result of a backward pass.

use std::collections::BTreeMap;

use super::sum::Sum;
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

/// The gradient of each variable that a result depends on.
///
/// Gradients are values, and nothing adds up unless you say so. To take one step for several batches:
///
/// ```
/// use oculograd::{DType, Gradients, Tensor};
///
/// let (weight, mut total) = (Tensor::ones(&[1], DType::F32)?.with_grad()?, Gradients::default());
/// for batch in [2.0, 4.0] {
///     total.accumulate(weight.mul(batch)?.div(2.0)?.backward()?)?;
/// }
/// assert_eq!(total.get(&weight).unwrap().item()?, 3.0);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Gradients {
    pub(super) by_variable: BTreeMap<u64, Tensor>,
    /// For half-precision gradients that were accumulated: the `f32` sums that they are rounded from.
    unrounded: BTreeMap<u64, Tensor>,
}

impl Gradients {
    /// The gradient of a variable, or `None` if the result did not depend on it. Only variables have one:
    /// tensors from [`Tensor::with_grad`], and parameters that are not frozen.
    pub fn get(&self, variable: &Tensor) -> Option<&Tensor> {
        self.by_variable.get(&variable.edge.as_ref()?.node.id)
    }

    /// Sets the gradient of a variable, which has its shape, dtype and device.
    pub fn insert(&mut self, variable: &Tensor, gradient: Tensor) -> Result<()> {
        let id = variable_id(variable)?;
        expect_fit(variable, &gradient)?;
        self.store(id, Sum::of(gradient.detach()))
    }

    /// Adds the gradients of another backward pass, in place where it can. Half-precision ones are summed in `f32`.
    pub fn accumulate(&mut self, mut more: Self) -> Result<()> {
        for (id, gradient) in &more.by_variable {
            self.by_variable.get(id).map_or(Ok(()), |own| expect_fit(own, gradient))?;
        }
        for id in Vec::from_iter(more.by_variable.keys().copied()) {
            let term = more.take(id).expect("the id is one of its keys");
            let sum = match self.take(id) {
                Some(mut sum) => sum.add(&term.total).map(|()| sum)?,
                None => term,
            };
            self.store(id, sum)?;
        }
        Ok(())
    }

    /// [`get`](Self::get), but in `f32` where that is what further gradients would be added to.
    pub(crate) fn get_unrounded(&self, variable: &Tensor) -> Option<&Tensor> {
        self.unrounded.get(&variable.edge.as_ref()?.node.id).or(self.get(variable))
    }

    /// The inverse of [`get_unrounded`](Self::get_unrounded), for a `total` of any float dtype and device.
    pub(crate) fn insert_unrounded(&mut self, variable: &Tensor, total: &Tensor) -> Result<()> {
        let total = total.detach().converted(variable.dtype().widened())?.to_device(variable.device())?;
        let sum = Sum { total, dtype: variable.dtype() };
        expect_fit(variable, &sum.rounded()?)?;
        self.store(variable_id(variable)?, sum)
    }

    /// Whether it has the gradient of a variable whose node has the id `first` or a higher one.
    pub(crate) fn has_variable_since(&self, first: u64) -> bool {
        self.by_variable.range(first..).next().is_some()
    }

    fn take(&mut self, id: u64) -> Option<Sum> {
        let rounded = self.by_variable.remove(&id)?;
        Some(Sum { dtype: rounded.dtype(), total: self.unrounded.remove(&id).unwrap_or(rounded) })
    }

    fn store(&mut self, id: u64, sum: Sum) -> Result<()> {
        self.by_variable.insert(id, sum.rounded()?);
        match sum.total.dtype() == sum.dtype {
            true => self.unrounded.remove(&id),
            false => self.unrounded.insert(id, sum.total),
        };
        Ok(())
    }
}

fn variable_id(variable: &Tensor) -> Result<u64> {
    let node = variable.edge.as_ref().map(|edge| &edge.node).filter(|node| node.retains_gradient());
    let not_a_variable = || Error::invalid("gradients", format_args!("{variable:?} is not a variable"));
    Ok(node.ok_or_else(not_a_variable)?.id)
}

fn expect_fit(own: &Tensor, gradient: &Tensor) -> Result<()> {
    let fits = (own.shape(), own.options()) == (gradient.shape(), gradient.options());
    ensure!(fits, "gradients", "{gradient:?} does not fit {own:?}");
    Ok(())
}
