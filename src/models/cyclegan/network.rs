//! The generator and the discriminator. Norms use each image's own statistics, in evaluation too.

use serde::{Deserialize, Serialize};

use crate::nn::{
    BatchNorm, BatchNormConfig, Conv2d, ConvConfig, ConvTranspose2d, Init, Mode, Module, Param, Visitor,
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
    /// Translates `[batch, 3, height, width]` in -1 to 1 into the same. The sides must be multiples of 4.
    #[derive(Debug)]
    pub struct Generator {
        down: Stack,
        blocks: Vec<Stack>,
        up: Stack,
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
            let units =
                [Relu, Relu, Identity].map(|activation| Unit::conv(deep, deep, same(3), activation, rng));
            units.into_iter().collect::<Result<_>>().map(Stack)
        };
        let generator = Self {
            down: Stack(vec![
                Unit::conv(COLOURS, width, same(7), Relu, rng)?,
                Unit::conv(width, 2 * width, halving, Relu, rng)?,
                Unit::conv(2 * width, deep, halving, Relu, rng)?,
            ]),
            blocks: (0..blocks).map(|_| block(rng)).collect::<Result<_>>()?,
            up: Stack(vec![Unit::doubling(deep, 2 * width, rng)?, Unit::doubling(2 * width, width, rng)?]),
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
        let images = images.channels_last()?;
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

/// Scores how real each 70x70 patch of `[batch, 3, height, width]` looks: 1 for real, 0 for fake.
#[derive(Debug)]
pub struct Discriminator {
    first: Conv2d,
    middle: Stack,
    out: Conv2d,
}

impl Module for Discriminator {
    fn visit(&self, visitor: &mut Visitor) {
        visitor.part(0, &self.first);
        let next = self.middle.visit_from(2, visitor);
        visitor.part(next, &self.out);
    }
}

impl Discriminator {
    /// A discriminator with random weights.
    pub fn new(CycleGanConfig { width, .. }: CycleGanConfig, rng: &mut Rng) -> Result<Self> {
        let (window, leaky) =
            (|stride| ConvConfig::kernel(4).stride(stride).padding(1), Activation::LeakyRelu(SLOPE));
        Ok(Self {
            first: conv(COLOURS, width, window(2), rng)?,
            middle: Stack(vec![
                Unit::conv(width, 2 * width, window(2), leaky, rng)?,
                Unit::conv(2 * width, 4 * width, window(2), leaky, rng)?,
                Unit::conv(4 * width, 8 * width, window(1), leaky, rng)?,
            ]),
            out: conv(8 * width, 1, window(1), rng)?,
        })
    }

    /// The scores, `[batch, 1, height / 8 - 2, width / 8 - 2]`.
    pub fn forward(&self, images: &Tensor, mode: &Mode) -> Result<Tensor> {
        let x = self.first.forward(&images.channels_last()?)?.leaky_relu(SLOPE)?;
        self.out.forward(&self.middle.forward(&x, mode)?)
    }
}

/// A convolution, with a norm and an activation behind it.
#[derive(Debug)]
struct Unit {
    conv: UnitConv,
    norm: BatchNorm,
    activation: Activation,
}

#[derive(Debug)]
enum UnitConv {
    Plain(Conv2d),
    Transposed(ConvTranspose2d),
}

impl Unit {
    fn conv(
        inputs: usize,
        outputs: usize,
        config: ConvConfig<2>,
        activation: Activation,
        rng: &mut Rng,
    ) -> Result<Self> {
        Self::around(
            UnitConv::Plain(conv(inputs, outputs, config.without_bias(), rng)?),
            outputs,
            activation,
            rng,
        )
    }

    fn doubling(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let config = ConvConfig::kernel(3).stride(2).padding(1).output_padding(1).without_bias();
        let conv = ConvTranspose2d::new(inputs, outputs, config, rng)?;
        scatter(&conv.weight, 0.0, rng)?;
        Self::around(UnitConv::Transposed(conv), outputs, Activation::Relu, rng)
    }

    fn around(conv: UnitConv, channels: usize, activation: Activation, rng: &mut Rng) -> Result<Self> {
        let norm =
            BatchNorm::new(channels, BatchNormConfig { activation, per_sample: true, ..Default::default() })?;
        scatter(&norm.weight, 1.0, rng)?;
        Ok(Self { conv, norm, activation })
    }

    fn forward(&self, x: &Tensor, mode: &Mode) -> Result<Tensor> {
        let x = match &self.conv {
            UnitConv::Plain(conv) => conv.forward(x),
            UnitConv::Transposed(conv) => conv.forward(x),
        };
        self.norm.forward(&x?, mode)
    }
}

/// Units in a row, keyed as in a PyTorch `Sequential` in which each activation takes a number too.
#[derive(Debug)]
struct Stack(Vec<Unit>);

impl Stack {
    fn forward(&self, x: &Tensor, mode: &Mode) -> Result<Tensor> {
        self.0.iter().try_fold(x.clone(), |x, unit| unit.forward(&x, mode))
    }

    /// Gives the next free number.
    fn visit_from(&self, mut number: usize, visitor: &mut Visitor) -> usize {
        for unit in &self.0 {
            match &unit.conv {
                UnitConv::Plain(conv) => visitor.part(number, conv),
                UnitConv::Transposed(conv) => visitor.part(number, conv),
            }
            visitor.part(number + 1, &unit.norm);
            number += if unit.activation == Activation::Identity { 2 } else { 3 };
        }
        number
    }
}

impl Module for Stack {
    fn visit(&self, visitor: &mut Visitor) {
        self.visit_from(0, visitor);
    }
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
