//! Both models in training: on the GPU as on the CPU, and replayed as eagerly.

use std::slice::from_ref;

use oculograd::models::cyclegan::{CycleGan, CycleGanConfig, CycleGanTrainer, StepConfig};
use oculograd::models::mambapupil::{MambaPupil, MambaPupilConfig};
use oculograd::nn::{CapturedStep, Mode, Module, Weights};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::{DType, Device, Precision, Result, Rng, Tensor};

use crate::driver::on_gpu;
use crate::suite::harness::{bits, values};

const STEPS: u64 = 4;

/// A model with its optimizers.
pub trait Training {
    fn batch_shapes(&self) -> [Vec<usize>; 2];
    fn set_learning_rate(&mut self, rate: f64) -> Result<()>;
    fn step(&mut self, batch: &[Tensor], rng: Rng) -> Result<Vec<Tensor>>;
    fn weights(&self) -> Weights;
}

pub struct Tracking {
    model: MambaPupil,
    adam: Adam,
    frames: [usize; 5],
}

impl Tracking {
    pub fn new(config: MambaPupilConfig, frames: [usize; 5], device: Device) -> Result<Self> {
        let model = MambaPupil::new(config, &mut Rng::new(0))?;
        model.to_device(device)?;
        // A bias before a norm has only rounding for a gradient, which the default would blow up to whole steps.
        let adam = Adam::new(model.parameters(), AdamConfig { eps: 1e-3, ..Default::default() })?;
        Ok(Self { model, adam, frames })
    }
}

impl Training for Tracking {
    fn batch_shapes(&self) -> [Vec<usize>; 2] {
        [self.frames.into(), [&self.frames[..2], &[2]].concat()]
    }

    fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        self.adam.set_learning_rate(rate)
    }

    fn step(&mut self, batch: &[Tensor], rng: Rng) -> Result<Vec<Tensor>> {
        let loss = self.model.forward(&batch[0], &mut Mode::Train(rng))?.distance_loss(&batch[1])?;
        self.adam.step(&loss.backward()?)?;
        Ok(vec![loss])
    }

    fn weights(&self) -> Weights {
        self.model.weights()
    }
}

pub struct Translating {
    trainer: CycleGanTrainer,
    side: usize,
    batch: usize,
}

impl Translating {
    pub fn new(config: CycleGanConfig, side: usize, device: Device) -> Result<Self> {
        let model = CycleGan::new(config, &mut Rng::new(0))?;
        model.to_device(device)?;
        Ok(Self { trainer: CycleGanTrainer::new(model, StepConfig::default())?, side, batch: 1 })
    }
}

impl Training for Translating {
    fn batch_shapes(&self) -> [Vec<usize>; 2] {
        [(); 2].map(|()| vec![self.batch, 3, self.side, self.side])
    }

    fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        self.trainer.set_learning_rate(rate)
    }

    fn step(&mut self, batch: &[Tensor], _: Rng) -> Result<Vec<Tensor>> {
        self.trainer.step(&batch[0], &batch[1]).map(|losses| vec![losses.generators, losses.critics])
    }

    fn weights(&self) -> Weights {
        self.trainer.model.weights()
    }
}

pub fn small_tracker(device: Device) -> Result<Box<dyn Training>> {
    let config = MambaPupilConfig { channels: [4, 6, 8], hidden: 6, head_width: 8, ..Default::default() };
    Ok(Box::new(Tracking::new(config, [2, 3, 2, 18, 20], device)?))
}

pub fn small_translator(device: Device) -> Result<Box<dyn Training>> {
    Ok(Box::new(Translating::new(CycleGanConfig { width: 2, blocks: 1, ..Default::default() }, 24, device)?))
}

/// One step as the training loop takes it, with a batch, a rate and a generator of its own.
pub fn take_step(
    training: &mut dyn Training,
    captured: Option<&mut CapturedStep>,
    step: u64,
    device: Device,
) -> Result<Vec<Tensor>> {
    let mut rng = Rng::new(step);
    let batch =
        training.batch_shapes().map(|shape| Tensor::rand(&shape, DType::F32, &mut rng)?.to_device(device));
    let batch = batch.into_iter().collect::<Result<Vec<_>>>()?;
    training.set_learning_rate(2e-4 * (step + 1) as f64)?;
    match captured {
        Some(captured) => captured.run(&batch, rng, |batch, rng| training.step(batch, rng)),
        None => training.step(&batch, rng),
    }
}

type Make = fn(Device) -> Result<Box<dyn Training>>;

/// The losses, and how far each weight and buffer has moved.
fn train(make: Make, device: Device, mut captured: Option<CapturedStep>) -> Result<[Vec<Tensor>; 2]> {
    let mut training = make(device)?;
    let before = make(device)?.weights();
    let mut losses = Vec::new();
    for step in 0..STEPS {
        losses.extend(take_step(&mut *training, captured.as_mut(), step, device)?);
    }
    let moves = training.weights().tensors.into_iter().map(|(key, after)| after.sub(&before.tensors[&key]));
    Ok([losses, moves.collect::<Result<_>>()?])
}

/// The distance between two lists over the length of the second.
fn relative_distance(got: &[Tensor], expected: &[Tensor]) -> f64 {
    let pairs: Vec<_> = got.iter().flat_map(values).zip(expected.iter().flat_map(values)).collect();
    let length =
        |part: fn(&(f64, f64)) -> f64| pairs.iter().map(|pair| part(pair).powi(2)).sum::<f64>().sqrt();
    length(|(got, expected)| got - expected) / length(|(_, expected)| *expected)
}

fn check(
    make: Make,
    device: Device,
    precision: Precision,
    [loss_tolerance, move_tolerance]: [f64; 2],
) -> Result<()> {
    let [losses, moves] = train(make, Device::Cpu, None)?;
    let replayed = precision.scope(|| train(make, device, Some(CapturedStep::new())))?;
    let loss_error = relative_distance(&replayed[0], &losses);
    // Each tensor on its own scale, or the running statistics would drown the weights.
    let moved = replayed[1]
        .iter()
        .zip(&moves)
        .filter(|(_, expected)| values(expected).iter().any(|x| x.abs() > 1e-5));
    let errors: Vec<f64> =
        moved.map(|(got, expected)| relative_distance(from_ref(got), from_ref(expected))).collect();
    let move_error = errors.iter().sum::<f64>() / errors.len() as f64;
    eprintln!("measured at {precision}: losses off by {loss_error:.1e}, updates by {move_error:.1e}");
    assert!(loss_error < loss_tolerance && move_error < move_tolerance, "{loss_error:e}, {errors:?}");
    assert!(errors.iter().all(|&error| error < 2.0 * move_tolerance), "one tensor is off: {errors:?}");
    if precision == Precision::F32 {
        let all_bits = |lists: &[Vec<Tensor>; 2]| lists.iter().flatten().map(bits).collect::<Vec<_>>();
        assert!(
            all_bits(&train(make, device, None)?) == all_bits(&replayed),
            "replays differ from eager steps"
        );
    }
    Ok(())
}

#[test]
fn mambapupil_trains_as_on_the_cpu() {
    on_gpu(|device| check(small_tracker, device, Precision::F32, [1e-5, 1e-3]));
}

#[test]
fn cyclegan_trains_as_on_the_cpu() {
    on_gpu(|device| check(small_translator, device, Precision::F32, [1e-5, 1e-3]));
}

#[test]
fn mambapupil_trains_on_tensor_cores() {
    on_gpu(|device| {
        check(small_tracker, device, Precision::Tf32, [1e-3, 3e-2])?;
        check(small_tracker, device, Precision::Bf16, [1e-2, 1e-1])
    });
}

#[test]
fn the_image_pool_swaps_anew_in_each_replay() {
    on_gpu(crate::image_pool::a_full_pool_swaps_half_of_the_images_and_loses_none);
}

#[test]
fn a_residual_cyclegan_with_a_mask_loss_trains_as_on_the_cpu() {
    const MAKE: Make = |device| {
        let model = CycleGan::new(
            CycleGanConfig { width: 2, blocks: 1, residual: true, gated: true },
            &mut Rng::new(0),
        )?;
        model.to_device(device)?;
        let step =
            StepConfig { mask_weight: 10.0, edge_weight: 10.0, cycled: Some(1), ..StepConfig::default() };
        Ok(Box::new(Translating { trainer: CycleGanTrainer::new(model, step)?, side: 24, batch: 2 }))
    };
    on_gpu(|device| check(MAKE, device, Precision::F32, [1e-5, 1e-3]));
}
