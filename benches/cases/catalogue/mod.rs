//! Every case, and the groups that they run in.

mod general;
mod kernels;
mod models;
mod setup;

use oculograd::Precision;
pub use setup::{Case, Setup};

/// The first part of an id on a GPU, and its precision.
pub const CUDA_GROUPS: [(&str, Precision); 2] = [("cuda", Precision::Tf32), ("cuda-bf16", Precision::Bf16)];

pub fn cases() -> impl Iterator<Item = Case> {
    kernels::cases().into_iter().chain(models::cases()).chain(general::cases())
}
