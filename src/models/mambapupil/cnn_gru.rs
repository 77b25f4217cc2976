//! The baseline of the 3ET+ challenge, with its keys: three convolutions, a max pool and a one-way GRU.

use crate::nn::{Conv2d, ConvConfig, Gru, Linear, RnnConfig};
use crate::{PoolOptions, Result, Rng, Tensor, module};

const HIDDEN: usize = 128;
const POOL: PoolOptions = PoolOptions { kernel: [3; 2], stride: [2; 2], padding: [0; 2] };

module! {
    #[derive(Debug)]
    pub(super) struct CnnGru {
        conv1: Conv2d,
        conv2: Conv2d,
        conv3: Conv2d,
        gru: Gru,
        fc: Linear,
    }
}

impl CnnGru {
    pub fn new([channels, height, width]: [usize; 3], rng: &mut Rng) -> Result<Self> {
        let same_size = ConvConfig::kernel(3).padding(1);
        let pooled = |length: usize| (length - 1) / 2;
        Ok(Self {
            conv1: Conv2d::new(channels, 32, same_size, rng)?,
            conv2: Conv2d::new(32, 64, same_size, rng)?,
            conv3: Conv2d::new(64, 32, same_size, rng)?,
            gru: Gru::new(32 * pooled(height) * pooled(width), HIDDEN, RnnConfig::default(), rng)?,
            fc: Linear::new(HIDDEN, 2, rng)?,
        })
    }

    pub fn encode(&self, frames: &Tensor) -> Result<Tensor> {
        let mut x = frames.t()?.channels_last()?;
        for conv in [&self.conv1, &self.conv2, &self.conv3] {
            x = conv.forward(&x)?.relu()?;
        }
        x.max_pool2d(POOL)?.flatten(1, -1)
    }

    pub fn decode(&self, features: &Tensor) -> Result<Tensor> {
        self.fc.forward(&self.gru.forward(features, None)?.0)
    }
}
