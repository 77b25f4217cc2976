//! The network: a CNN on each frame, a two-way GRU and a Mamba block over time, and a small head.

use serde::{Deserialize, Serialize};

use crate::nn::{BatchNorm, BatchNormConfig, Conv2d, ConvConfig, Dropout, Gru, GruConfig, Linear};
use crate::nn::{Mamba, MambaConfig, Mode, RmsNorm};
use crate::{Activation, Result, Rng, Tensor, module};

const POLARITIES: usize = 2;
/// The side of the map that the CNN leaves of each frame.
const CELLS: usize = 4;

/// The sizes of a [`MambaPupil`]. The default is the paper's, with 8,591,842 parameters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MambaPupilConfig {
    /// The channels after each convolution.
    pub channels: [usize; 3],
    /// The GRU's state in each direction.
    pub hidden: usize,
    /// The width of the head.
    pub head: usize,
    /// The share of the last convolution's results that training drops.
    pub dropout: f64,
    /// The share of each frame's four horizontal bands that training drops.
    pub band_dropout: f64,
}

impl Default for MambaPupilConfig {
    fn default() -> Self {
        Self { channels: [32, 128, 512], hidden: 128, head: 64, dropout: 0.5, band_dropout: 0.2 }
    }
}

/// The pupil tracker. Its keys are those of the published weights.
#[derive(Debug)]
pub struct MambaPupil {
    conv1: ConvBlock,
    conv2: ConvBlock,
    conv3: ConvBlock,
    gru: Gru,
    norm: RmsNorm,
    mixer: Mamba,
    hidden: Linear,
    out: Linear,
    config: MambaPupilConfig,
}

module!(MambaPupil {
    conv1,
    conv2,
    conv3,
    gru,
    norm as "mamba.norm",
    mixer as "mamba.mixer",
    hidden as "fc.0",
    out as "fc.2",
});

impl MambaPupil {
    /// A network with random weights.
    pub fn new(config: MambaPupilConfig, rng: &mut Rng) -> Result<Self> {
        let ([first, second, third], width) = (config.channels, 2 * config.hidden);
        let two_way = GruConfig { bidirectional: true, ..GruConfig::default() };
        Ok(Self {
            conv1: ConvBlock::new(POLARITIES, first, 7, 3, rng)?,
            conv2: ConvBlock::new(first, second, 5, 3, rng)?,
            conv3: ConvBlock::new(second, third, 5, 1, rng)?,
            gru: Gru::new(third * CELLS * CELLS, config.hidden, two_way, rng)?,
            norm: RmsNorm::new(width, 1e-5)?,
            mixer: Mamba::new(width, MambaConfig::default(), rng)?,
            hidden: Linear::new(width, config.head, rng)?,
            out: Linear::new(config.head, 2, rng)?,
            config,
        })
    }

    /// What the network was built from.
    pub fn config(&self) -> MambaPupilConfig {
        self.config
    }

    /// Frames, `[batch, time, 2, height, width]`, to positions, `[batch, time, 2]`: x and y as shares of the
    /// frame's width and height.
    pub fn forward(&self, frames: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        let [batch, time, _, _, _] = frames.dims()?;
        let features = self.features(&frames.flatten(0, 1)?, mode)?;
        let (x, _) = self.gru.forward(&features.reshape(&[batch, time, features.size(1)?])?, None)?;
        let x = x.add(self.mixer.forward(&self.norm.forward(&x)?)?)?;
        self.out.forward(&self.hidden.forward(&x)?.relu()?)
    }

    fn features(&self, frames: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        // The published weights see x before y.
        let x = frames.t()?.channels_last()?;
        let x = self.conv2.forward(&self.conv1.forward(&x, mode)?, mode)?;
        let x = Dropout(self.config.dropout).forward(&self.conv3.forward(&x, mode)?, mode)?;
        let mut x = x.adaptive_avg_pool2d([CELLS; 2])?;
        if mode.is_training() {
            let bands = Tensor::ones(&[x.size(0)?, 1, 1, CELLS], x.options())?;
            x = x.mul(Dropout(self.config.band_dropout).forward(&bands, mode)?)?;
        }
        x.flatten(1, -1)
    }
}

/// Convolution, batch norm, ReLU and an average pool.
#[derive(Debug)]
struct ConvBlock {
    conv: Conv2d,
    norm: BatchNorm,
}

module!(ConvBlock { conv as "0", norm as "1" });

impl ConvBlock {
    fn new(inputs: usize, outputs: usize, kernel: usize, avg_pool: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            conv: Conv2d::new(inputs, outputs, ConvConfig::kernel(kernel).padding(kernel / 2), rng)?,
            norm: BatchNorm::new(
                outputs,
                BatchNormConfig { activation: Activation::Relu, avg_pool, ..Default::default() },
            )?,
        })
    }

    fn forward(&self, x: &Tensor, mode: &Mode) -> Result<Tensor> {
        self.norm.forward(&self.conv.forward(x)?, mode)
    }
}
