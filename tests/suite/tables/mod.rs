//! The op tables. `small` rows suit any device; `large` ones cross the CPU kernels' block and task sizes.

pub mod compare;
pub mod conv;
pub mod elementwise;
pub mod index;
pub mod loss;
pub mod matmul;
pub mod norm;
pub mod pool;
pub mod recurrent;
pub mod reduce;
pub mod scan;
pub mod shape;
pub mod softmax;

use oculograd::Rng;

fn pick(rng: &mut Rng, choices: &[usize]) -> usize {
    choices[rng.integer(0..=choices.len() - 1)]
}

fn random_shape(rng: &mut Rng, rank: usize) -> Vec<usize> {
    (0..rank).map(|_| pick(rng, &[1, 2, 3, 5, 8])).collect()
}

/// `shape` without some of its first axes, and with some others of length 1.
fn broadcasting_to(rng: &mut Rng, shape: &[usize]) -> Vec<usize> {
    let first = if rng.chance(0.4) { rng.integer(0..=shape.len()) } else { 0 };
    shape[first..].iter().map(|&len| if rng.chance(0.3) { 1 } else { len }).collect()
}
