//! The random numbers that augmentations and the synthetic eye share.

use crate::Rng;

/// [`Rng::uniform`] in `f32`, which images are processed in.
pub(super) fn uniform(low: f32, high: f32, rng: &mut Rng) -> f32 {
    rng.uniform(low.into(), high.into()) as f32
}

/// A number whose logarithm is uniform.
pub(super) fn log_uniform([low, high]: [f64; 2], rng: &mut Rng) -> f64 {
    rng.uniform(low.ln(), high.ln()).exp()
}
