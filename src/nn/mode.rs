//! Whether a forward pass is for training.

use super::recompute::snapshot;
use crate::device::Rng;

/// What dropout and batch norm need to know about a forward pass. It is an argument and not a setting of the
/// model, so one model can train and evaluate at once, and a step's random numbers are explicit.
///
/// ```
/// # use oculograd::{DType, Rng, Tensor, nn::{Dropout, Mode}};
/// let x = Tensor::ones(&[100], DType::F32)?;
/// let rng = Rng::new(0);
/// let step = 7;
/// assert_eq!(Dropout(0.5).forward(&x, &mut Mode::Train(rng.fork(step)))?.min()?.item()?, 0.0);
/// assert_eq!(Dropout(0.5).forward(&x, &mut Mode::Eval)?.min()?.item()?, 1.0);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub enum Mode {
    /// Dropout draws from this generator, and batch norms use and track the statistics of their input.
    Train(Rng),
    /// No dropout, and batch norms use their running statistics.
    Eval,
}

impl Mode {
    /// Whether this is [`Mode::Train`].
    pub fn is_training(&self) -> bool {
        matches!(self, Self::Train(_))
    }

    /// This mode for a recomputed block's second run.
    pub(super) fn for_rerun(&self) -> Self {
        let mut mode = self.clone();
        if let Self::Train(rng) = &mut mode {
            rng.is_rerun = true;
        }
        mode
    }

    /// Whether batch norms count their input. A recomputed block has done so in its first run.
    pub(super) fn tracks_statistics(&self) -> bool {
        matches!(self, Self::Train(rng) if !rng.is_rerun) && !snapshot::is_recomputing()
    }
}
