//! Encoded images of two domains as batches of tensors.

use crate::train::Dataset;
use crate::{Result, Rng, Tensor};

type MakePair = dyn Fn(usize, &mut Rng) -> [Vec<f32>; 2] + Send + Sync;

pub(super) struct TrainingPairs {
    pub samples: usize,
    pub side: usize,
    /// An image of A and one of B, for the number of a sample.
    pub make: Box<MakePair>,
}

impl Dataset for TrainingPairs {
    fn samples(&self) -> usize {
        self.samples
    }

    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
        let pairs: Vec<_> = indices.iter().map(|&index| (self.make)(index, rng)).collect();
        let domain = |domain: usize| {
            let values: Vec<f32> = pairs.iter().flat_map(|pair| &pair[domain]).copied().collect();
            Tensor::from_slice(&values, &[indices.len(), 3, self.side, self.side])
        };
        Ok(vec![domain(0)?, domain(1)?])
    }
}
