//! The walk back through a graph. Its order follows from the graph's shape alone, so sums of gradients are
//! repeatable. While a graph is being recorded, the walk is recorded too, and uses up nothing.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::sum::Sum;
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, Edge, GradientList, Node, only_gradient};
use crate::tensor::modes::is_recording;
use crate::tensor::op::apply_backward;

/// Propagates `upstream` from `root` along each edge that `follows` accepts. `visit` is called on every node that is
/// reached, once the gradients of its results are complete.
pub(super) fn walk(
    root: &Edge,
    upstream: Tensor,
    follows: &dyn Fn(&Node, &Edge) -> bool,
    visit: &mut dyn FnMut(&Node, &GradientList),
) -> Result<()> {
    let mut pass = Pass::new(&root.node, follows);
    pass.deliver(root, upstream)?;
    while let Some((node, upstream)) = pass.ready.pop() {
        visit(node, &upstream);
        let is_wanted = |operand: &Option<Edge>| operand.as_ref().is_some_and(|edge| follows(node, edge));
        let wanted: Vec<bool> = node.input_edges.iter().map(is_wanted).collect();
        if !wanted.contains(&true) {
            continue;
        }
        let gradients = differentiate(node, upstream, &wanted)?;
        for ((edge, gradient), wanted) in node.input_edges.iter().zip(gradients).zip(wanted) {
            if let Some(edge) = edge.as_ref().filter(|_| wanted) {
                let op = node.origin.op;
                let missing =
                    || Error::invalid("backward", format_args!("{op} has no gradient for an operand"));
                pass.deliver(edge, gradient.ok_or_else(missing)?)?;
            }
        }
    }
    Ok(())
}

/// The gradients at `targets`. Only nodes whose ids are `first` or higher, and that lead to a target, are visited.
pub(super) fn gradients_at(
    targets: &[&Edge],
    root: &Edge,
    upstream: Tensor,
    first: u64,
) -> Result<GradientList> {
    let target_keys: HashSet<_> = targets.iter().map(|target| target.key()).collect();
    let leads_to_target = |edge: &Edge, on_path: &HashSet<u64>| {
        target_keys.contains(&edge.key()) || on_path.contains(&edge.node.id)
    };
    // Operands have lower ids, so in this order each node comes after all that it depends on.
    let mut nodes = nodes_since(first, root);
    nodes.sort_by_key(|node| node.id);
    let mut on_path = HashSet::new();
    for node in nodes {
        if node.input_edges.iter().flatten().any(|edge| leads_to_target(edge, &on_path)) {
            on_path.insert(node.id);
        }
    }
    let mut found: HashMap<_, Option<Tensor>> = target_keys.iter().map(|&key| (key, None)).collect();
    let follows = |node: &Node, edge: &Edge| node.id >= first && leads_to_target(edge, &on_path);
    walk(root, upstream, &follows, &mut |node, gradients| {
        for (result, gradient) in gradients.iter().enumerate() {
            found.entry((node.id, result)).and_modify(|slot| slot.clone_from(gradient));
        }
    })?;
    Ok(targets.iter().map(|target| found[&target.key()].clone()).collect())
}

/// The gradients of a node's operands, through a `copy` of its result that was computed from them again, by nodes
/// whose ids are `first` or higher.
pub(super) fn backward_through_copy(
    context: &Backward,
    copy: &Tensor,
    upstream: Tensor,
    first: u64,
) -> Result<GradientList> {
    let operands = context.node.input_edges.iter().zip(context.needs_gradient);
    let wanted_edges = operands.map(|(edge, &wanted)| edge.as_ref().filter(|_| wanted));
    let targets: Vec<&Edge> = wanted_edges.clone().flatten().collect();
    let gradients =
        copy.edge.as_ref().map(|root| gradients_at(&targets, root, upstream, first)).transpose()?;
    let mut gradients = gradients.into_iter().flatten();
    let mut seen = HashSet::new();
    // An operand that comes twice gets its whole gradient the first time.
    let gradient = |edge: Option<&Edge>| match edge.and_then(|edge| Some((edge, gradients.next()??))) {
        Some((edge, gradient)) if seen.insert(edge.key()) => Ok(Some(gradient)),
        Some((_, gradient)) => Tensor::zeros(gradient.shape(), gradient.options()).map(Some),
        None => Ok(None),
    };
    wanted_edges.map(gradient).collect()
}

/// The nodes behind `root` whose ids are `first` or higher, each once.
pub(super) fn nodes_since(first: u64, root: &Edge) -> Vec<&Node> {
    let mut nodes = Vec::new();
    let mut seen = HashSet::new();
    let mut to_visit = vec![&*root.node];
    while let Some(node) = to_visit.pop() {
        if node.id >= first && seen.insert(node.id) {
            nodes.push(node);
            to_visit.extend(node.input_edges.iter().flatten().map(|edge| &*edge.node));
        }
    }
    nodes
}

/// The gradients of a node's operands.
fn differentiate(node: &Arc<Node>, upstream: GradientList, wanted: &[bool]) -> Result<GradientList> {
    let op = node.origin.op;
    let context = Backward { node, needs_gradient: wanted, is_recorded: is_recording() };
    let Some(rule) = node.rule(context.is_recorded) else {
        return Err(Error::invalid(
            "backward",
            format_args!("an earlier backward pass used up this graph, as far as {op}; compute it again"),
        ));
    };
    ensure!(!context.is_recorded || rule.has_second_derivative(), "grad", "{op} has no second derivative");
    let run_rule = |upstream| {
        let first = Node::next_id();
        match context.is_recorded.then(|| rule.decompose()).flatten() {
            Some(copy) => backward_through_copy(&context, &copy?, only_gradient(upstream), first),
            None => rule.backward(upstream, &context),
        }
    };
    node.precision.scope(|| {
        if rule.is_block() {
            run_rule(upstream)
        } else {
            apply_backward(node.origin, upstream, wanted, run_rule)
        }
    })
}

/// A node that waits for the gradients of its results.
struct Waiting {
    /// The edges to it that have not delivered yet.
    missing: usize,
    /// One for each result.
    sums: Vec<Option<Sum>>,
}

/// A topological order by counting: a node is ready once every edge to it has delivered a gradient.
struct Pass<'a> {
    waiting: HashMap<u64, Waiting>,
    ready: Vec<(&'a Arc<Node>, GradientList)>,
}

impl<'a> Pass<'a> {
    fn new(root: &'a Node, follows: &dyn Fn(&Node, &Edge) -> bool) -> Self {
        let mut waiting = HashMap::<u64, Waiting>::new();
        let mut to_visit = vec![root];
        while let Some(node) = to_visit.pop() {
            match waiting.entry(node.id) {
                Entry::Occupied(seen) => seen.into_mut().missing += 1,
                Entry::Vacant(new) => {
                    new.insert(Waiting { missing: 1, sums: Vec::new() });
                    let followed = node.input_edges.iter().flatten().filter(|edge| follows(node, edge));
                    to_visit.extend(followed.map(|edge| &*edge.node));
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
        waiting.sums.resize(edge.node.result_count, None);
        match &mut waiting.sums[edge.result] {
            Some(sum) => sum.add(&gradient)?,
            empty => *empty = Some(Sum::of(gradient)),
        }
        waiting.missing -= 1;
        if waiting.missing == 0 {
            let rounded =
                entry.remove().sums.into_iter().map(|sum| sum.as_ref().map(Sum::rounded).transpose());
            self.ready.push((&edge.node, rounded.collect::<Result<_>>()?));
        }
        Ok(())
    }
}
