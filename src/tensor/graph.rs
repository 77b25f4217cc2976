//! The graph that ops record: for each result, how to get its operands' gradients from its own.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::Tensor;
use crate::device::{Precision, lock};
use crate::error::Result;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// One optional gradient for each result, or each operand, of an op.
pub(crate) type GradientList = Vec<Option<Tensor>>;

/// From the results' gradients, which operands want one, and the op's own node: the operands' gradients.
type Gradient = dyn Fn(GradientList, &[bool], &Arc<Node>) -> Result<GradientList> + Send + Sync;

/// How to go backward through an op. It owns what the op saved.
pub(crate) struct Rule<G: ?Sized = Gradient> {
    pub second: SecondDerivative,
    pub gradient: G,
}

/// What a backward pass does at an op when it is itself being recorded.
pub(crate) enum SecondDerivative {
    /// Runs the rule, which is written in tensor ops.
    ByRule,
    /// Computes the result again from simpler ops, and goes backward through those.
    ByTwin(Box<dyn Fn() -> Result<Tensor> + Send + Sync>),
    /// Fails.
    Missing,
}

/// One op that ran, or a variable, which has no operands.
pub(crate) struct Node {
    /// Higher than those of its operands.
    pub id: u64,
    pub op: &'static str,
    /// What the op ran at, and so what its rule runs at.
    pub precision: Precision,
    pub results: usize,
    pub operands: Vec<Option<Edge>>,
    rule: Mutex<Option<Arc<Rule>>>,
}

/// One result of a node.
#[derive(Clone)]
pub(crate) struct Edge {
    pub node: Arc<Node>,
    pub result: usize,
}

impl Node {
    pub(crate) fn new(
        op: &'static str,
        results: usize,
        operands: Vec<Option<Edge>>,
        rule: Option<Arc<Rule>>,
    ) -> Arc<Self> {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, op, precision: Precision::current(), results, operands, rule: Mutex::new(rule) })
    }

    /// Nodes that are made from now on have at least this id, and all others less.
    pub(crate) fn next_id() -> u64 {
        NEXT_ID.load(Ordering::Relaxed)
    }

    pub(crate) fn is_variable(&self) -> bool {
        self.operands.is_empty()
    }

    /// The rule, unless an earlier backward pass has used it up. It is used up now, unless `keep` is set.
    pub(crate) fn rule(&self, keep: bool) -> Option<Arc<Rule>> {
        let mut rule = lock(&self.rule);
        if keep { rule.clone() } else { rule.take() }
    }
}

/// What a node holds, and so what may hold the last of other nodes.
type Remains = (Option<Arc<Rule>>, Vec<Option<Edge>>);

thread_local! {
    /// While a node is being dropped: what is still to drop. It has no destructor, so it also serves while the
    /// thread ends.
    static PENDING: RefCell<ManuallyDrop<Option<Vec<Remains>>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// With a loop: a long chain would overflow the stack if each node dropped the next.
impl Drop for Node {
    fn drop(&mut self) {
        let remains = (self.rule(false), std::mem::take(&mut self.operands));
        let is_outermost = PENDING.with_borrow_mut(|pending| {
            let is_outermost = pending.is_none();
            pending.get_or_insert_default().push(remains);
            is_outermost
        });
        if is_outermost {
            while let Some(remains) = PENDING.with_borrow_mut(|pending| pending.as_mut()?.pop()) {
                drop(remains);
            }
            PENDING.with_borrow_mut(|pending| pending.take());
        }
    }
}

impl Edge {
    pub(crate) fn variable() -> Self {
        Self { node: Node::new("variable", 1, Vec::new(), None), result: 0 }
    }

    /// The same for all edges to one result.
    pub(crate) fn key(&self) -> (u64, usize) {
        (self.node.id, self.result)
    }
}
