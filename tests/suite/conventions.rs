//! Axis order, padding, gate order, defaults and key names, against what `tools/fixtures/make.py` recorded.

use std::sync::LazyLock;

use oculograd::nn::{BatchNorm, Module, Param, Weights};
use oculograd::nn::{Conv2d, ConvConfig, ConvTranspose2d, Gru, Linear, Mamba, MambaConfig, RnnConfig};
use oculograd::nn::{Lstm, MultiheadAttention};
use oculograd::optim::{AdamConfig, CosineWarmRestarts, LinearDecay, Optimizer, OptimizerConfig};
use oculograd::optim::{RateSchedule, SgdConfig, StepDecay, clip_grad_norm};
use oculograd::{Activation, AttentionOptions, BatchNormOptions, CrossEntropyOptions, Interpolation};
use oculograd::{ConvOptions, Device, Pad, PoolOptions, Result, Rng, Tensor};

use super::harness::{joined, tensor, values};
use super::recorded::{Gap, Recorded};
use super::{layers, tables::scan};

/// Built in, so that a test binary can be taken to another machine.
static FIXTURES: LazyLock<Weights> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, include_bytes!("pytorch.safetensors")).unwrap();
    Weights::read(&file).unwrap()
});

fn recorded(name: &str, device: Device) -> Recorded<'_> {
    Recorded { file: &FIXTURES, name, options: device.into() }
}

#[track_caller]
fn assert_small(gaps: Vec<Gap>) {
    assert!(!gaps.is_empty());
    let large: Vec<_> =
        gaps.iter().filter(|gap| gap.size > 1e-5 * gap.scale).map(|gap| (&gap.key, gap.size)).collect();
    assert!(large.is_empty(), "{large:?}");
}

type Op = fn(&[Tensor]) -> Result<Tensor>;

const WINDOWS: PoolOptions = PoolOptions { kernel: [3, 2], stride: [2, 1], padding: [1, 1] };

fn uneven() -> ConvOptions<2> {
    ConvOptions { stride: [2, 3], padding: [1, 2], dilation: [2, 1], groups: 2, ..Default::default() }
}

fn whole(beside: &Tensor, values: &[i64], shape: &[usize]) -> Result<Tensor> {
    Tensor::from_slice(values, shape)?.to_device(beside.device())
}

const OPS: &[(&str, Op)] = &[
    ("conv2d_uneven", |x| x[0].conv2d(&x[1], x.get(2), uneven())),
    ("conv2d_depthwise", |x| x[0].conv2d(&x[1], None, ConvOptions::default().groups(2).padding(1))),
    ("conv_transpose2d_uneven", |x| {
        x[0].conv_transpose2d(&x[1], x.get(2), ConvOptions { output_padding: [1, 2], ..uneven() })
    }),
    ("conv_transpose1d", |x| x[0].conv_transpose1d(&x[1], None, ConvOptions::default().stride(2).padding(1))),
    ("pad_constant", |x| x[0].pad(&[2, 1, 0, 2], Pad::Constant(0.5))),
    ("pad_reflect", |x| x[0].pad(&[2, 1, 0, 2], Pad::Reflect)),
    ("pad_replicate", |x| x[0].pad(&[2, 1, 0, 2], Pad::Replicate)),
    ("pad_circular", |x| x[0].pad(&[2, 1, 0, 2], Pad::Circular)),
    ("avg_pool2d", |x| x[0].avg_pool2d(WINDOWS)),
    ("max_pool2d_with_ties", |x| x[0].max_pool2d(WINDOWS)),
    ("adaptive_avg_pool2d", |x| x[0].adaptive_avg_pool2d([4, 5])),
    ("views", |x| x[0].permute(&[2, 0, 1])?.flip(&[0])?.narrow(2, 1, 2)?.reshape(&[2, 8])?.t()),
    ("joins", |x| Tensor::cat(&[Tensor::stack(x, 1)?.select(-1, -1)?, x[0].split(&[1, 2], 1)?.remove(1)], 1)),
    ("reductions", |x| x[0].sum_over(&[0, -1], true)?.add(x[0].mean_over(&[1], false)?.select(0, 0)?)),
    ("matmul", |x| x[0].matmul(&x[1])),
    ("arithmetic", |x| joined(&[x[0].add(&x[1])?, x[0].sub(&x[1])?, x[0].mul(&x[1])?, x[0].div(&x[1])?])),
    ("smooth", |x| joined(&[x[0].exp()?, x[0].tanh()?, x[0].sigmoid()?, x[0].silu()?, x[0].softplus()?])),
    ("positive", |x| joined(&[x[0].log()?, x[0].sqrt()?, x[0].pow(-1.5)?, x[0].reciprocal()?])),
    ("kinks", |x| joined(&[x[0].abs()?, x[0].sign()?, x[0].relu()?, x[0].leaky_relu(0.2)?])),
    ("mse_loss", |x| x[0].mse_loss(&x[1])),
    ("l1_loss", |x| x[0].l1_loss(&x[1])),
    ("distance_loss", |x| x[0].distance_loss(&x[1])),
    ("lsgan_loss", |x| x[0].lsgan_loss(1.0)),
    ("bce_with_logits", |x| x[0].bce_with_logits(&x[1])),
    ("waves", |x| joined(&[x[0].gelu()?, x[0].gelu_tanh()?, x[0].sin()?, x[0].cos()?])),
    ("softmax", |x| joined(&[x[0].softmax(1)?, x[0].log_softmax(0)?])),
    ("choices_with_ties", |x| {
        let chosen = x[0].le(&x[1])?.where_cond(&x[0], &x[1].mul(2.0)?)?;
        joined(&[x[0].maximum(&x[1])?, x[0].minimum(&x[1])?, x[0].clamp(-1.0, 0.0)?, chosen])
    }),
    ("extrema_with_ties", |x| {
        joined(&[x[0].max()?, x[0].min_over(&[0, 2], false)?, x[0].argmax(2, false)?.to_dtype(x[0].dtype())?])
    }),
    ("spread", |x| joined(&[x[0].var()?, x[0].var_over(&[1], 0, true)?, x[0].cumsum(1)?])),
    ("indices", |x| {
        let (index, rows) = (whole(&x[0], &[2, 0, 2, 1], &[2, 2])?, x[0].narrow(0, 0, 2)?);
        joined(&[
            x[0].gather(1, &index)?,
            x[0].index_select(0, &index.flatten(0, 1)?)?,
            rows.scatter_add(1, &index, &x[1])?,
        ])
    }),
    ("cross_entropy", |x| {
        let weight = tensor(x[0].device(), &[1.0, 2.0, 0.5], &[3])?;
        let options = CrossEntropyOptions { ignore_index: 1, label_smoothing: 0.2, weight: Some(&weight) };
        let plain = x[0].cross_entropy(&whole(&x[0], &[2, -100, 0, 1], &[2, 2])?)?;
        joined(&[plain, x[0].cross_entropy_with(&whole(&x[0], &[2, 0, 0, 1], &[2, 2])?, options)?])
    }),
    ("interpolate", |x| {
        let ways = [Interpolation::Nearest, Interpolation::Bilinear, Interpolation::BilinearAlignCorners];
        let resized =
            ways.into_iter().flat_map(|way| [[9, 3], [1, 14]].map(|size| x[0].interpolate(size, way)));
        joined(&resized.collect::<Result<Vec<_>>>()?)
    }),
    ("attention", |x| {
        let attend = |options| x[0].attention(&x[1], &x[2], options);
        let seen = x[3].gt(0.0)?;
        joined(&[
            attend(AttentionOptions { causal: true, ..Default::default() })?,
            attend(AttentionOptions { mask: Some(&x[3]), scale: Some(0.3), ..Default::default() })?,
            attend(AttentionOptions { mask: Some(&seen), ..Default::default() })?,
        ])
    }),
    ("gradient_penalty", |x| {
        let features = x[0].conv2d(&x[1], None, ConvOptions::default().stride(2).padding(1))?;
        let options = BatchNormOptions { activation: Activation::LeakyRelu(0.2), ..Default::default() };
        let scores = features
            .batch_norm(&x[2], &x[3], options)?
            .output
            .max_pool2d(2)?
            .group_norm(2, &x[2], &x[3], 1e-5)?
            .tanh()?;
        scores.sum()?.grad([&x[0]])?[0].square()?.sum_over(&[1, 2, 3], false)?.sqrt()?.lsgan_loss(1.0)
    }),
    ("selective_scan", |x| scan::run(x).map(|[y, _]| y)),
];

pub fn ops_match_pytorch(device: Device) -> Result<()> {
    OPS.iter().try_for_each(|(name, op)| recorded(name, device).replay(&None::<Param>, op).map(assert_small))
}

pub fn layers_match_pytorch(device: Device) -> Result<()> {
    // The state-space model has its counterpart inside Mamba's.
    for layer in layers::all()?.iter().filter(|layer| !["dropout", "selective_ssm"].contains(&layer.name)) {
        assert_small(recorded(layer.name, device).replay(&*layer.module, &|x| (layer.forward)(&x[0]))?);
    }
    Ok(())
}

fn replay_steps(
    name: &str,
    device: Device,
    config: impl OptimizerConfig,
    max_norm: Option<f64>,
) -> Result<()> {
    let (run, params) = (recorded(name, device), vec![Param::new(Tensor::zeros(&[7], device)?)?]);
    run.load(&params)?;
    let mut optimizer = Optimizer::new(params.clone(), config)?;
    for gradient in run.operands("upstream")? {
        let mut gradients = params[0].tensor().backward_with(&gradient)?;
        max_norm.map(|max_norm| clip_grad_norm(&mut gradients, &params, max_norm)).transpose()?;
        optimizer.step(&gradients)?;
    }
    assert_small(
        [run.gaps("after", &params.weights().tensors), run.gaps("optimizer", &optimizer.weights().tensors)]
            .into_iter()
            .flatten()
            .collect(),
    );
    Ok(())
}

pub fn optimizers_match_pytorch(device: Device) -> Result<()> {
    let tuned = AdamConfig {
        learning_rate: 0.1,
        betas: [0.5, 0.9],
        eps: 1e-2,
        weight_decay: 0.3,
        ..Default::default()
    };
    replay_steps("adam_default", device, AdamConfig::default(), None)?;
    replay_steps("adam_tuned", device, tuned, None)?;
    replay_steps("adamw", device, AdamConfig { learning_rate: 0.5, ..AdamConfig::adamw() }, None)?;
    let heavy = SgdConfig { learning_rate: 0.1, momentum: 0.9, nesterov: false, weight_decay: 0.3 };
    replay_steps("sgd_default", device, SgdConfig::default(), None)?;
    replay_steps("sgd_momentum", device, heavy, None)?;
    replay_steps("sgd_nesterov_clipped", device, SgdConfig { nesterov: true, ..heavy }, Some(2.5))
}

pub fn schedules_match_pytorch(device: Device) -> Result<()> {
    let restarts = |growth| CosineWarmRestarts { peak: 0.5, floor: 0.1, first_period: 6.0, growth };
    let schedules: [(&str, &dyn RateSchedule); 4] = [
        ("restarts", &restarts(1)),
        ("growing_restarts", &restarts(2)),
        ("step", &StepDecay { start: 0.5, factor: 0.3, period: 7.0 }),
        ("warm_linear", &LinearDecay { start: 0.5, end: 0.1, length: 30.0 }.with_warmup(5.0)),
    ];
    let rates = |(name, schedule): (&str, &dyn RateSchedule)| {
        let rates: Vec<f64> = (0..50).map(|step| schedule.rate(step.into())).collect();
        Ok((name.into(), Tensor::from_slice(&rates, &[50])?))
    };
    assert_small(
        recorded("schedules", device)
            .gaps("output", &schedules.into_iter().map(rates).collect::<Result<_>>()?),
    );
    Ok(())
}

pub fn first_weights_have_pytorchs_ranges(device: Device) -> Result<()> {
    let rng = &mut Rng::new(0);
    let layers: [(&str, &dyn Module); 8] = [
        ("init_linear", &Linear::new(30, 400, rng)?),
        ("init_conv2d", &Conv2d::new(6, 400, ConvConfig::kernel(3).groups(2), rng)?),
        ("init_conv_transpose2d", &ConvTranspose2d::new(6, 400, ConvConfig::kernel(3).groups(2), rng)?),
        ("init_batch_norm", &BatchNorm::new(4, Default::default())?),
        ("init_gru", &Gru::new(7, 150, RnnConfig::default(), rng)?),
        ("init_lstm", &Lstm::new(7, 150, RnnConfig::default(), rng)?),
        ("init_attention", &MultiheadAttention::new(40, 4, rng)?),
        ("init_mamba", &Mamba::new(256, MambaConfig::default(), rng)?),
    ];
    let range = |(key, x): (String, Tensor)| {
        let ends = [f64::min, f64::max].map(|end| values(&x).into_iter().reduce(end).unwrap());
        Ok((key, Tensor::from_slice(&ends, &[2])?))
    };
    for (name, layer) in layers {
        let ranges = layer.weights().tensors.into_iter().map(range).collect::<Result<_>>()?;
        let gaps = recorded(name, device).gaps("output", &ranges);
        // The ends of 400 uniform numbers are this near to those of their range.
        assert!(
            gaps.len() == ranges.len() && gaps.iter().all(|gap| gap.size <= 0.04 * gap.scale),
            "{gaps:?}"
        );
    }
    Ok(())
}
