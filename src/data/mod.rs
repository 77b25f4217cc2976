//! Eye data: readers, representations, augmentation and a synthetic eye.
//!
//! Samples are plain structs with `Vec<f32>` in them. Whatever is random takes an [`Rng`](crate::Rng), so a sample
//! is a pure function of its generator. `docs/data.md` has the layouts, formats and limits.

pub mod events;
pub mod eyes;
mod files;
mod random;
pub mod synthetic;
mod table;
mod text;
