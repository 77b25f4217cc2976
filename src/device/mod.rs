//! Dtypes, layouts, buffers, memory pools, SIMD dispatch and threads.

mod random;

pub use random::Rng;
