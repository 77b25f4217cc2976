//! The generator and the discriminator. Norms use each image's own statistics, in evaluation too.

use serde::{Deserialize, Serialize};

use crate::nn::{
    BatchNorm, BatchNormConfig, Conv2d, ConvConfig, ConvTranspose2d, Init, Mode, Param, Sequential,
};
use crate::{Activation, PaddingMode, Result, Rng, Tensor, module};

const COLOURS: usize = 3;
const LEAKY_RELU_SLOPE: f64 = 0.2;

/// The sizes of the networks. The default is the paper's: 9,612,419 parameters in a generator and 2,765,633
/// in a discriminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CycleGanConfig {
    /// The channels after the first convolution.
    pub width: usize,
    /// The residual blocks of a generator.
    pub blocks: usize,
    /// Whether a generator adds its output to its input, and is initialised to the identity. Its instance norms remove
    /// an image's brightness and contrast, which it could not restore without this skip connection.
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
        /// A convolution from the input to the logits, if the generator is residual.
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
        let downsample = ConvConfig::kernel(3).stride(2).padding(1);
        let deep = 4 * width;
        let block = |rng: &mut Rng| {
            let add = |layers, activation| conv_norm(layers, [deep, deep], same(3), activation, rng);
            [Relu, Relu, Identity].into_iter().try_fold(Sequential::new(), add)
        };
        let down =
            [([COLOURS, width], same(7)), ([width, 2 * width], downsample), ([2 * width, deep], downsample)];
        let generator = Self {
            down: down.into_iter().try_fold(Sequential::new(), |layers, (channels, config)| {
                conv_norm(layers, channels, config, Relu, rng)
            })?,
            blocks: (0..blocks).map(|_| block(rng)).collect::<Result<_>>()?,
            up: [[deep, 2 * width], [2 * width, width]]
                .into_iter()
                .try_fold(Sequential::new(), |layers, channels| upsample_norm(layers, channels, rng))?,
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

    /// The translation, and the logits that go into its tanh.
    pub(super) fn forward_with_logits(&self, images: &Tensor, mode: &Mode) -> Result<[Tensor; 2]> {
        let images = images.channels_last()?;
        let mode = &mut mode.clone();
        let mut x = self.down.forward(&images, mode)?;
        for block in &self.blocks {
            x = x.add(block.forward(&x, mode)?)?;
        }
        let features = self.up.forward(&x, mode)?;
        let logits = self.out.forward(&features)?;
        let Some(direct) = &self.direct else { return Ok([logits.tanh()?, logits]) };
        let logits = logits.add(direct.forward(&images)?)?;
        let Some(gate) = &self.gate else { return Ok([images.add(logits.tanh()?)?, logits]) };
        // The gate scales the deviation from the image's mean, so that a suppressed pixel gets that mean and not
        // mid-grey.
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
        let mut layers = Sequential::new()
            .then(conv(COLOURS, width, window(2), rng)?)
            .then_fn(|x| x.leaky_relu(LEAKY_RELU_SLOPE));
        for (inputs, stride) in [(width, 2), (2 * width, 2), (4 * width, 1)] {
            layers = conv_norm(
                layers,
                [inputs, 2 * inputs],
                window(stride),
                Activation::LeakyRelu(LEAKY_RELU_SLOPE),
                rng,
            )?;
        }
        Ok(Self { layers: layers.then(conv(8 * width, 1, window(1), rng)?) })
    }

    /// The scores, `[batch, 1, height / 8 - 2, width / 8 - 2]`.
    pub fn forward(&self, images: &Tensor, mode: &Mode) -> Result<Tensor> {
        self.layers.forward(&images.channels_last()?, &mut mode.clone())
    }
}

/// Appends a convolution, a norm and an activation.
fn conv_norm(
    layers: Sequential,
    [inputs, outputs]: [usize; 2],
    config: ConvConfig<2>,
    activation: Activation,
    rng: &mut Rng,
) -> Result<Sequential> {
    append_norm(layers.then(conv(inputs, outputs, config.without_bias(), rng)?), outputs, activation, rng)
}

/// Appends a transposed convolution that doubles the height and the width, a norm and a ReLU.
fn upsample_norm(layers: Sequential, [inputs, outputs]: [usize; 2], rng: &mut Rng) -> Result<Sequential> {
    let config = ConvConfig::kernel(3).stride(2).padding(1).output_padding(1).without_bias();
    let conv = ConvTranspose2d::new(inputs, outputs, config, rng)?;
    init_normal(&conv.weight, 0.0, rng)?;
    append_norm(layers.then(conv), outputs, Activation::Relu, rng)
}

fn append_norm(
    layers: Sequential,
    channels: usize,
    activation: Activation,
    rng: &mut Rng,
) -> Result<Sequential> {
    let norm =
        BatchNorm::new(channels, BatchNormConfig { activation, per_sample: true, ..Default::default() })?;
    init_normal(&norm.weight, 1.0, rng)?;
    // The activation is fused into the norm. In PyTorch it is a layer with an index of its own, so an identity
    // layer takes that index and keeps the keys the same.
    let layers = layers.then(norm);
    Ok(if activation == Activation::Identity { layers } else { layers.then_fn(|x| Ok(x.clone())) })
}

/// A convolution with the original CycleGAN's initialisation.
fn conv(inputs: usize, outputs: usize, config: ConvConfig<2>, rng: &mut Rng) -> Result<Conv2d> {
    let conv = Conv2d::new(inputs, outputs, config, rng)?;
    init_normal(&conv.weight, 0.0, rng)?;
    conv.bias.iter().try_for_each(|bias| Init::Constant(0.0).reset(bias, rng))?;
    Ok(conv)
}

fn init_normal(weight: &Param, mean: f64, rng: &mut Rng) -> Result<()> {
    Init::Normal { mean, deviation: 0.02 }.reset(weight, rng)
}
