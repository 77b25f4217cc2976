//! The CPU's one matrix product, under matmul, the convolutions and the recurrences.
//!
//! It computes `C[row, j] = Σ A[row, k] · B[k, j]`. A is not packed: element `(row, k)` is read at the sum
//! of a row's offset and a term's offset, which describes a strided matrix and the patches of an image alike.
//! Rows come in [`Band`]s that each have their own terms, so padding and the zeros of a transposed
//! convolution cost nothing. B is packed, one cache-sized block at a time, by the task that needs it.
//!
//! How a sum is cut into blocks and slices depends on the plan alone. Only whole elements of C are dealt out
//! by thread count, so every thread count gives the same bits.

mod arithmetic;
mod block;
mod pack;
mod panels;
mod plan;
mod schedule;
mod task;
mod tile;
mod upcoming;

pub(super) use block::BlockProduct;
pub(super) use pack::Source;
pub(super) use panels::Panels;
pub(super) use plan::{Band, Factor, Instance, Plan, Product, Repeat, Row, Run};
pub(super) use tile::TILE_ROWS;
pub(super) use upcoming::Upcoming;
