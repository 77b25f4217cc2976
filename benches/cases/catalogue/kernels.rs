//! Single ops: forward and backward, except that `matmul` is forward only.

use oculograd::nn::{BatchNorm, BatchNormConfig, Conv2d, ConvConfig, ConvTranspose2d, Gru, Mode, RnnConfig};
use oculograd::{Activation, Precision, Result, ScanParameters};

use super::setup::{Case, Setup, Work, case, repeat};

/// Input channels, output channels, the input's side, kernel and stride.
const RESNET_18: [[usize; 5]; 11] = [
    [3, 64, 224, 7, 2],
    [64, 64, 56, 3, 1],
    [64, 128, 56, 3, 2],
    [64, 128, 56, 1, 2],
    [128, 128, 28, 3, 1],
    [128, 256, 28, 3, 2],
    [128, 256, 28, 1, 2],
    [256, 256, 14, 3, 1],
    [256, 512, 14, 3, 2],
    [256, 512, 14, 1, 2],
    [512, 512, 7, 3, 1],
];

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        case("matmul", matmul),
        case("conv_stem", |setup| conv(setup, [90, 2, 80, 60], 32, same(7))),
        case("conv_mid", |setup| conv(setup, [90, 32, 26, 20], 128, same(5))),
        case("conv_deep", |setup| conv(setup, [90, 128, 8, 6], 512, same(5))),
        case("conv_residual", |setup| conv(setup, [1, 256, 16, 16], 256, same(3))),
        case("conv_transpose", conv_transpose),
        case("batch_norm", batch_norm),
        case("gru", |setup| gru(setup, 45)),
        case("gru_long", |setup| gru(setup, 450)),
        case("scan", |setup| scan(setup, 1024)),
        case("scan_long", |setup| scan(setup, 10_240)),
        case("lsgan", lsgan),
    ];
    for batch in [1, 16] {
        cases.extend(RESNET_18.map(|[inputs, outputs, side, kernel, stride]| {
            let name = format!("resnet_b{batch}_{inputs}to{outputs}_k{kernel}");
            case(name, move |setup| {
                conv(setup, [batch, inputs, side, side], outputs, same(kernel).stride(stride))
            })
        }));
        cases.push(case(format!("depthwise_b{batch}"), move |setup| {
            conv(setup, [batch, 128, 56, 56], 128, same(3).groups(128))
        }));
    }
    cases
}

fn same(kernel: usize) -> ConvConfig<2> {
    ConvConfig::kernel(kernel).padding(kernel / 2).without_bias()
}

fn matmul(setup: &mut Setup) -> Result<Work> {
    let side = 1024 * setup.scale.min(4);
    let a = setup.variable(&[side, side])?.detach();
    let b = setup.variable(&[side, side])?.detach();
    // This case is plain f32 on both sides, as each library is by default.
    let precision =
        if Precision::current() == Precision::Tf32 { Precision::F32 } else { Precision::current() };
    repeat(move || precision.scope(|| a.matmul(&b)))
}

fn conv(
    setup: &mut Setup,
    [batch, inputs, height, width]: [usize; 4],
    outputs: usize,
    config: ConvConfig<2>,
) -> Result<Work> {
    let x = setup.variable(&[batch * setup.scale, inputs, height, width])?;
    let layer = setup.layer(|rng| Conv2d::new(inputs, outputs, config, rng))?;
    setup.forward_backward(move || layer.forward(&x))
}

fn conv_transpose(setup: &mut Setup) -> Result<Work> {
    let x = setup.variable(&[setup.scale, 256, 16, 16])?;
    let layer =
        setup.layer(|rng| ConvTranspose2d::new(256, 128, same(3).stride(2).output_padding(1), rng))?;
    setup.forward_backward(move || layer.forward(&x))
}

fn batch_norm(setup: &mut Setup) -> Result<Work> {
    let x = setup.variable(&[90 * setup.scale, 32, 80, 60])?;
    let mode = Mode::Train(setup.rng.clone());
    let layer = setup.layer(|_| {
        BatchNorm::new(32, BatchNormConfig { activation: Activation::Relu, ..Default::default() })
    })?;
    setup.forward_backward(move || layer.forward(&x, &mode))
}

fn gru(setup: &mut Setup, time: usize) -> Result<Work> {
    let x = setup.variable(&[2 * setup.scale, time, 8192])?;
    let layer = setup
        .layer(|rng| Gru::new(8192, 128, RnnConfig { bidirectional: true, ..Default::default() }, rng))?;
    setup.forward_backward(move || Ok(layer.forward(&x, None)?.0))
}

fn scan(setup: &mut Setup, time: usize) -> Result<Work> {
    let sequences = [2 * setup.scale, time, 512];
    let shared = [2 * setup.scale, time, 16];
    let delta = setup.uniform(&sequences)?.mul(0.1)?.with_grad()?;
    let a = setup.uniform(&[512, 16])?.mul(-16.0)?.with_grad()?;
    let u = setup.variable(&sequences)?;
    let b = setup.variable(&shared)?;
    let c = setup.variable(&shared)?;
    let d = setup.variable(&[512])?;
    setup.forward_backward(move || {
        Ok(u.selective_scan(ScanParameters { delta: &delta, a: &a, b: &b, c: &c, d: &d }, None)?.0)
    })
}

fn lsgan(setup: &mut Setup) -> Result<Work> {
    let scores = setup.variable(&[16 * setup.scale, 1, 30, 30])?;
    setup.forward_backward(move || scores.lsgan_loss(1.0))
}
