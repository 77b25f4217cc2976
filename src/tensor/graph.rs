//! The graph that ops record: for each result, how to get its operands' gradients from its own.
//!
//! In PyTorch's terms, `Tensor::edge` is `grad_fn` with `output_nr`, a node's input edges are `next_edges`, a
//! [`Rule`] is `Node::apply` with the saved tensors, and a *variable* is a leaf that requires a gradient.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::Tensor;
use crate::device::{Array, Precision, lock};
use crate::error::Result;

const WITH_GRAD: &str = "with_grad";
const PARAMETER: &str = "parameter";

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// One optional gradient for each result, or each operand, of an op.
pub(crate) type GradientList = Vec<Option<Tensor>>;

/// The gradient of an op's one result.
pub(crate) fn only_gradient(mut upstream: GradientList) -> Tensor {
    upstream.pop().flatten().expect("a rule runs only once a result has a gradient")
}

/// How to go backward through a node. It owns what the op saved.
pub(crate) trait Rule: Send + Sync {
    /// The gradients of the operands, from those of the results.
    fn backward(&self, upstream: GradientList, context: &Backward) -> Result<GradientList>;

    fn has_second_derivative(&self) -> bool {
        true
    }

    /// The result again from simpler ops, if the rule is a fused kernel and so cannot be differentiated.
    fn decompose(&self) -> Option<Result<Tensor>> {
        None
    }

    /// Whether the node stands for a whole block of ops, which are each watched on their own.
    fn is_block(&self) -> bool {
        false
    }
}

/// What a gradient rule is told about the backward pass.
pub(crate) struct Backward<'a> {
    pub node: &'a Arc<Node>,
    /// Which operands need a gradient.
    pub needs_gradient: &'a [bool],
    /// Whether the pass is itself recorded, for a second derivative.
    pub is_recorded: bool,
}

impl Backward<'_> {
    /// Whether the op had this operand, and it needs a gradient.
    pub(crate) fn wants(&self, operand: usize) -> bool {
        self.needs_gradient.get(operand) == Some(&true)
    }

    /// The gradient of an operand, which is computed only if it is [wanted](Self::wants).
    pub(crate) fn gradient(
        &self,
        operand: usize,
        compute: impl FnOnce() -> Result<Tensor>,
    ) -> Result<Option<Tensor>> {
        self.wants(operand).then(compute).transpose()
    }

    /// The op's saved result, back in the graph. The rule cannot hold it so: the node would then own itself.
    pub(crate) fn result(&self, saved: &Array) -> Tensor {
        Tensor { array: saved.clone(), edge: Some(Edge { node: self.node.clone(), result: 0 }) }
    }
}

/// The call that a node was recorded in. All the nodes of a composite op have the same.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub op: &'static str,
    /// The next node's id when the call began, which no other call that recorded a node can have.
    pub call: u64,
}

/// One primitive op that ran, or a variable, which has no operands.
pub(crate) struct Node {
    /// Higher than those of its operands.
    pub id: u64,
    pub origin: Origin,
    /// What the op ran at, and so what its rule runs at.
    pub precision: Precision,
    pub result_count: usize,
    pub input_edges: Vec<Option<Edge>>,
    rule: Mutex<Option<Arc<dyn Rule>>>,
}

/// One result of a node.
#[derive(Clone)]
pub(crate) struct Edge {
    pub node: Arc<Node>,
    pub result: usize,
}

impl Node {
    pub(crate) fn new(
        origin: Origin,
        result_count: usize,
        input_edges: Vec<Option<Edge>>,
        rule: Option<Arc<dyn Rule>>,
    ) -> Arc<Self> {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self {
            id,
            origin,
            precision: Precision::current(),
            result_count,
            input_edges,
            rule: Mutex::new(rule),
        })
    }

    /// Nodes that are made from now on have at least this id, and all others less.
    pub(crate) fn next_id() -> u64 {
        NEXT_ID.load(Ordering::Relaxed)
    }

    pub(crate) fn is_variable(&self) -> bool {
        self.input_edges.is_empty()
    }

    /// Whether a backward pass gives its gradient: that of a variable, or of an activation marked by `with_grad`.
    pub(crate) fn retains_gradient(&self) -> bool {
        self.origin.op == WITH_GRAD || self.is_parameter()
    }

    /// Whether it is the variable of a weight.
    pub(crate) fn is_parameter(&self) -> bool {
        self.origin.op == PARAMETER
    }

    /// The rule, unless an earlier backward pass has used it up. It is used up now, unless `keep` is set.
    pub(crate) fn rule(&self, keep: bool) -> Option<Arc<dyn Rule>> {
        let mut rule = lock(&self.rule);
        if keep { rule.clone() } else { rule.take() }
    }
}

/// What a node holds, and so what may hold the last of other nodes.
type NodeContents = (Option<Arc<dyn Rule>>, Vec<Option<Edge>>);

thread_local! {
    /// While a node is being dropped: what is still to drop. It has no destructor, so it also serves while the
    /// thread ends.
    static PENDING: RefCell<ManuallyDrop<Option<Vec<NodeContents>>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// With a loop: a long chain would overflow the stack if each node dropped the next.
impl Drop for Node {
    fn drop(&mut self) {
        let contents = (self.rule(false), std::mem::take(&mut self.input_edges));
        let is_outermost = PENDING.with_borrow_mut(|pending| {
            let is_outermost = pending.is_none();
            pending.get_or_insert_default().push(contents);
            is_outermost
        });
        if is_outermost {
            while let Some(contents) = PENDING.with_borrow_mut(|pending| pending.as_mut()?.pop()) {
                drop(contents);
            }
            PENDING.with_borrow_mut(|pending| pending.take());
        }
    }
}

/// The rule of a node that only marks a place in the graph.
struct PassOn;

impl Rule for PassOn {
    fn backward(&self, upstream: GradientList, _: &Backward) -> Result<GradientList> {
        Ok(upstream)
    }
}

impl Edge {
    /// The edge of a new node that [retains its gradient](Node::retains_gradient), and passes it on to `source`.
    /// Without one it is a variable.
    pub(crate) fn retaining(source: Option<Edge>) -> Self {
        let origin = Origin { op: WITH_GRAD, call: Node::next_id() };
        let node = match source {
            Some(source) => Node::new(origin, 1, vec![Some(source)], Some(Arc::new(PassOn))),
            None => Node::new(origin, 1, Vec::new(), None),
        };
        Self { node, result: 0 }
    }

    /// The edge of a new weight's variable.
    pub(crate) fn parameter() -> Self {
        let origin = Origin { op: PARAMETER, call: Node::next_id() };
        Self { node: Node::new(origin, 1, Vec::new(), None), result: 0 }
    }

    /// The same for all edges to one result.
    pub(crate) fn key(&self) -> (u64, usize) {
        (self.node.id, self.result)
    }
}
