//! Images and encoded masks as batches of tensors.

use crate::data::eyes::{Augmentation, Encoding, LabelledImage};
use crate::train::Dataset;
use crate::{Result, Rng, Tensor};

/// The two domains of segmentation: images, and images with their masks.
pub(super) struct TrainingPairs {
    pub images: Vec<LabelledImage>,
    pub encoding: Encoding,
    pub augmentation: Augmentation,
    /// Whether each input goes with its own target, or with that of an image drawn at random.
    pub paired: bool,
}

impl Dataset for TrainingPairs {
    fn samples(&self) -> usize {
        self.images.len()
    }

    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
        let (mut inputs, mut targets) = (Vec::new(), Vec::new());
        for &index in indices {
            let mut sample = self.augmentation.apply(&self.images[index], rng);
            inputs.extend(self.encoding.input(sample.image()));
            if !self.paired {
                sample = self.augmentation.apply(&self.images[rng.integer(0..=self.images.len() - 1)], rng);
            }
            targets.extend(self.encoding.target(sample.image(), &sample.masks()));
        }
        let [channels, height, width] = self.encoding.shape();
        let shape = [indices.len(), channels, height, width];
        Ok(vec![Tensor::from_slice(&inputs, &shape)?, Tensor::from_slice(&targets, &shape)?])
    }
}
