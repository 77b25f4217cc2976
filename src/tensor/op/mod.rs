//! What an op is, and the one place where ops are applied.
//!
//! An op is a value: a struct in `tensor/ops/` whose fields are its attributes. It implements [`Op`], which
//! describes it, and one of two traits that compute it:
//!
//! - A [`Primitive`] calls a kernel, and has a gradient rule.
//! - A [`Composite`] is written in other ops, and gets its gradient from theirs.
//!
//! A method such as `Tensor::matmul` only builds the value and calls its `apply`. That leads to `apply.rs`, which
//! does for every op what none should do for itself: it reads the thread's modes, checks dtypes and devices by the
//! op's [`DTypeRule`], records the graph, looks for NaNs, and tells the [`Observer`]s.

mod apply;
mod attribute;
mod dtype_rule;
mod nan_check;
mod observer;
mod recorded;
mod results;

pub(crate) use apply::{Effect, apply_backward};
pub use attribute::Attribute;
pub(crate) use attribute::{ToAttribute, attributes};
pub(crate) use dtype_rule::DTypeRule;
pub use observer::{Observer, OpCall, Phase, observe};

use super::Tensor;
use super::graph::{Backward, GradientList};
use crate::error::{Error, Result};
use results::{KernelResults, Tensors};

/// The description of an op.
pub(crate) trait Op {
    /// What errors, observers and the graph call it.
    fn name(&self) -> &'static str;

    /// The dtypes that it takes.
    fn dtypes(&self) -> DTypeRule;

    /// Its settings by name. Only observers ask for them.
    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        Vec::new()
    }
}

/// An op with a kernel and a gradient rule of its own.
pub(crate) trait Primitive: Op + Sized {
    /// `Array`, `[Array; N]` or `Vec<Array>`. Those that are floating-point join the graph.
    type Results: KernelResults;
    /// What the gradient rule needs. It may hold inputs, but a result only as an `Array`: see [`Backward::result`].
    type Saved: Send + Sync + 'static;
    /// How a backward pass that is itself recorded gets through this op.
    const SECOND_DERIVATIVE: SecondDerivative<Self::Saved> = SecondDerivative::ByRule;

    /// Checks the shapes, and calls the kernel. The dtypes and devices have been checked.
    fn forward(&self, inputs: &[&Tensor]) -> Result<(Self::Results, Self::Saved)>;

    /// The gradient of each input, from those of the results. An input that is not wanted may get `None`.
    fn backward(_saved: &Self::Saved, _upstream: Upstream<Self>, context: &Backward) -> Result<GradientList> {
        Err(Error::invalid("backward", format_args!("{} has no gradient", context.node.origin.op)))
    }

    fn apply(self, inputs: &[&Tensor]) -> Result<<Self::Results as KernelResults>::Tensors> {
        apply::primitive(&self, inputs)
    }
}

/// The gradient of an op's one result, or a [`GradientList`] if it has several.
pub(crate) type Upstream<O> = <<O as Primitive>::Results as KernelResults>::Gradients;

/// See [`Primitive::SECOND_DERIVATIVE`].
pub(crate) enum SecondDerivative<Saved> {
    /// The gradient rule is written in ops, so it can be differentiated.
    ByRule,
    /// The rule is a fused kernel. This function gives the same result from the inputs in simpler ops, and the
    /// pass goes backward through those.
    ByDecomposition(fn(&Saved, &[Tensor]) -> Result<Tensor>),
    /// There is none, and asking for it is an error.
    Missing,
}

/// An op that is written in other ops. Those are hidden inside it: errors, observers and the graph use its name.
pub(crate) trait Composite: Op + Sized {
    /// `Tensor`, `[Tensor; N]` or `Vec<Tensor>`.
    type Results: Tensors;

    /// Checks the shapes, and computes the results. The dtypes and devices have been checked.
    fn compose(&self, inputs: &[&Tensor]) -> Result<Self::Results>;

    fn apply(self, inputs: &[&Tensor]) -> Result<Self::Results> {
        apply::composite(&self, inputs)
    }
}

/// Declares a struct whose fields are all attributes, and implements [`Op`] for it.
///
/// `struct Flip<'a>("flip", DTypeRule::ANY) { axes: &'a [isize] }` gives the name and the rule on dtypes.
macro_rules! declare_op {
    ($(
        $(#[$meta:meta])*
        struct $Op:ident $(<$lifetime:lifetime>)? ($name:expr, $dtypes:expr) { $($field:ident: $type:ty),* $(,)? }
    )+) => {$(
        $(#[$meta])*
        struct $Op $(<$lifetime>)? {
            $($field: $type),*
        }

        impl $(<$lifetime>)? $crate::tensor::op::Op for $Op $(<$lifetime>)? {
            fn name(&self) -> &'static str {
                $name
            }

            fn dtypes(&self) -> $crate::tensor::op::DTypeRule {
                $dtypes
            }

            fn attributes(&self) -> Vec<(&'static str, $crate::tensor::op::Attribute)> {
                $crate::tensor::op::attributes(&[$((stringify!($field), &self.$field)),*])
            }
        }
    )+};
}
pub(crate) use declare_op;
