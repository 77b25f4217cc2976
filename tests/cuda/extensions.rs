//! A kernel from outside the crate, alone and in a captured step.

#![allow(unsafe_code)]

use std::sync::Arc;

use oculograd::nn::{
    AttentionMasks, CapturedStep, Embedding, LayerNorm, Mode, Module, MultiheadAttention, recompute,
};
use oculograd::optim::{Sgd, SgdConfig, clip_grad_norm};
use oculograd::{CudaKernel, CustomOp, DType, Device, KernelArgument, Result, Rng, Tensor, detect_nan};

use crate::driver::{in_own_simulator, on_gpu};
use crate::snake::Snake;
use crate::suite::harness::{Target, assert_refused, bits, normal, places, row};

#[test]
fn the_examples_kernel_agrees_with_its_cpu_half() {
    let snake = |shape: &[usize]| row(&[normal(shape)], |x| Snake.apply([&x[0]]));
    [snake(&[5]), snake(&[5]).differentiated()].iter().for_each(|row| row.check_reference().unwrap());
    on_gpu(|device| {
        let rows = [&[3, 101][..], &[], &[0]].map(|shape| row(&[normal(shape)], |x| Snake.apply([&x[0]])));
        Target::new(device, DType::F32).check(&rows)
    });
}

#[test]
fn a_kernel_that_cannot_run_is_an_error() {
    in_own_simulator(&[], |device| {
        let ptx = include_str!("../../examples/custom_op/snake.ptx");
        let x = Tensor::ones(&[1], Device::Cpu)?;
        let launch = |kernel: CudaKernel, x: &Tensor, device: Device| {
            // SAFETY: these are the parameters of the one kernel that there is.
            unsafe {
                kernel.launch(&[1], device.into(), 1, &[KernelArgument::Tensor(x), KernelArgument::I32(1)])
            }
        };
        let snake = CudaKernel::new(ptx, "snake");
        let on_device = x.to_device(device)?;
        assert_refused(launch(snake, &x, Device::Cpu), &["snake needs a GPU"]);
        assert_refused(launch(snake, &x, device), &["snake", "cpu"]);
        assert_refused(launch(snake.with_block(2048, 0), &on_device, device), &["2048"]);
        assert_refused(launch(CudaKernel::new(ptx, "adder"), &on_device, device), &["loading adder"]);
        assert_refused(launch(CudaKernel::new("not\0PTX", "snake"), &on_device, device), &["NUL"]);
        oculograd_simulator::take_faults();
        [16 << 10, 64 << 10, 0]
            .into_iter()
            .try_for_each(|shared| launch(snake.with_block(32, shared), &on_device, device).map(drop))
    });
}

/// The losses of a few steps. In the last, a token is out of range.
fn train_on_tokens(device: Device, captured: bool) -> Result<Vec<Result<Tensor>>> {
    let rng = &mut Rng::new(0);
    let table = Embedding::new(5, 4, rng)?;
    let norm = LayerNorm::new(4)?;
    let attention = Arc::new(MultiheadAttention { dropout: 0.2, ..MultiheadAttention::new(4, 2, rng)? });
    let model: [&dyn Module; 3] = [&table, &norm, &attention];
    model.to_device(device)?;
    let mut sgd =
        Sgd::new(model.parameters(), SgdConfig { learning_rate: 0.1, momentum: 0.9, ..Default::default() })?;
    let mut step = |inputs: &[Tensor], rng| {
        let x = Snake.apply([&norm.forward(&table.forward(&inputs[0])?)?])?;
        let attention = attention.clone();
        let y = recompute(&mut Mode::Train(rng), move |mode| {
            attention.forward(&x, AttentionMasks::CAUSAL, mode)
        })?;
        let loss = y.linear(&table.weight.tensor(), None)?.transpose(1, 2)?.cross_entropy(&inputs[0])?;
        let mut gradients = loss.backward()?;
        clip_grad_norm(&mut gradients, &model, 0.5)?;
        sgd.step(&gradients).map(|()| vec![loss])
    };
    let mut graph = CapturedStep::new();
    let tokens = places(&[2, 6], 5, &Tensor::zeros(&[], device)?)?;
    let run = |number: u64| {
        let batch = [tokens.add(if number == 4 { 3.0 } else { 0.0 })?];
        let rng = Rng::new(number);
        Ok(if captured { graph.run(&batch, rng, &mut step) } else { step(&batch, rng) }?.remove(0))
    };
    Ok((0..5).map(run).collect())
}

#[test]
fn a_transformer_step_replays_and_a_stray_token_is_never_silent() {
    on_gpu(|device| {
        let mut eager = train_on_tokens(device, false)?;
        let mut replayed = train_on_tokens(device, true)?;
        assert_refused(eager.remove(4), &["embedding", "out of range"]);
        assert_refused(replayed.remove(4)?.item(), &["embedding", "out of range", "replayed"]);
        eager.into_iter().zip(replayed).try_for_each(|(eager, replayed)| {
            assert_eq!(bits(&eager?), bits(&replayed?));
            Ok(())
        })
    });
}

#[test]
fn a_captured_step_runs_eagerly_in_the_search_for_a_nan() {
    on_gpu(|device| {
        let mut graph = CapturedStep::new();
        let mut log = |value| {
            graph.run(&[Tensor::full(&[], value, device)?], Rng::new(0), |x, _| Ok(vec![x[0].log()?]))
        };
        (0..3).try_for_each(|_| log(1.0).map(drop))?;
        assert_refused(detect_nan(|| log(-1.0)), &["log made a NaN"]);
        Ok(())
    });
}
