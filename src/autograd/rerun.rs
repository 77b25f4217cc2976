//! Putting one node, which saves nothing, in the place of a stretch of the graph.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pass::{nodes_since, through_copy};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::graph::{Edge, Node, Rule, SecondDerivative};
use crate::tensor::modes::with_recording;
use crate::tensor::record::only;

const OP: &str = "recompute";

/// `result`, without the nodes that were made since the id `first`. The backward pass gets them from `again`.
pub(crate) fn forget_since(
    first: u64,
    result: Tensor,
    again: impl Fn() -> Result<Tensor> + Send + Sync + 'static,
) -> Tensor {
    let operands: Vec<_> = sources(first, &result).into_values().cloned().map(Some).collect();
    if operands.is_empty() {
        return result;
    }
    let (shape, options) = (result.shape().to_vec(), result.options());
    let gradient = move |upstream, wanted: &[bool], node: &Arc<Node>| {
        let first = Node::next_id();
        let copy = with_recording(true, &again)?;
        let same_sources =
            sources(first, &copy).into_keys().eq(node.operands.iter().flatten().map(Edge::key));
        let same = same_sources && copy.shape() == shape && copy.options() == options;
        ensure!(same, OP, "the block did something else the second time, or makes variables of its own");
        through_copy(node, wanted, &copy, only(upstream), first)
    };
    let node =
        Node::new(OP, 1, operands, Some(Arc::new(Rule { second: SecondDerivative::ByRule, gradient })));
    Tensor { array: result.array, edge: Some(Edge { node, result: 0 }) }
}

/// Where the ops since `first` take gradients to.
fn sources(first: u64, result: &Tensor) -> BTreeMap<(u64, usize), &Edge> {
    let nodes = result.edge.iter().flat_map(|root| nodes_since(first, root));
    let edges = nodes.flat_map(|node| node.operands.iter().flatten());
    edges
        .filter(|edge| edge.node.id < first || edge.node.is_variable())
        .map(|edge| (edge.key(), edge))
        .collect()
}
