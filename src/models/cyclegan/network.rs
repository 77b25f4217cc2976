//! The generator and the discriminator. Norms use each image's own statistics, in evaluation too.

use serde::{Deserialize, Serialize};

use crate::nn::{
    BatchNorm, BatchNormConfig, Conv2d, ConvConfig, ConvTranspose2d, Init, Mode, Param, Sequential,
};
use crate::{Activation, PaddingMode, Result, Rng, Tensor, module};

const COLOURS: usize = 3;
const SLOPE: f64 = 0.2;

/// The sizes of the networks. The default is the paper's: 9,612,419 parameters in a generator and 2,765,633
/// in a discriminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CycleGanConfig {
    /// The channels after the first convolution.
    pub width: usize,
    /// The residual blocks of a generator.
    pub blocks: usize,
    /// Whether a generator makes a change to its input, and starts out making none. Its norms hide an image's
    /// brightness and contrast from it, which it could otherwise not give back.
    pub residual: bool,
    /// Whether a residual generator also scales each pixel of its input. It can then drop a speck or noise, which
    /// it would otherwise have to copy exactly in order to cancel it.
    #[serde(default)]
    pub gated: bool,
}

impl Default for CycleGanConfig {
    fn default() -> Self {
        Self { width: 64, blocks: 5, residual: false, gated: false }
    }
}

module! {
    /// Translates `[batch, 3, height, width]` in -1 to 1 into the same; a residual one may overshoot a little. The
    /// sides must be multiples of 4.
    #[derive(Debug)]
    pub struct Generator {
        down: Sequential,
        blocks: Vec<Sequential>,
        up: Sequential,
        out: Conv2d,
        /// From the input straight to the output, if the generator is residual.
        direct: Option<Conv2d>,
        gate: Option<Conv2d>,
    }
}

impl Generator {
    /// A generator with random weights.
    pub fn new(
        CycleGanConfig { width, blocks, residual, gated }: CycleGanConfig,
        rng: &mut Rng,
    ) -> Result<Self> {
        use Activation::{Identity, Relu};
        let same = |kernel| ConvConfig::kernel(kernel).padding(kernel / 2).padding_mode(PaddingMode::Reflect);
        let (halving, deep) = (ConvConfig::kernel(3).stride(2).padding(1), 4 * width);
        let block = |rng: &mut Rng| {
            let add = |layers, activation| unit(layers, [deep, deep], same(3), activation, rng);
            [Relu, Relu, Identity].into_iter().try_fold(Sequential::new(), add)
        };
        let down = [([COLOURS, width], same(7)), ([width, 2 * width], halving), ([2 * width, deep], halving)];
        let generator = Self {
            down: down.into_iter().try_fold(Sequential::new(), |layers, (channels, config)| {
                unit(layers, channels, config, Relu, rng)
            })?,
            blocks: (0..blocks).map(|_| block(rng)).collect::<Result<_>>()?,
            up: doubling(doubling(Sequential::new(), [deep, 2 * width], rng)?, [2 * width, width], rng)?,
            out: conv(width, COLOURS, same(7), rng)?,
            direct: residual.then(|| conv(COLOURS, COLOURS, same(3).without_bias(), rng)).transpose()?,
            gate: (residual && gated).then(|| conv(width, 1, same(3), rng)).transpose()?,
        };
        if let Some(direct) = &generator.direct {
            let mut last = [direct, &generator.out].into_iter().chain(&generator.gate);
            last.try_for_each(|conv| Init::Constant(0.0).reset(&conv.weight, rng))?;
        }
        Ok(generator)
    }

    /// The translation of `images`. The mode only decides whether running statistics are tracked.
    pub fn forward(&self, images: &Tensor, mode: &Mode) -> Result<Tensor> {
        self.forward_with_logits(images, mode).map(|[translation, _]| translation)
    }

    /// The translation, and the values under its tanh.
    pub(super) fn forward_with_logits(&self, images: &Tensor, mode: &Mode) -> Result<[Tensor; 2]> {
        let (images, mode) = (images.channels_last()?, &mut mode.clone());
        let mut x = self.down.forward(&images, mode)?;
        for block in &self.blocks {
            x = x.add(block.forward(&x, mode)?)?;
        }
        let features = self.up.forward(&x, mode)?;
        let logits = self.out.forward(&features)?;
        let Some(direct) = &self.direct else { return Ok([logits.tanh()?, logits]) };
        let logits = logits.add(direct.forward(&images)?)?;
        let Some(gate) = &self.gate else { return Ok([images.add(logits.tanh()?)?, logits]) };
        // About the image's mean, so that a pixel that is dropped keeps the image's brightness.
        let change = images.sub(images.mean_over(&[2, 3], true)?)?.mul(gate.forward(&features)?.tanh()?)?;
        Ok([images.add(change)?.add(logits.tanh()?)?, logits])
    }
}

module! {
    /// Scores how real each 70x70 patch of `[batch, 3, height, width]` looks: 1 for real, 0 for fake.
    #[derive(Debug)]
    pub struct Discriminator {
        layers as "": Sequential,
    }
}

impl Discriminator {
    /// A discriminator with random weights.
    pub fn new(CycleGanConfig { width, .. }: CycleGanConfig, rng: &mut Rng) -> Result<Self> {
        let window = |stride| ConvConfig::kernel(4).stride(stride).padding(1);
        let mut layers =
            Sequential::new().then(conv(COLOURS, width, window(2), rng)?).then_fn(|x| x.leaky_relu(SLOPE));
        for (inputs, stride) in [(width, 2), (2 * width, 2), (4 * width, 1)] {
            layers = unit(layers, [inputs, 2 * inputs], window(stride), Activation::LeakyRelu(SLOPE), rng)?;
        }
        Ok(Self { layers: layers.then(conv(8 * width, 1, window(1), rng)?) })
    }

    /// The scores, `[batch, 1, height / 8 - 2, width / 8 - 2]`.
    pub fn forward(&self, images: &Tensor, mode: &Mode) -> Result<Tensor> {
        self.layers.forward(&images.channels_last()?, &mut mode.clone())
    }
}

/// Adds a convolution, with a norm and an activation behind it.
fn unit(
    layers: Sequential,
    [inputs, outputs]: [usize; 2],
    config: ConvConfig<2>,
    activation: Activation,
    rng: &mut Rng,
) -> Result<Sequential> {
    normed(layers.then(conv(inputs, outputs, config.without_bias(), rng)?), outputs, activation, rng)
}

/// The same with a transposed convolution that doubles the sides.
fn doubling(layers: Sequential, [inputs, outputs]: [usize; 2], rng: &mut Rng) -> Result<Sequential> {
    let config = ConvConfig::kernel(3).stride(2).padding(1).output_padding(1).without_bias();
    let conv = ConvTranspose2d::new(inputs, outputs, config, rng)?;
    scatter(&conv.weight, 0.0, rng)?;
    normed(layers.then(conv), outputs, Activation::Relu, rng)
}

fn normed(layers: Sequential, channels: usize, activation: Activation, rng: &mut Rng) -> Result<Sequential> {
    let norm =
        BatchNorm::new(channels, BatchNormConfig { activation, per_sample: true, ..Default::default() })?;
    scatter(&norm.weight, 1.0, rng)?;
    // The norm applies the activation itself, but in PyTorch's keys that takes a number too.
    let layers = layers.then(norm);
    Ok(if activation == Activation::Identity { layers } else { layers.then_fn(|x| Ok(x.clone())) })
}

/// A convolution that starts out as the original CycleGAN's do.
fn conv(inputs: usize, outputs: usize, config: ConvConfig<2>, rng: &mut Rng) -> Result<Conv2d> {
    let conv = Conv2d::new(inputs, outputs, config, rng)?;
    scatter(&conv.weight, 0.0, rng)?;
    conv.bias.iter().try_for_each(|bias| Init::Constant(0.0).reset(bias, rng))?;
    Ok(conv)
}

fn scatter(weight: &Param, mean: f64, rng: &mut Rng) -> Result<()> {
    Init::Normal { mean, deviation: 0.02 }.reset(weight, rng)
}
