//! What the cases are built from.

use std::hint::black_box;

use oculograd::nn::{CapturedStep, Module};
use oculograd::{Device, Result, Rng, Tensor};

/// One iteration.
pub type Work = Box<dyn FnMut() -> Result<()>>;
pub type Case = (String, Box<dyn Fn(&mut Setup) -> Result<Work>>);

pub fn case(name: impl Into<String>, set_up: impl Fn(&mut Setup) -> Result<Work> + 'static) -> Case {
    (name.into(), Box::new(set_up))
}

pub fn repeat<T>(mut work: impl FnMut() -> Result<T> + 'static) -> Result<Work> {
    Ok(Box::new(move || work().map(|result| drop(black_box(result)))))
}

pub struct Setup {
    pub device: Device,
    /// The factor on batch sizes: 1 on the CPU, and more on a GPU, to fill it.
    pub scale: usize,
    pub rng: Rng,
    /// Whether a GPU replays whole steps as graphs.
    pub replays: bool,
}

impl Setup {
    pub fn new(device: Device) -> Self {
        Self { device, scale: if device == Device::Cpu { 1 } else { 16 }, rng: Rng::new(0), replays: true }
    }

    pub fn uniform(&mut self, shape: &[usize]) -> Result<Tensor> {
        Tensor::rand(shape, self.device, &mut self.rng)
    }

    /// A random tensor that requires a gradient. With four axes it is channels-last.
    pub fn variable(&mut self, shape: &[usize]) -> Result<Tensor> {
        let values = Tensor::randn(shape, self.device, &mut self.rng)?;
        if shape.len() == 4 { values.channels_last()? } else { values }.with_grad()
    }

    pub fn layer<T: Module>(&mut self, new: impl FnOnce(&mut Rng) -> Result<T>) -> Result<T> {
        let layer = new(&mut self.rng)?;
        layer.to_device(self.device)?;
        Ok(layer)
    }

    /// A whole step of training or inference.
    pub fn step(
        &self,
        inputs: Vec<Tensor>,
        mut work: impl FnMut(&[Tensor], Rng) -> Result<Tensor> + 'static,
    ) -> Result<Work> {
        let inputs: Vec<Tensor> = inputs.iter().map(Tensor::detach).collect();
        let mut step = move |inputs: &[Tensor], rng| Ok(vec![work(inputs, rng)?]);
        let mut captured = self.replays.then(CapturedStep::new);
        let mut rng = Rng::new(0);
        repeat(move || match &mut captured {
            Some(captured) => captured.run(&inputs, rng.split(), &mut step),
            None => step(&inputs, rng.split()),
        })
    }

    pub fn forward_backward(&mut self, forward: impl Fn() -> Result<Tensor> + 'static) -> Result<Work> {
        let upstream = self.variable(forward()?.shape())?;
        repeat(move || forward()?.backward_with(&upstream))
    }
}
