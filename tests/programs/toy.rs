//! A task that trains in no time: a linear layer behind dropout.

use std::sync::Arc;

use oculograd::nn::{Linear, Module, Weights};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::train::{Dataset, Goal, Metrics, Task};
use oculograd::{Device, Result, Rng, Tensor, module};
use serde_json::{Value, json};

/// Sample `i` is the number `i`, and a random number that stands for its augmentation.
pub struct Numbers(pub usize);

impl Dataset for Numbers {
    fn samples(&self) -> usize {
        self.0
    }

    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
        let values: Vec<f32> =
            indices.iter().flat_map(|&i| [i as f32, rng.uniform(0.0, 1.0) as f32]).collect();
        Ok(vec![Tensor::from_slice(&values, &[indices.len(), 2])?])
    }
}

/// What goes wrong in a step, counted from 1.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Loss(u32),
    Weights(u32),
    Score(u32),
}

module! {
    pub struct Toy {
        layer: Linear,
        adam: Adam,
        goal as _: Goal,
        pub fault as _: Option<Fault>,
        /// The losses that this process has seen.
        pub losses as _: Vec<f64>,
    }
}

impl Toy {
    pub fn new() -> Self {
        let layer = Linear::new(2, 1, &mut Rng::new(0)).unwrap();
        let adam = Adam::new(layer.parameters(), AdamConfig::default()).unwrap();
        Self { layer, adam, goal: Goal::Lowest("error"), fault: None, losses: Vec::new() }
    }

    pub fn aiming_at(self, goal: Goal) -> Self {
        Self { goal, ..self }
    }

    fn loss(&self, x: &Tensor) -> Result<Tensor> {
        self.layer.forward(x)?.mse_loss(&x.sum_over(&[1], true)?)
    }
}

impl Task for Toy {
    fn dataset(&self) -> Arc<dyn Dataset> {
        Arc::new(Numbers(10))
    }

    fn device(&self) -> Device {
        Device::Cpu
    }

    fn settings(&self) -> Value {
        json!({})
    }

    fn loss_names(&self) -> &'static [&'static str] {
        &["loss"]
    }

    fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        self.adam.set_learning_rate(rate)
    }

    fn step(&mut self, batch: &[Tensor], mut rng: Rng) -> Result<Vec<Tensor>> {
        let loss = self.loss(&batch[0].dropout(0.2, &mut rng)?)?;
        self.adam.step(&loss.backward()?)?;
        self.losses.push(loss.item()?);
        let step = self.losses.len() as u32;
        if self.fault == Some(Fault::Weights(step)) {
            self.layer.weight.set(&self.layer.weight.tensor().mul(f64::INFINITY)?)?;
        }
        Ok(vec![if self.fault == Some(Fault::Loss(step)) { loss.mul(f64::NAN)? } else { loss }])
    }

    fn evaluate(&self) -> Result<Metrics> {
        let error = self.loss(&Tensor::from_slice(&[5.0f32, 0.5], &[1, 2])?)?.item()?;
        let error = if self.fault == Some(Fault::Score(self.losses.len() as u32)) { f64::NAN } else { error };
        Ok([("error".into(), Some(error)), ("unknown".into(), None)].into())
    }

    fn goal(&self) -> Goal {
        self.goal
    }

    fn model(&self) -> Result<Weights> {
        Ok(self.layer.weights())
    }
}
