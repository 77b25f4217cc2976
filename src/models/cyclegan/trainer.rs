//! The four networks, and one training step of them.

use serde::{Deserialize, Serialize};

use super::paired_losses::{edge_loss, mask_loss};
use super::{CycleGanConfig, Discriminator, Generator};
use crate::error::ensure;
use crate::nn::{Mode, Module};
use crate::optim::{Adam, AdamConfig};
use crate::{Result, Rng, Tensor, module};

module! {
    /// Both directions between two domains of images, A and B.
    #[derive(Debug)]
    pub struct CycleGan {
        /// From A to B, and from B to A.
        pub generators: [Generator; 2],
        /// The discriminators of each generator's output: for domain B, and for domain A.
        pub critics: [Discriminator; 2],
    }
}

impl CycleGan {
    /// Networks with random weights.
    pub fn new(config: CycleGanConfig, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            generators: [Generator::new(config, rng)?, Generator::new(config, rng)?],
            critics: [Discriminator::new(config, rng)?, Discriminator::new(config, rng)?],
        })
    }
}

/// The settings of a training step. The default is the paper's paired training.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepConfig {
    /// The learning rate of both optimizers.
    pub learning_rate: f64,
    /// The weight of the L1 distance between an image and its translation there and back.
    pub cycle_weight: f64,
    /// The weight of the L1 distance between a translation and the other image of its pair; 0 if unpaired.
    pub paired_weight: f64,
    /// The weight of the cross-entropy and the Dice loss of the masks in a translation from A to B. L1 pushes as
    /// hard on a background that is nearly right as on a missed pupil, and not at all once tanh has saturated.
    pub mask_weight: f64,
    /// The weight of the L1 distance between the edges of a translation from A to B and those of its pair, in the
    /// logarithm of the grey. Plain L1 is mostly about brightness, and hardly sees a dark pupil in a dark iris.
    pub edge_weight: f64,
    /// How many images of a batch get the cycle and adversarial losses; by default all. The others only go
    /// from A to B to be compared with their pairs, which costs a sixth as much.
    pub cycled: Option<usize>,
}

impl Default for StepConfig {
    fn default() -> Self {
        Self {
            learning_rate: 1e-4,
            cycle_weight: 10.0,
            paired_weight: 10.0,
            mask_weight: 0.0,
            edge_weight: 0.0,
            cycled: None,
        }
    }
}

/// The losses of one step, each a scalar summed over both directions.
#[derive(Clone, Debug)]
pub struct CycleGanLosses {
    /// The loss of the generators.
    pub generators: Tensor,
    /// The loss of the discriminators.
    pub critics: Tensor,
}

module! {
    /// A [`CycleGan`] with its optimizers.
    ///
    /// ```
    /// use oculograd::models::cyclegan::{CycleGan, CycleGanConfig, CycleGanTrainer, ImagePool, StepConfig};
    /// use oculograd::{Device, Rng, Tensor};
    ///
    /// let rng = &mut Rng::new(0);
    /// let config = CycleGanConfig { width: 4, blocks: 1, ..Default::default() };
    /// let mut trainer = CycleGanTrainer::new(CycleGan::new(config, rng)?, StepConfig::default())?;
    /// let pools = [ImagePool::new(50, [3, 32, 32], Device::Cpu)?, ImagePool::new(50, [3, 32, 32], Device::Cpu)?];
    /// let images = Tensor::rand(&[2, 1, 3, 32, 32], Device::Cpu, rng)?.unbind(0)?;
    /// let losses = trainer.step_with_fakes(&images[0], &images[1], &mut |to, fakes| pools[to].exchange(fakes, rng))?;
    /// assert!(losses.generators.item()?.is_finite());
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct CycleGanTrainer {
        /// The networks.
        pub model: CycleGan,
        generator_optimizer: Adam,
        critic_optimizer: Adam,
        config as _: StepConfig,
    }
}

impl CycleGanTrainer {
    /// Starts training `model`, which should have its final dtype and device by now.
    pub fn new(model: CycleGan, config: StepConfig) -> Result<Self> {
        for weight in [config.cycle_weight, config.paired_weight, config.mask_weight, config.edge_weight] {
            ensure!(
                weight.is_finite() && weight >= 0.0,
                "CycleGAN",
                "{weight} cannot be the weight of a loss"
            );
        }
        ensure!(config.cycled != Some(0), "CycleGAN", "at least one image must go round the cycle");
        let adam =
            AdamConfig { learning_rate: config.learning_rate, betas: [0.5, 0.999], ..AdamConfig::default() };
        let generator_optimizer = Adam::new(model.generators.parameters(), adam)?;
        let critic_optimizer = Adam::new(model.critics.parameters(), adam)?;
        Ok(Self { model, generator_optimizer, critic_optimizer, config })
    }

    /// Sets the rate of both optimizers.
    pub fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        self.generator_optimizer.set_learning_rate(rate)?;
        self.critic_optimizer.set_learning_rate(rate)
    }

    /// Steps the generators on images of A and B, then the critics on the fakes made before that.
    pub fn step(&mut self, a: &Tensor, b: &Tensor) -> Result<CycleGanLosses> {
        self.step_with_fakes(a, b, &mut |_, fakes| Ok(fakes.clone()))
    }

    /// Like [`step`](Self::step), but the discriminator of a direction is trained on `choose(direction, fakes)`, which
    /// may draw from an [`ImagePool`](super::ImagePool).
    pub fn step_with_fakes(
        &mut self,
        a: &Tensor,
        b: &Tensor,
        choose: &mut dyn FnMut(usize, &Tensor) -> Result<Tensor>,
    ) -> Result<CycleGanLosses> {
        let real = [a.channels_last()?, b.channels_last()?];
        let mode = Mode::Train(Rng::new(0));

        self.model.critics.set_requires_grad(false);
        let generator_pass = self.generator_loss(&real, &mode);
        self.model.critics.set_requires_grad(true);
        let (generators, fakes) = generator_pass?;
        self.generator_optimizer.step(&generators.backward()?)?;

        let mut critic_loss = |direction: usize| {
            let real = self.cycled_part(&real[1 - direction])?;
            let fakes = choose(direction, &fakes[direction])?;
            let scores = self.model.critics[direction].forward(&Tensor::cat(&[&real, &fakes], 0)?, &mode)?;
            let scores = scores.split(&[real.size(0)?, fakes.size(0)?], 0)?;
            scores[0].lsgan_loss(1.0)?.add(scores[1].lsgan_loss(0.0)?)?.mul(0.5)
        };
        let critics = critic_loss(0)?.add(critic_loss(1)?)?;
        self.critic_optimizer.step(&critics.backward()?)?;
        Ok(CycleGanLosses { generators: generators.detach(), critics: critics.detach() })
    }

    /// The generators' loss, and the fakes that each made.
    fn generator_loss(&self, [a, b]: &[Tensor; 2], mode: &Mode) -> Result<(Tensor, [Tensor; 2])> {
        let CycleGan { generators, critics } = &self.model;
        let StepConfig { cycle_weight, paired_weight, mask_weight, edge_weight, .. } = self.config;
        let loss_and_fakes = |direction: usize, source: &Tensor, pair: &Tensor| -> Result<_> {
            let [translation, logits] = generators[direction].forward_with_logits(source, mode)?;
            let fakes = self.cycled_part(&translation)?;
            let cycle =
                generators[1 - direction].forward(&fakes, mode)?.l1_loss(&self.cycled_part(source)?)?;
            let mut loss =
                critics[direction].forward(&fakes, mode)?.lsgan_loss(1.0)?.add(cycle.mul(cycle_weight)?)?;
            if paired_weight != 0.0 {
                loss = loss.add(translation.l1_loss(pair)?.mul(paired_weight)?)?;
            }
            if direction == 0 && mask_weight != 0.0 {
                loss = loss.add(mask_loss(&logits, pair)?.mul(mask_weight)?)?;
            }
            if direction == 0 && edge_weight != 0.0 {
                loss = loss.add(edge_loss(&translation, pair)?.mul(edge_weight)?)?;
            }
            Ok((loss, fakes.detach()))
        };
        let (to_b, fake_b) = loss_and_fakes(0, a, b)?;
        let (to_a, fake_a) = loss_and_fakes(1, &self.cycled_part(b)?, &self.cycled_part(a)?)?;
        Ok((to_b.add(to_a)?, [fake_b, fake_a]))
    }

    /// The images of a batch that get the cycle and adversarial losses: see [`StepConfig::cycled`].
    fn cycled_part(&self, images: &Tensor) -> Result<Tensor> {
        match self.config.cycled {
            Some(count) if count < images.size(0)? => images.narrow(0, 0, count),
            _ => Ok(images.clone()),
        }
    }
}
