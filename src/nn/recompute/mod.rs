//! Activation checkpointing: recomputing a block in the backward pass instead of keeping its activations.

pub(super) mod snapshot;

use super::Mode;
use crate::autograd::forget_since;
use crate::error::Result;
use crate::tensor::Tensor;
use crate::tensor::graph::Node;
use crate::tensor::modes::is_recording;

/// Runs `block`, and keeps none of its activations: the backward pass runs it again. This is PyTorch's
/// `utils.checkpoint`. For the cost of a second forward pass, a model holds one block's activations at a time.
///
/// The second run draws the same random numbers from the mode, sees the parameters as the first did, and updates no
/// running statistics. So the gradients are those of the plain block. If it gives another result, as it would by
/// drawing from a generator of its own, the backward pass is an error. Branches on other threads take a clone of the
/// mode, or a fork of its generator. Since the block runs later, it must own what it uses: keep layers in an
/// [`Arc`](std::sync::Arc).
///
/// ```
/// use std::sync::Arc;
///
/// use oculograd::nn::{Dropout, Linear, Mode, Sequential, recompute};
/// use oculograd::{DType, Rng, Tensor};
///
/// let rng = &mut Rng::new(0);
/// let block = Arc::new(Sequential::new().then(Linear::new(8, 8, rng)?).then(Dropout(0.1)));
/// let mut x = Tensor::randn(&[4, 8], DType::F32, rng)?;
/// let mut mode = Mode::Train(rng.fork(0));
/// for _ in 0..3 {
///     let block = block.clone();
///     x = recompute(&mut mode, move |mode| block.forward(&x, mode)?.add(&x))?;
/// }
/// x.sum()?.backward()?;
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn recompute(
    mode: &mut Mode,
    block: impl Fn(&mut Mode) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    if !is_recording() {
        return block(mode);
    }
    let first_node = Node::next_id();
    let rerun_mode = mode.for_rerun();
    let (result, params) = snapshot::record(|| block(mode));
    let run_again = move || snapshot::replay(&params, || block(&mut rerun_mode.clone()));
    Ok(forget_since(first_node, result?, run_again))
}
