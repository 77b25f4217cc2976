//! ResNet-18, with the keys of torchvision and timm.

use oculograd::nn::{BatchNorm, BatchNormConfig, Conv2d, ConvConfig, Layer, Linear, Mode, Sequential};
use oculograd::{Activation, PoolOptions, Result, Rng, Tensor, module};

module! {
    pub struct ResNet18 {
        conv1: Conv2d,
        bn1: BatchNorm,
        layer1: Sequential,
        layer2: Sequential,
        layer3: Sequential,
        layer4: Sequential,
        fc: Linear,
    }
}

impl ResNet18 {
    pub fn new(classes: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            conv1: conv(3, 64, 7, 2, rng)?,
            bn1: norm(64, Activation::Relu)?,
            layer1: stage(64, 64, rng)?,
            layer2: stage(64, 128, rng)?,
            layer3: stage(128, 256, rng)?,
            layer4: stage(256, 512, rng)?,
            fc: Linear::new(512, classes, rng)?,
        })
    }

    /// `[batch, 3, height, width]` to logits.
    pub fn forward(&self, images: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        let x = self.bn1.forward(&self.conv1.forward(images)?, mode)?;
        let mut x = x.max_pool2d(PoolOptions { kernel: [3; 2], stride: [2; 2], padding: [1; 2] })?;
        for stage in [&self.layer1, &self.layer2, &self.layer3, &self.layer4] {
            x = stage.forward(&x, mode)?;
        }
        self.fc.forward(&x.mean_over(&[2, 3], false)?)
    }
}

module! {
    struct Block {
        conv1: Conv2d,
        bn1: BatchNorm,
        conv2: Conv2d,
        bn2: BatchNorm,
        downsample: Sequential,
    }
}

impl Block {
    fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let stride = outputs / inputs;
        let mut downsample = Sequential::new();
        if stride > 1 {
            downsample = downsample
                .then(conv(inputs, outputs, 1, stride, rng)?)
                .then(norm(outputs, Activation::Identity)?);
        }
        Ok(Self {
            conv1: conv(inputs, outputs, 3, stride, rng)?,
            bn1: norm(outputs, Activation::Relu)?,
            conv2: conv(outputs, outputs, 3, 1, rng)?,
            bn2: norm(outputs, Activation::Identity)?,
            downsample,
        })
    }
}

impl Layer for Block {
    fn forward(&self, x: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        let y = self.bn1.forward(&self.conv1.forward(x)?, mode)?;
        let y = self.bn2.forward(&self.conv2.forward(&y)?, mode)?;
        y.add(self.downsample.forward(x, mode)?)?.relu()
    }
}

fn stage(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Sequential> {
    Ok(Sequential::new().then(Block::new(inputs, outputs, rng)?).then(Block::new(outputs, outputs, rng)?))
}

fn conv(inputs: usize, outputs: usize, kernel: usize, stride: usize, rng: &mut Rng) -> Result<Conv2d> {
    Conv2d::new(
        inputs,
        outputs,
        ConvConfig::kernel(kernel).stride(stride).padding(kernel / 2).without_bias(),
        rng,
    )
}

/// The activation is applied in the norm's own pass over memory.
fn norm(channels: usize, activation: Activation) -> Result<BatchNorm> {
    BatchNorm::new(channels, BatchNormConfig { activation, ..Default::default() })
}
