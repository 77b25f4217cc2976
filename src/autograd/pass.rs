//! The walk back through a graph. Its order follows from the graph's shape alone, so sums of gradients are
//! repeatable. While a graph is being recorded, the walk is recorded too, and uses up nothing.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::error::{Error, Result, ensure};
use crate::kernels::elementwise::accumulate;
use crate::tensor::graph::{Edge, GradientList, Node, SecondDerivative};
use crate::tensor::modes::is_recording;
use crate::tensor::record::only;
use crate::tensor::{Tensor, nan};

/// Takes `upstream` from `root` along each edge that it `follows` out of a node. `arrive` sees every node that is
/// reached, with the whole gradients of its results.
pub(super) fn walk(
    root: &Edge,
    upstream: Tensor,
    follows: &dyn Fn(&Node, &Edge) -> bool,
    arrive: &mut dyn FnMut(&Node, &GradientList),
) -> Result<()> {
    let mut pass = Pass::new(&root.node, follows);
    pass.deliver(root, upstream)?;
    while let Some((node, upstream)) = pass.ready.pop() {
        arrive(node, &upstream);
        let is_wanted = |operand: &Option<Edge>| operand.as_ref().is_some_and(|edge| follows(node, edge));
        let wanted: Vec<bool> = node.operands.iter().map(is_wanted).collect();
        if !wanted.contains(&true) {
            continue;
        }
        let gradients = checked(node, upstream, &wanted)?;
        for ((edge, gradient), wanted) in node.operands.iter().zip(gradients).zip(wanted) {
            if let Some(edge) = edge.as_ref().filter(|_| wanted) {
                let cut =
                    || Error::invalid("backward", format_args!("{} has no gradient for an operand", node.op));
                pass.deliver(edge, gradient.ok_or_else(cut)?)?;
            }
        }
    }
    Ok(())
}

/// The gradients at `targets`, by way of the nodes whose ids are `first` or higher, and of no more than it takes.
pub(super) fn gradients_at(
    targets: &[&Edge],
    root: &Edge,
    upstream: Tensor,
    first: u64,
) -> Result<GradientList> {
    let mut found: HashMap<_, Option<Tensor>> = targets.iter().map(|target| (target.key(), None)).collect();
    let (sought, mut leading): (HashSet<_>, _) = (found.keys().copied().collect(), HashSet::new());
    let leads =
        |edge: &Edge, leading: &HashSet<u64>| sought.contains(&edge.key()) || leading.contains(&edge.node.id);
    let mut nodes = nodes_since(first, root);
    nodes.sort_by_key(|node| node.id);
    for node in nodes {
        if node.operands.iter().flatten().any(|edge| leads(edge, &leading)) {
            leading.insert(node.id);
        }
    }
    walk(root, upstream, &|node, edge| node.id >= first && leads(edge, &leading), &mut |node, gradients| {
        for (result, gradient) in gradients.iter().enumerate() {
            found.entry((node.id, result)).and_modify(|slot| slot.clone_from(gradient));
        }
    })?;
    Ok(targets.iter().map(|target| found[&target.key()].clone()).collect())
}

/// The gradients of a node's operands, through a result that was computed from them again since the id `first`.
pub(super) fn through_copy(
    node: &Node,
    wanted: &[bool],
    copy: &Tensor,
    upstream: Tensor,
    first: u64,
) -> Result<GradientList> {
    let operands = node.operands.iter().zip(wanted).map(|(edge, &wanted)| edge.as_ref().filter(|_| wanted));
    let targets: Vec<&Edge> = operands.clone().flatten().collect();
    let gradients =
        copy.edge.as_ref().map(|root| gradients_at(&targets, root, upstream, first)).transpose()?;
    let (mut gradients, mut seen) = (gradients.into_iter().flatten(), HashSet::new());
    // An operand that comes twice gets its whole gradient the first time.
    let gradient = |edge: Option<&Edge>| match edge.and_then(|edge| Some((edge, gradients.next()??))) {
        Some((edge, gradient)) if seen.insert(edge.key()) => Ok(Some(gradient)),
        Some((_, gradient)) => Tensor::zeros(gradient.shape(), gradient.options()).map(Some),
        None => Ok(None),
    };
    operands.map(gradient).collect()
}

/// The nodes behind `root` whose ids are `first` or higher, each once.
pub(super) fn nodes_since(first: u64, root: &Edge) -> Vec<&Node> {
    let (mut nodes, mut seen, mut unseen) = (Vec::new(), HashSet::new(), vec![&*root.node]);
    while let Some(node) = unseen.pop() {
        if node.id >= first && seen.insert(node.id) {
            nodes.push(node);
            unseen.extend(node.operands.iter().flatten().map(|edge| &*edge.node));
        }
    }
    nodes
}

/// A NaN is blamed on the node, and not on one of the ops that its rule is written in.
fn checked(node: &Arc<Node>, upstream: GradientList, wanted: &[bool]) -> Result<GradientList> {
    if !nan::is_detecting() {
        return differentiate(node, upstream, wanted);
    }
    let gradients = nan::with_detection(false, || differentiate(node, upstream.clone(), wanted))?;
    let gradients =
        Vec::from_iter(gradients.into_iter().zip(wanted).map(|(x, &wanted)| x.filter(|_| wanted)));
    nan::check_gradients(node.op, &gradients, &upstream).map(|()| gradients)
}

fn differentiate(node: &Arc<Node>, upstream: GradientList, wanted: &[bool]) -> Result<GradientList> {
    let (op, recorded) = (node.op, is_recording());
    let spent = || {
        Error::invalid(
            "backward",
            format_args!("an earlier backward pass used up this graph, as far as {op}; compute it again"),
        )
    };
    let rule = node.rule(recorded).ok_or_else(spent)?;
    ensure!(
        !recorded || !matches!(rule.second, SecondDerivative::Missing),
        "grad",
        "{op} has no second derivative"
    );
    node.precision.scope(|| match &rule.second {
        SecondDerivative::ByTwin(twin) if recorded => {
            let first = Node::next_id();
            through_copy(node, wanted, &twin()?, only(upstream), first)
        }
        _ => (rule.gradient)(upstream, wanted, node),
    })
}

/// A node that waits for the gradients of its results.
struct Waiting {
    /// The edges to it that have not delivered yet.
    missing: usize,
    gradients: GradientList,
}

struct Pass<'a> {
    waiting: HashMap<u64, Waiting>,
    ready: Vec<(&'a Arc<Node>, GradientList)>,
}

impl<'a> Pass<'a> {
    fn new(root: &'a Node, follows: &dyn Fn(&Node, &Edge) -> bool) -> Self {
        let (mut waiting, mut unseen) = (HashMap::<u64, Waiting>::new(), vec![root]);
        while let Some(node) = unseen.pop() {
            match waiting.entry(node.id) {
                Entry::Occupied(seen) => seen.into_mut().missing += 1,
                Entry::Vacant(new) => {
                    new.insert(Waiting { missing: 1, gradients: Vec::new() });
                    let followed = node.operands.iter().flatten().filter(|edge| follows(node, edge));
                    unseen.extend(followed.map(|edge| &*edge.node));
                }
            }
        }
        Self { waiting, ready: Vec::new() }
    }

    fn deliver(&mut self, edge: &'a Edge, gradient: Tensor) -> Result<()> {
        let Entry::Occupied(mut entry) = self.waiting.entry(edge.node.id) else {
            unreachable!("every edge is counted")
        };
        let waiting = entry.get_mut();
        waiting.gradients.resize(edge.node.results, None);
        match &mut waiting.gradients[edge.result] {
            Some(total) if is_recording() => *total = Tensor::add(total, gradient)?,
            Some(total) => accumulate(&mut total.array, &gradient.array)?,
            empty => *empty = Some(gradient),
        }
        waiting.missing -= 1;
        if waiting.missing == 0 {
            self.ready.push((&edge.node, entry.remove().gradients));
        }
        Ok(())
    }
}
