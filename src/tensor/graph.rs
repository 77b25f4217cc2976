//! The graph that ops record: for each result, how to get its operands' gradients from its own.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::Tensor;
use crate::device::{Array, Precision, lock};
use crate::error::Result;

thread_local! {
    static RECORDING: Cell<bool> = const { Cell::new(true) };
}

/// Runs `work` without recording a graph, as evaluation wants: nothing is saved for a backward pass.
///
/// The mode belongs to the calling thread. The library's kernels never let it reach other work; a rayon call of
/// your own inside `work` can, if it is made on a rayon thread, which then picks up other jobs while it waits.
pub fn no_grad<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            RECORDING.set(self.0);
        }
    }
    let _restore = Restore(RECORDING.replace(false));
    work()
}

/// One optional gradient for each result, or each operand, of an op.
pub(crate) type GradientList = Vec<Option<Tensor>>;

/// From the results' gradients and which operands want one, the operands' gradients. It owns what the op saved.
type Rule = Box<dyn FnOnce(GradientList, &[bool]) -> Result<GradientList> + Send>;

/// One op that ran, or a variable, which has no operands.
pub(crate) struct Node {
    pub id: u64,
    pub op: &'static str,
    /// What the op ran at, and so what its rule runs at.
    pub precision: Precision,
    pub results: usize,
    pub operands: Vec<Option<Edge>>,
    rule: Mutex<Option<Rule>>,
}

/// One result of a node.
#[derive(Clone)]
pub(crate) struct Edge {
    pub node: Arc<Node>,
    pub result: usize,
}

impl Node {
    fn new(op: &'static str, results: usize, operands: Vec<Option<Edge>>, rule: Option<Rule>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, op, precision: Precision::current(), results, operands, rule: Mutex::new(rule) })
    }

    pub(crate) fn is_variable(&self) -> bool {
        self.operands.is_empty()
    }

    /// The rule, unless an earlier backward pass has used it up.
    pub(crate) fn take_rule(&self) -> Option<Rule> {
        lock(&self.rule).take()
    }

    /// Lets go of the rule first: the operands that it saved then have their last hold in the returned edges.
    fn dismantle(&mut self) -> Vec<Option<Edge>> {
        drop(self.take_rule());
        std::mem::take(&mut self.operands)
    }
}

/// With a loop: a long chain would overflow the stack if each node dropped the next.
impl Drop for Node {
    fn drop(&mut self) {
        let mut edges = self.dismantle();
        while let Some(edge) = edges.pop() {
            if let Some(mut node) = edge.and_then(|edge| Arc::into_inner(edge.node)) {
                edges.append(&mut node.dismantle());
            }
        }
    }
}

impl Edge {
    pub(crate) fn variable() -> Self {
        Self { node: Node::new("variable", 1, Vec::new(), None), result: 0 }
    }
}

/// Wraps the results of an op. `rule` may hold the op's operands, and anything else only detached.
pub(super) fn record_many(
    op: &'static str,
    results: Vec<Array>,
    operands: &[Option<&Tensor>],
    rule: impl FnOnce(GradientList, &[bool]) -> Result<GradientList> + Send + 'static,
) -> Vec<Tensor> {
    let node = is_recorded(operands).then(|| {
        let edges = operands.iter().map(|operand| operand.and_then(|operand| operand.edge.clone()));
        Node::new(op, results.len(), edges.collect(), Some(Box::new(rule)))
    });
    let edge = |result| node.clone().map(|node| Edge { node, result });
    results.into_iter().enumerate().map(|(result, array)| Tensor { array, edge: edge(result) }).collect()
}

/// [`record_many`] for an op with one result.
pub(super) fn record<const N: usize>(
    op: &'static str,
    result: Array,
    operands: [Option<&Tensor>; N],
    rule: impl FnOnce(Tensor, [bool; N]) -> Result<[Option<Tensor>; N]> + Send + 'static,
) -> Tensor {
    if !is_recorded(&operands) {
        return Tensor::constant(result);
    }
    let rule = move |mut upstream: GradientList, wanted: &[bool]| {
        let upstream = upstream.pop().flatten().expect("a rule runs only once a result has a gradient");
        Ok(rule(upstream, std::array::from_fn(|operand| wanted[operand]))?.into())
    };
    record_many(op, vec![result], &operands, rule).remove(0)
}

/// [`record`] for an op with one operand.
pub(super) fn record_unary(
    op: &'static str,
    result: Array,
    operand: &Tensor,
    rule: impl FnOnce(Tensor) -> Result<Tensor> + Send + 'static,
) -> Tensor {
    record(op, result, [Some(operand)], |upstream, _| Ok([Some(rule(upstream)?)]))
}

/// A gradient that is computed only if it is wanted.
pub(super) fn when(wanted: bool, gradient: impl FnOnce() -> Result<Tensor>) -> Result<Option<Tensor>> {
    wanted.then(gradient).transpose()
}

/// Gradients that one kernel has computed together.
pub(super) fn computed<const N: usize>(gradients: [Array; N]) -> [Option<Tensor>; N] {
    gradients.map(|gradient| Some(Tensor::constant(gradient)))
}

/// Whether this thread is outside [`no_grad`].
pub(crate) fn is_recording() -> bool {
    RECORDING.get()
}

fn is_recorded(operands: &[Option<&Tensor>]) -> bool {
    operands.iter().flatten().any(|operand| operand.requires_grad()) && is_recording()
}
