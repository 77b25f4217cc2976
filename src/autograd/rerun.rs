//! Recomputation in the graph: one node, which saves nothing, takes the place of a whole block's nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pass::{backward_through_copy, nodes_since};
use crate::device::TensorOptions;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, Edge, GradientList, Node, Origin, Rule, only_gradient};
use crate::tensor::modes::with_recording;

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
    let rule = Rerun { rerun, shape: result.shape().to_vec(), options: result.options() };
    let node = Node::new(Origin { op: OP, call: first }, 1, operands, Some(Arc::new(rule)));
    Tensor { array: result.array, edge: Some(Edge { node, result: 0 }) }
}

struct Rerun<F> {
    rerun: F,
    /// Of the first run's result.
    shape: Vec<usize>,
    options: TensorOptions,
}

impl<F: Fn() -> Result<Tensor> + Send + Sync> Rule for Rerun<F> {
    fn backward(&self, upstream: GradientList, context: &Backward) -> Result<GradientList> {
        let first = Node::next_id();
        let copy = with_recording(true, &self.rerun)?;
        let first_sources = context.node.input_edges.iter().flatten().map(Edge::key);
        let is_same = sources(first, &copy).into_keys().eq(first_sources)
            && copy.shape() == self.shape
            && copy.options() == self.options;
        ensure!(is_same, OP, "the block did something else the second time, or makes variables of its own");
        backward_through_copy(context, &copy, only_gradient(upstream), first)
    }

    fn is_block(&self) -> bool {
        true
    }
}

/// Where the ops since `first` take gradients to.
fn sources(first: u64, result: &Tensor) -> BTreeMap<(u64, usize), &Edge> {
    let nodes = result.edge.iter().flat_map(|root| nodes_since(first, root));
    let edges = nodes.flat_map(|node| node.input_edges.iter().flatten());
    edges
        .filter(|edge| edge.node.id < first || edge.node.is_variable())
        .map(|edge| (edge.key(), edge))
        .collect()
}
