//! A primitive op as a node of the graph.

use std::sync::Arc;

use super::results::KernelResults;
use super::{Primitive, SecondDerivative};
use crate::device::Array;
use crate::error::Result;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, Edge, GradientList, Node, Origin, Rule};

/// Wraps the results as tensors that lead back to `inputs` through a new node.
pub(super) fn record<O: Primitive>(
    origin: Origin,
    inputs: &[&Tensor],
    results: O::Results,
    saved: O::Saved,
) -> <O::Results as KernelResults>::Tensors {
    let second_derivative = O::SECOND_DERIVATIVE;
    let kept_inputs = match second_derivative {
        SecondDerivative::ByDecomposition(_) => inputs.iter().map(|&input| input.clone()).collect(),
        SecondDerivative::ByRule | SecondDerivative::Missing => Vec::new(),
    };
    let rule = Recorded {
        saved,
        backward: |saved, upstream, context| O::backward(saved, O::Results::gradients(upstream), context),
        second_derivative,
        inputs: kept_inputs,
    };
    let edges = inputs.iter().map(|input| input.edge.clone()).collect();
    let node = Node::new(origin, results.as_slice().len(), edges, Some(Arc::new(rule)));
    results.into_tensors(|result, array: Array| {
        let edge = array.dtype().is_float().then(|| Edge { node: node.clone(), result });
        Tensor { array, edge }
    })
}

/// It holds the op's functions and not the op, which may borrow its attributes from the caller.
struct Recorded<Saved> {
    saved: Saved,
    backward: fn(&Saved, GradientList, &Backward) -> Result<GradientList>,
    second_derivative: SecondDerivative<Saved>,
    /// Only for a decomposition.
    inputs: Vec<Tensor>,
}

impl<Saved: Send + Sync> Rule for Recorded<Saved> {
    fn backward(&self, upstream: GradientList, context: &Backward) -> Result<GradientList> {
        (self.backward)(&self.saved, upstream, context)
    }

    fn has_second_derivative(&self) -> bool {
        !matches!(self.second_derivative, SecondDerivative::Missing)
    }

    fn decompose(&self) -> Option<Result<Tensor>> {
        match self.second_derivative {
            SecondDerivative::ByDecomposition(decomposition) => {
                Some(decomposition(&self.saved, &self.inputs))
            }
            SecondDerivative::ByRule | SecondDerivative::Missing => None,
        }
    }
}
