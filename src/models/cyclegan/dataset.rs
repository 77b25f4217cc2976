//! The training data set of a CycleGAN: encoded images of two domains, as batches of tensors.
//!
//! Like the images that they are made from, batches have 8 bits to a value. They become floats on their device.

use rayon::prelude::*;

use crate::train::Dataset;
use crate::{DType, Result, Rng, Tensor};

/// The bytes from 0 to 255 stand for -1 to 1.
const BYTES_PER_UNIT: f32 = 127.5;

type MakePair = dyn Fn(usize, &mut Rng) -> [Vec<f32>; 2] + Send + Sync;

pub(super) struct TrainingPairs {
    pub samples: usize,
    pub side: usize,
    /// Makes an image of domain A and one of domain B from the index of a sample.
    pub make: Box<MakePair>,
}

impl Dataset for TrainingPairs {
    fn samples(&self) -> usize {
        self.samples
    }

    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
        let samples: Vec<(usize, Rng)> = indices.iter().map(|&index| (index, rng.split())).collect();
        let make = |(index, mut rng)| (self.make)(index, &mut rng).map(|image| quantize(&image));
        let pairs: Vec<[Vec<u8>; 2]> = samples.into_par_iter().map(make).collect();
        let domain = |domain: usize| {
            let images: Vec<&[u8]> = pairs.iter().map(|pair| &pair[domain][..]).collect();
            Tensor::from_slice(&images.concat(), &[indices.len(), 3, self.side, self.side])
        };
        Ok(vec![domain(0)?, domain(1)?])
    }
}

fn quantize(encoded: &[f32]) -> Vec<u8> {
    // The cast rounds down, so half a unit makes it round to the nearest.
    encoded.iter().map(|value| ((value + 1.0) * BYTES_PER_UNIT + 0.5) as u8).collect()
}

/// The images of a batch as the networks take them.
pub(super) fn dequantize(images: &Tensor) -> Result<Tensor> {
    match images.dtype() {
        DType::U8 => images.channels_last()?.to_dtype(DType::F32)?.div(BYTES_PER_UNIT)?.sub(1.0),
        _ => Ok(images.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_and_greys_survive_the_bytes_and_the_rest_is_rounded() -> Result<()> {
        let round_trip = |values: &[f32]| {
            dequantize(&Tensor::from_slice(&quantize(values), &[1, 1, 1, values.len()])?)?.to_vec::<f32>()
        };
        assert_eq!(round_trip(&[-1.0, 1.0])?, [-1.0, 1.0]);
        let greys = Vec::from_iter((0..=255).map(|grey| 2.0 * grey as f32 / 255.0 - 1.0));
        let between = Vec::from_iter((0..=999).map(|step| step as f32 / 500.0 - 1.0));
        for (values, tolerance) in [(greys, 1e-6), (between, 1.001 / 255.0)] {
            approx::assert_abs_diff_eq!(round_trip(&values)?[..], values[..], epsilon = tolerance);
        }
        Ok(())
    }
}
