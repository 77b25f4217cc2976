//! How an op joins the graph. A rule may hold the op's operands, and anything else only detached.

use std::sync::Arc;

use super::graph::{Edge, GradientList, Node, Rule, SecondDerivative};
use super::modes::is_recording;
use super::{Tensor, nan};
use crate::device::Array;
use crate::error::Result;

/// Wraps the results of an op with any number of operands and results.
pub(crate) fn record_many(
    op: &'static str,
    results: Vec<Array>,
    operands: &[Option<&Tensor>],
    second: SecondDerivative,
    gradient: impl Fn(GradientList, &[bool], &Arc<Node>) -> Result<GradientList> + Send + Sync + 'static,
) -> Result<Vec<Tensor>> {
    results.iter().try_for_each(|result| nan::check_result(op, result, operands))?;
    let node = is_recorded(operands).then(|| {
        let edges = operands.iter().map(|operand| operand.and_then(|operand| operand.edge.clone()));
        Node::new(op, results.len(), edges.collect(), Some(Arc::new(Rule { second, gradient })))
    });
    let edge = |result| node.clone().map(|node| Edge { node, result });
    Ok(results.into_iter().enumerate().map(|(result, array)| Tensor { array, edge: edge(result) }).collect())
}

/// For an op with one result.
pub(crate) fn record_one<const N: usize>(
    op: &'static str,
    result: Array,
    operands: [Option<&Tensor>; N],
    second: impl FnOnce() -> SecondDerivative,
    rule: impl Fn(Tensor, [bool; N], &Arc<Node>) -> Result<[Option<Tensor>; N]> + Send + Sync + 'static,
) -> Result<Tensor> {
    if !is_recorded(&operands) {
        return nan::check_result(op, &result, &operands).map(|()| Tensor::constant(result));
    }
    let rule = move |upstream, wanted: &[bool], node: &Arc<Node>| {
        Ok(rule(only(upstream), std::array::from_fn(|operand| wanted[operand]), node)?.into())
    };
    Ok(record_many(op, vec![result], &operands, second(), rule)?.remove(0))
}

/// For an op whose rule is written in tensor ops, and so has a derivative itself.
pub(super) fn record<const N: usize>(
    op: &'static str,
    result: Array,
    operands: [Option<&Tensor>; N],
    rule: impl Fn(Tensor, [bool; N]) -> Result<[Option<Tensor>; N]> + Send + Sync + 'static,
) -> Result<Tensor> {
    record_one(
        op,
        result,
        operands,
        || SecondDerivative::ByRule,
        move |upstream, wanted, _| rule(upstream, wanted),
    )
}

/// [`record`] for an op with one operand.
pub(super) fn record_unary(
    op: &'static str,
    result: Array,
    operand: &Tensor,
    rule: impl Fn(Tensor) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    record(op, result, [Some(operand)], move |upstream, _| Ok([Some(rule(upstream)?)]))
}

/// For an op whose rule is a kernel. `twin` gives the same result from simpler ops, for second derivatives.
pub(super) fn record_fused<const N: usize>(
    op: &'static str,
    result: Array,
    operands: [&Tensor; N],
    rule: impl Fn(Tensor, [bool; N]) -> Result<[Option<Tensor>; N]> + Send + Sync + 'static,
    twin: impl Fn(&[Tensor; N]) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    let second = || {
        let saved = operands.map(Tensor::clone);
        SecondDerivative::ByTwin(Box::new(move || twin(&saved)))
    };
    record_one(op, result, operands.map(Some), second, move |upstream, wanted, _| rule(upstream, wanted))
}

/// For an op with one operand whose rule takes the upstream gradient and the op's own result.
pub(super) fn record_saving_result(
    op: &'static str,
    result: Array,
    operand: &Tensor,
    rule: impl Fn(Tensor, Tensor) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    let saved = result.clone();
    record_one(
        op,
        result,
        [Some(operand)],
        || SecondDerivative::ByRule,
        move |upstream, _, node| Ok([Some(rule(upstream, result_of(node, &saved))?)]),
    )
}

/// A saved result, back in the graph. The rule cannot hold it so: the node would then own itself.
pub(crate) fn result_of(node: &Arc<Node>, saved: &Array) -> Tensor {
    Tensor { array: saved.clone(), edge: Some(Edge { node: node.clone(), result: 0 }) }
}

/// The gradient of the one result.
pub(crate) fn only(mut upstream: GradientList) -> Tensor {
    upstream.pop().flatten().expect("a rule runs only once a result has a gradient")
}

/// A gradient that is computed only if it is wanted.
pub(super) fn when(wanted: bool, gradient: impl FnOnce() -> Result<Tensor>) -> Result<Option<Tensor>> {
    wanted.then(gradient).transpose()
}

/// Gradients that one kernel has computed together.
pub(super) fn computed<const N: usize>(gradients: [Array; N]) -> [Option<Tensor>; N] {
    gradients.map(|gradient| Some(Tensor::constant(gradient)))
}

pub(super) fn is_recorded(operands: &[Option<&Tensor>]) -> bool {
    operands.iter().flatten().any(|operand| operand.requires_grad()) && is_recording()
}
