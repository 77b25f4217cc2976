//! The backward pass. Its order follows from the graph's shape alone, so sums of gradients are repeatable.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::error::{Error, Result, ensure};
use crate::kernels::elementwise::accumulate;
use crate::tensor::graph::{Edge, GradientList, Node};
use crate::tensor::{Tensor, no_grad};

/// The gradient of each variable that a result depends on.
#[derive(Clone, Debug, Default)]
pub struct Gradients {
    by_variable: HashMap<u64, Tensor>,
}

impl Gradients {
    /// The gradient of a variable, or `None` if the result did not depend on it. Only variables have one:
    /// tensors from [`Tensor::with_grad`], and parameters that are not frozen.
    pub fn get(&self, variable: &Tensor) -> Option<&Tensor> {
        self.by_variable.get(&variable.edge.as_ref()?.node.id)
    }
}

impl Tensor {
    /// The gradients of this tensor, which has one element. What the graph saved is freed on the way, so each
    /// graph serves once.
    pub fn backward(&self) -> Result<Gradients> {
        ensure!(
            self.numel() == 1,
            "backward",
            "shape {:?} is not one element; see backward_with",
            self.shape()
        );
        self.backward_with(&Self::ones(self.shape(), self.options())?)
    }

    /// The gradients of `(self * upstream).sum()`, for an `upstream` of this tensor's shape.
    pub fn backward_with(&self, upstream: &Self) -> Result<Gradients> {
        let fits = upstream.shape() == self.shape() && upstream.options() == self.options();
        ensure!(fits, "backward", "the upstream gradient {upstream:?} does not fit {self:?}");
        let constant =
            || Error::invalid("backward", "the tensor depends on no variable, or was made under no_grad");
        let root = self.edge.as_ref().ok_or_else(constant)?;
        no_grad(|| Pass::new(&root.node).run(root, upstream.detach()))
    }
}

/// A node that waits for the gradients of its results.
struct Waiting {
    /// The edges to it that have not delivered yet.
    missing: usize,
    gradients: GradientList,
}

struct Pass<'a> {
    waiting: HashMap<u64, Waiting>,
    ready: Vec<(&'a Node, GradientList)>,
}

impl<'a> Pass<'a> {
    fn new(root: &'a Node) -> Self {
        let (mut waiting, mut unseen) = (HashMap::<u64, Waiting>::new(), vec![root]);
        while let Some(node) = unseen.pop() {
            match waiting.entry(node.id) {
                Entry::Occupied(seen) => seen.into_mut().missing += 1,
                Entry::Vacant(new) => {
                    new.insert(Waiting { missing: 1, gradients: Vec::new() });
                    unseen.extend(node.operands.iter().flatten().map(|edge| &*edge.node));
                }
            }
        }
        Self { waiting, ready: Vec::new() }
    }

    fn run(mut self, root: &'a Edge, upstream: Tensor) -> Result<Gradients> {
        let mut found = Gradients::default();
        self.deliver(root, upstream)?;
        while let Some((node, mut upstream)) = self.ready.pop() {
            if node.is_variable() {
                found.by_variable.extend(upstream.remove(0).map(|gradient| (node.id, gradient)));
                continue;
            }
            let spent = || {
                Error::invalid(
                    "backward",
                    format_args!("an earlier backward pass freed what {} saved", node.op),
                )
            };
            let wanted: Vec<bool> = node.operands.iter().map(Option::is_some).collect();
            let rule = node.take_rule().ok_or_else(spent)?;
            let gradients = node.precision.scope(|| rule(upstream, &wanted))?;
            for (edge, gradient) in node.operands.iter().zip(gradients) {
                if let Some(edge) = edge {
                    let cut = || {
                        Error::invalid("backward", format_args!("{} has no gradient for an operand", node.op))
                    };
                    self.deliver(edge, gradient.ok_or_else(cut)?)?;
                }
            }
        }
        Ok(found)
    }

    fn deliver(&mut self, edge: &'a Edge, gradient: Tensor) -> Result<()> {
        let Entry::Occupied(mut entry) = self.waiting.entry(edge.node.id) else {
            unreachable!("every edge is counted")
        };
        let waiting = entry.get_mut();
        waiting.gradients.resize(edge.node.results, None);
        match &mut waiting.gradients[edge.result] {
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
