//! The cases of `tools/peers/torch_bench.py`, through the public API, as `cpu/<case>`.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use oculograd::models::cyclegan::{CycleGan, CycleGanConfig, CycleGanTrainer, Generator, StepConfig};
use oculograd::models::mambapupil::{MambaPupil, MambaPupilConfig};
use oculograd::nn::{
    BatchNorm, BatchNormConfig, Conv2d, ConvConfig, ConvTranspose2d, Gru, GruConfig, Mode, Module,
};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::{Activation, DType, Result, Rng, ScanParameters, Tensor, no_grad};

/// One iteration.
type Work = Box<dyn FnMut() -> Result<()>>;
type Case = fn(&mut Rng) -> Result<Work>;

const CASES: [(&str, Case); 14] = [
    ("matmul", matmul),
    ("conv_stem", |rng| conv([90, 2, 80, 60], 32, 7, rng)),
    ("conv_mid", |rng| conv([90, 32, 26, 20], 128, 5, rng)),
    ("conv_deep", |rng| conv([90, 128, 8, 6], 512, 5, rng)),
    ("conv_residual", |rng| conv([1, 256, 16, 16], 256, 3, rng)),
    ("conv_transpose", conv_transpose),
    ("batch_norm", batch_norm),
    ("gru", gru),
    ("scan", scan),
    ("lsgan", lsgan),
    ("mambapupil_step", mambapupil_step),
    ("mambapupil_infer", mambapupil_infer),
    ("cyclegan_step", cyclegan_step),
    ("cyclegan_infer", cyclegan_infer),
];

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let mut group = criterion.benchmark_group("cpu");
    group.sampling_mode(SamplingMode::Flat);
    for (name, case) in CASES {
        // Set up on first use, so that a filtered run pays for its own cases only.
        let mut work = None;
        group.bench_function(name, |bencher| {
            let work = work.get_or_insert_with(|| case(&mut Rng::new(0)).expect("the case sets up"));
            bencher.iter(|| work().expect("the case runs"));
        });
    }
    group.finish();
}

fn variable(shape: &[usize], rng: &mut Rng) -> Result<Tensor> {
    Tensor::randn(shape, DType::F32, rng)?.with_grad()
}

fn images(shape: &[usize], rng: &mut Rng) -> Result<Tensor> {
    Tensor::randn(shape, DType::F32, rng)?.channels_last()?.with_grad()
}

fn repeat<T>(mut work: impl FnMut() -> Result<T> + 'static) -> Result<Work> {
    Ok(Box::new(move || work().map(|result| drop(black_box(result)))))
}

fn forward_backward(forward: impl Fn() -> Result<Tensor> + 'static, rng: &mut Rng) -> Result<Work> {
    let result = forward()?;
    let upstream =
        if result.rank() == 4 { images(result.shape(), rng) } else { variable(result.shape(), rng) }?;
    repeat(move || forward()?.backward_with(&upstream))
}

fn matmul(rng: &mut Rng) -> Result<Work> {
    let (a, b) = (variable(&[1024, 1024], rng)?.detach(), variable(&[1024, 1024], rng)?.detach());
    repeat(move || a.matmul(&b))
}

fn conv(shape: [usize; 4], outputs: usize, kernel: usize, rng: &mut Rng) -> Result<Work> {
    let config = ConvConfig::kernel(kernel).padding(kernel / 2).without_bias();
    let (x, layer) = (images(&shape, rng)?, Conv2d::new(shape[1], outputs, config, rng)?);
    forward_backward(move || layer.forward(&x), rng)
}

fn conv_transpose(rng: &mut Rng) -> Result<Work> {
    let config = ConvConfig::kernel(3).stride(2).padding(1).output_padding(1).without_bias();
    let (x, layer) = (images(&[1, 256, 16, 16], rng)?, ConvTranspose2d::new(256, 128, config, rng)?);
    forward_backward(move || layer.forward(&x), rng)
}

fn batch_norm(rng: &mut Rng) -> Result<Work> {
    let config = BatchNormConfig { activation: Activation::Relu, ..Default::default() };
    let (x, layer, mode) =
        (images(&[90, 32, 80, 60], rng)?, BatchNorm::new(32, config)?, Mode::Train(rng.clone()));
    forward_backward(move || layer.forward(&x, &mode), rng)
}

fn gru(rng: &mut Rng) -> Result<Work> {
    let config = GruConfig { bidirectional: true, ..Default::default() };
    let (x, layer) = (variable(&[2, 45, 8192], rng)?, Gru::new(8192, 128, config, rng)?);
    forward_backward(move || Ok(layer.forward(&x, None)?.0), rng)
}

fn scan(rng: &mut Rng) -> Result<Work> {
    let delta = Tensor::rand(&[2, 1024, 512], DType::F32, rng)?.mul(0.1)?.with_grad()?;
    let a = Tensor::rand(&[512, 16], DType::F32, rng)?.mul(-16.0)?.with_grad()?;
    let (u, d) = (variable(&[2, 1024, 512], rng)?, variable(&[512], rng)?);
    let (b, c) = (variable(&[2, 1024, 16], rng)?, variable(&[2, 1024, 16], rng)?);
    let scan =
        move || Ok(u.selective_scan(ScanParameters { delta: &delta, a: &a, b: &b, c: &c, d: &d }, None)?.0);
    forward_backward(scan, rng)
}

fn lsgan(rng: &mut Rng) -> Result<Work> {
    let scores = variable(&[16, 1, 30, 30], rng)?;
    forward_backward(move || scores.lsgan_loss(1.0), rng)
}

/// 5% of the cells are not zero.
fn event_frames(batch: usize, rng: &mut Rng) -> Result<Tensor> {
    Tensor::rand(&[batch, 45, 2, 60, 80], DType::F32, rng)?.dropout(0.95, rng)?.mul(0.05)
}

fn mambapupil_step(rng: &mut Rng) -> Result<Work> {
    let (model, frames) = (MambaPupil::new(MambaPupilConfig::default(), rng)?, event_frames(2, rng)?);
    let (target, mut mode) = (Tensor::rand(&[2, 45, 2], DType::F32, rng)?, Mode::Train(rng.clone()));
    let mut adam = Adam::new(model.parameters(), AdamConfig { learning_rate: 2e-3, ..Default::default() })?;
    repeat(move || adam.step(&model.forward(&frames, &mut mode)?.distance_loss(&target)?.backward()?))
}

fn mambapupil_infer(rng: &mut Rng) -> Result<Work> {
    let (model, frames) = (MambaPupil::new(MambaPupilConfig::default(), rng)?, event_frames(1, rng)?);
    repeat(move || no_grad(|| model.forward(&frames, &mut Mode::Eval)))
}

fn eye_image(rng: &mut Rng) -> Result<Tensor> {
    Tensor::rand(&[1, 3, 64, 64], DType::F32, rng)?.mul(2.0)?.sub(1.0)?.channels_last()
}

fn cyclegan_step(rng: &mut Rng) -> Result<Work> {
    let mut trainer =
        CycleGanTrainer::new(CycleGan::new(CycleGanConfig::default(), rng)?, StepConfig::default())?;
    let (a, b) = (eye_image(rng)?, eye_image(rng)?);
    repeat(move || trainer.step(&a, &b))
}

fn cyclegan_infer(rng: &mut Rng) -> Result<Work> {
    let (generator, image) = (Generator::new(CycleGanConfig::default(), rng)?, eye_image(rng)?);
    repeat(move || no_grad(|| generator.forward(&image, &Mode::Eval)))
}
