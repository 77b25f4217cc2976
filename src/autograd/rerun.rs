//! Recomputation in the graph: one node, which saves only the result, takes the place of a whole block's nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pass::{backward_through_copy, nodes_since};
use crate::device::DType;
use crate::error::{Result, ensure};
use crate::kernels::elementwise::{self, Binary};
use crate::tensor::graph::{Backward, Edge, GradientList, Node, Origin, Rule, only_gradient};
use crate::tensor::modes::with_recording;
use crate::tensor::op::Effect;
use crate::tensor::{Phase, Tensor};

const OP: &str = "recompute";

/// `result`, without the nodes that were made since the id `first`. The backward pass gets them from `rerun`.
pub(crate) fn forget_since(
    first: u64,
    result: Tensor,
    rerun: impl Fn() -> Result<Tensor> + Send + Sync + 'static,
) -> Tensor {
    let operands: Vec<_> = sources(first, &result).into_values().cloned().map(Some).collect();
    if operands.is_empty() {
        return result;
    }
    let rule = Rerun { rerun, first_result: result.detach() };
    let node = Node::new(Origin { op: OP, call: first }, 1, operands, Some(Arc::new(rule)));
    Tensor { array: result.array, edge: Some(Edge { node, result: 0 }) }
}

struct Rerun<F> {
    rerun: F,
    first_result: Tensor,
}

impl<F: Fn() -> Result<Tensor> + Send + Sync> Rule for Rerun<F> {
    fn backward(&self, upstream: GradientList, context: &Backward) -> Result<GradientList> {
        let first = Node::next_id();
        let copy = with_recording(true, &self.rerun)?;
        let first_sources = context.node.input_edges.iter().flatten().map(Edge::key);
        let is_same = sources(first, &copy).into_keys().eq(first_sources)
            && copy.shape() == self.first_result.shape()
            && copy.options() == self.first_result.options();
        ensure!(is_same, OP, "the block did something else the second time, or makes variables of its own");
        self.expect_same_values(&copy.detach())?;
        backward_through_copy(context, &copy, only_gradient(upstream), first)
    }

    fn is_block(&self) -> bool {
        true
    }
}

impl<F> Rerun<F> {
    /// Kernels are deterministic, so any difference is the block's own.
    fn expect_same_values(&self, copy: &Tensor) -> Result<()> {
        let first = &self.first_result;
        Effect { name: OP, phase: Phase::Backward }.apply(&[first, copy], || {
            let differences = count_differences(first, copy)?;
            differences.expect_indices_below(1, OP, |count| {
                format!(
                    "{count} of the block's results differ the second time; \
                     take its random numbers from the mode, and change nothing that it reads"
                )
            })
        })
    }
}

/// The number of places at which two float tensors hold different numbers, as an `i64`. A NaN is no number: it
/// shows in the gradients anyway.
fn count_differences(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let gaps = a.sub(b)?.abs()?;
    let zero = Tensor::zeros(&[], gaps.options())?;
    let is_gap = elementwise::binary(Binary::Less, &zero.array, &gaps.array, gaps.shape())?;
    Tensor::constant(is_gap).widened()?.sum()?.to_dtype(DType::I64)
}

/// Where the ops since `first` take gradients to.
pub(crate) fn sources(first: u64, result: &Tensor) -> BTreeMap<(u64, usize), &Edge> {
    let nodes = result.edge.iter().flat_map(|root| nodes_since(first, root));
    let edges = nodes.flat_map(|node| node.input_edges.iter().flatten());
    edges
        .filter(|edge| edge.node.id < first || edge.node.is_variable())
        .map(|edge| (edge.key(), edge))
        .collect()
}
