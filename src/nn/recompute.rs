//! Trading time for memory.

use super::{Mode, snapshot};
use crate::autograd::forget_since;
use crate::error::Result;
use crate::tensor::Tensor;
use crate::tensor::graph::Node;
use crate::tensor::modes::is_recording;

/// Runs `block`, and keeps none of its activations: the backward pass runs it again. This is PyTorch's
/// `utils.checkpoint`. For the cost of a second forward pass, a model holds one block's activations at a time.
///
/// The second run draws the same random numbers from the mode, sees the parameters as the first did, and updates no
/// running statistics. So the gradients are those of the plain block. It must use its parameters on the calling
/// thread, and since it runs later, own what it uses: keep layers in an [`Arc`](std::sync::Arc).
///
/// ```
/// use std::sync::Arc;
///
/// use oculograd::nn::{Dropout, Linear, Mode, Sequential, recompute};
/// use oculograd::{DType, Rng, Tensor};
///
/// let rng = &mut Rng::new(0);
/// let block = Arc::new(Sequential::new().then(Linear::new(8, 8, rng)?).then(Dropout(0.1)));
/// let (mut x, mut mode) = (Tensor::randn(&[4, 8], DType::F32, rng)?, Mode::Train(rng.fork(0)));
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
    let (first, mode_before) = (Node::next_id(), mode.clone());
    let (result, seen) = snapshot::run(None, || block(mode));
    Ok(forget_since(first, result?, move || snapshot::run(Some(&seen), || block(&mut mode_before.clone())).0))
}
