//! The four networks, and one training step of them.

use serde::{Deserialize, Serialize};

use super::{CycleGanConfig, Discriminator, Generator};
use crate::nn::{Mode, Module};
use crate::optim::{Adam, AdamConfig};
use crate::{Result, Rng, Tensor, module};

/// Both directions between two domains of images, A and B.
#[derive(Debug)]
pub struct CycleGan {
    /// From A to B, and from B to A.
    pub generators: [Generator; 2],
    /// The judges of what each generator makes: of B, and of A.
    pub critics: [Discriminator; 2],
}

module!(CycleGan { generators, critics });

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
    /// Of both optimizers.
    pub learning_rate: f64,
    /// The weight of the L1 distance between an image and its translation there and back.
    pub cycle_weight: f64,
    /// The weight of the L1 distance between a translation and the other image of its pair; 0 if unpaired.
    pub paired_weight: f64,
    /// Whether that distance is squared instead, as in a mean squared error.
    pub squared_pairs: bool,
}

impl Default for StepConfig {
    fn default() -> Self {
        Self { learning_rate: 1e-4, cycle_weight: 10.0, paired_weight: 10.0, squared_pairs: false }
    }
}

/// The losses of one step, each a scalar summed over both directions.
#[derive(Clone, Debug)]
pub struct CycleGanLosses {
    /// What the generators descended.
    pub generators: Tensor,
    /// What the critics descended.
    pub critics: Tensor,
}

/// A [`CycleGan`] with its optimizers.
#[derive(Debug)]
pub struct CycleGanTrainer {
    /// The networks.
    pub model: CycleGan,
    generator_optimizer: Adam,
    critic_optimizer: Adam,
    config: StepConfig,
}

module!(CycleGanTrainer { model, generator_optimizer, critic_optimizer });

impl CycleGanTrainer {
    /// Starts training `model`, which should have its final dtype and device by now.
    pub fn new(model: CycleGan, config: StepConfig) -> Result<Self> {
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
        let (real, mode) = ([a.channels_last()?, b.channels_last()?], Mode::Train(Rng::new(0)));

        self.model.critics.set_requires_grad(false);
        let judged = self.generator_loss(&real, &mode);
        self.model.critics.set_requires_grad(true);
        let (generators, fakes) = judged?;
        self.generator_optimizer.step(&generators.backward()?)?;

        let critic_loss = |direction: usize| {
            let scores = self.model.critics[direction]
                .forward(&Tensor::cat(&[&real[1 - direction], &fakes[direction]], 0)?, &mode)?;
            let scores = scores.split(&[real[1 - direction].size(0)?, fakes[direction].size(0)?], 0)?;
            scores[0].lsgan_loss(1.0)?.add(scores[1].lsgan_loss(0.0)?)?.mul(0.5)
        };
        let critics = critic_loss(0)?.add(critic_loss(1)?)?;
        self.critic_optimizer.step(&critics.backward()?)?;
        Ok(CycleGanLosses { generators: generators.detach(), critics: critics.detach() })
    }

    /// The generators' loss, and the fake that each made.
    fn generator_loss(&self, real: &[Tensor; 2], mode: &Mode) -> Result<(Tensor, [Tensor; 2])> {
        let (CycleGan { generators, critics }, StepConfig { cycle_weight, paired_weight, .. }) =
            (&self.model, self.config);
        let direction = |there: usize, back: usize| -> Result<(Tensor, Tensor)> {
            let fake = generators[there].forward(&real[there], mode)?;
            let cycle = generators[back].forward(&fake, mode)?.l1_loss(&real[there])?;
            let mut loss =
                critics[there].forward(&fake, mode)?.lsgan_loss(1.0)?.add(cycle.mul(cycle_weight)?)?;
            if paired_weight != 0.0 {
                let distance = if self.config.squared_pairs { Tensor::mse_loss } else { Tensor::l1_loss };
                loss = loss.add(distance(&fake, &real[back])?.mul(paired_weight)?)?;
            }
            Ok((loss, fake.detach()))
        };
        let ((to_b, fake_b), (to_a, fake_a)) = (direction(0, 1)?, direction(1, 0)?);
        Ok((to_b.add(to_a)?, [fake_b, fake_a]))
    }
}
