//! The result of a backward pass.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::error::{Error, Result, ensure};
use crate::kernels::elementwise;
use crate::tensor::op::Effect;
use crate::tensor::{Phase, Tensor};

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
}

impl Gradients {
    /// The gradient of a variable, or `None` if the result did not depend on it. Only variables have one:
    /// tensors from [`Tensor::with_grad`], and parameters that are not frozen.
    pub fn get(&self, variable: &Tensor) -> Option<&Tensor> {
        self.by_variable.get(&variable.edge.as_ref()?.node.id)
    }

    /// Sets the gradient of a variable, which has its shape, dtype and device.
    pub fn insert(&mut self, variable: &Tensor, gradient: Tensor) -> Result<()> {
        let node = variable.edge.as_ref().map(|edge| &edge.node).filter(|node| node.retains_gradient());
        let node =
            node.ok_or_else(|| Error::invalid("gradients", format_args!("{variable:?} is not a variable")))?;
        expect_fit(variable, &gradient)?;
        self.by_variable.insert(node.id, gradient.detach());
        Ok(())
    }

    /// Adds the gradients of another backward pass, in place where it can.
    pub fn accumulate(&mut self, more: Self) -> Result<()> {
        for (variable, gradient) in more.by_variable {
            match self.by_variable.entry(variable) {
                Entry::Vacant(slot) => drop(slot.insert(gradient)),
                Entry::Occupied(mut total) => {
                    expect_fit(total.get(), &gradient)?;
                    accumulate(total.get_mut(), &gradient)?;
                }
            }
        }
        Ok(())
    }
}

/// `total += gradient`, in place if nothing shares the memory of `total`.
pub(super) fn accumulate(total: &mut Tensor, gradient: &Tensor) -> Result<()> {
    let add = || elementwise::accumulate(&mut total.array, &gradient.array);
    Effect { name: "accumulate", phase: Phase::Backward }.apply(&[gradient], add)
}

fn expect_fit(own: &Tensor, gradient: &Tensor) -> Result<()> {
    let fits = (own.shape(), own.options()) == (gradient.shape(), gradient.options());
    ensure!(fits, "gradients", "{gradient:?} does not fit {own:?}");
    Ok(())
}
