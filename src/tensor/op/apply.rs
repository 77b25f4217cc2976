//! The entry point of every op, forward and backward.
//!
//! Only the outermost op of a call is watched. While it runs, the thread's modes name it as the
//! [origin](Origin) of whatever the ops inside it record, and hide those from observers and from the NaN check.

use super::observer::{self, OpCall, Phase};
use super::recorded::record;
use super::results::{KernelResults, NoTensors, Tensors};
use super::{Composite, DTypeRule, Op, Primitive, nan_check};
use crate::error::{Error, Result};
use crate::tensor::Tensor;
use crate::tensor::graph::{GradientList, Node, Origin};
use crate::tensor::modes::Modes;

pub(super) fn primitive<O: Primitive>(
    op: &O,
    inputs: &[&Tensor],
) -> Result<<O::Results as KernelResults>::Tensors> {
    apply(op, inputs, Kind::Opaque(Phase::Forward), |caller, origin| {
        let (results, saved) = op.forward(inputs)?;
        let needs_gradient = caller.records_graph && inputs.iter().any(|input| input.requires_grad());
        if needs_gradient && results.as_slice().iter().any(|result| result.dtype().is_float()) {
            return Ok(record::<O>(origin, inputs, results, saved));
        }
        Ok(results.into_tensors(|_, array| Tensor::constant(array)))
    })
}

pub(super) fn composite<O: Composite>(op: &O, inputs: &[&Tensor]) -> Result<O::Results> {
    apply(op, inputs, Kind::Composite, |_, _| {
        let Some(dtype) = op.dtypes().dtype_to_widen(inputs) else { return op.compose(inputs) };
        let widened = widen(inputs)?;
        let mut results = op.compose(&Vec::from_iter(&widened))?;
        for result in results.as_mut_slice() {
            *result = result.to_dtype(dtype)?;
        }
        Ok(results)
    })
}

fn widen(inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    inputs
        .iter()
        .map(|&input| if input.dtype().is_float() { input.widened() } else { Ok(input.clone()) })
        .collect()
}

/// Work that makes no tensor, such as an update in place or a read. It goes through the entry point so that
/// observers see where the time goes.
pub(crate) struct Effect {
    pub name: &'static str,
    pub phase: Phase,
}

impl Op for Effect {
    fn name(&self) -> &'static str {
        self.name
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::UNCHECKED
    }
}

impl Effect {
    /// `inputs` are what it reads. What it changes cannot be among them, since a shared tensor never changes.
    pub(crate) fn apply<T>(self, inputs: &[&Tensor], work: impl FnOnce() -> Result<T>) -> Result<T> {
        apply(&self, inputs, Kind::Opaque(self.phase), |_, _| work().map(NoTensors))
            .map(|NoTensors(value)| value)
    }
}

#[derive(Clone, Copy)]
enum Kind {
    /// The ops that it calls record no graph, and fail under their own names.
    Opaque(Phase),
    /// The ops that it calls record its graph, and fail under its name.
    Composite,
}

/// `compute` is given the caller's modes, and what to record as the origin.
#[inline]
fn apply<T: Tensors>(
    op: &impl Op,
    inputs: &[&Tensor],
    kind: Kind,
    compute: impl FnOnce(&Modes, Origin) -> Result<T>,
) -> Result<T> {
    let caller = Modes::current();
    let name = op.name();
    let origin = caller.inside.unwrap_or_else(|| Origin { op: name, call: Node::next_id() });
    let (modes, phase) = match kind {
        Kind::Opaque(phase) => (Modes { records_graph: false, ..caller.entering(origin) }, phase),
        Kind::Composite => (Modes { composite: Some(name), ..caller.entering(origin) }, Phase::Forward),
    };
    let call = caller.is_observed.then(|| announce(op, origin, phase, inputs));

    let outcome = modes.scope(|| {
        op.dtypes().check(name, inputs)?;
        compute(&caller, origin)
    });

    match outcome {
        Ok(ref results) if caller.is_watched() => {
            call.iter().for_each(|call| observer::after(call, results.as_slice()));
            if caller.detects_nan {
                modes.scope(|| nan_check::check_results(name, inputs, results.as_slice()))?;
            }
            outcome
        }
        Ok(_) => outcome,
        Err(error) => Err(blame(error, name, caller.composite)),
    }
}

#[cold]
fn announce<'a>(op: &dyn Op, origin: Origin, phase: Phase, inputs: &'a [&'a Tensor]) -> OpCall<'a> {
    let call = OpCall { name: op.name(), attributes: op.attributes(), phase, inputs, id: origin.call };
    observer::before(&call);
    call
}

/// A refusal by an op inside a composite one is the composite's refusal.
#[cold]
fn blame(error: Error, name: &'static str, composite: Option<&'static str>) -> Error {
    match (error, composite) {
        (Error::Invalid { op, problem }, Some(composite)) if op == name => {
            Error::Invalid { op: composite, problem }
        }
        (error, _) => error,
    }
}

/// Runs the gradient rule of a node, watched as the op that the node is from.
pub(crate) fn apply_backward(
    origin: Origin,
    upstream: GradientList,
    wanted: &[bool],
    rule: impl FnOnce(GradientList) -> Result<GradientList>,
) -> Result<GradientList> {
    let caller = Modes::current();
    let modes = caller.entering(origin);
    if !caller.is_watched() {
        return modes.scope(|| rule(upstream));
    }
    let inputs = Vec::from_iter(upstream.iter().flatten());
    let call = OpCall {
        name: origin.op,
        attributes: Vec::new(),
        phase: Phase::Backward,
        inputs: &inputs,
        id: origin.call,
    };
    if caller.is_observed {
        observer::before(&call);
    }
    let gradients = modes.scope(|| rule(upstream.clone()))?;
    let is_wanted = |(gradient, &wanted): (&Option<Tensor>, &bool)| gradient.clone().filter(|_| wanted);
    let results = Vec::from_iter(gradients.iter().zip(wanted).filter_map(is_wanted));
    if caller.is_observed {
        observer::after(&call, &results);
    }
    if caller.detects_nan {
        let modes = Modes { records_graph: false, ..modes };
        modes.scope(|| nan_check::check_gradients(origin.op, &inputs, &results))?;
    }
    Ok(gradients)
}
