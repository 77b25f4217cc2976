//! Random numbers in the precision that images are worked on in.

use crate::Rng;

/// A number from `low` up to `high`.
pub(super) fn between(low: f32, high: f32, rng: &mut Rng) -> f32 {
    rng.uniform(low.into(), high.into()) as f32
}
