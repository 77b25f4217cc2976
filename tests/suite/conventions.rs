//! Axis order, padding, gate order, defaults and key names, against what `tools/fixtures/make.py` recorded.

use std::sync::LazyLock;

use oculograd::nn::{BatchNorm, Module, Param, Weights};
use oculograd::nn::{Conv2d, ConvConfig, ConvTranspose2d, Gru, GruConfig, Linear, Mamba, MambaConfig};
use oculograd::optim::{Adam, AdamConfig, CosineWarmRestarts};
use oculograd::{ConvOptions, Device, Pad, PoolOptions, Result, Rng, Tensor};

use super::harness::{joined, values};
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
    ("selective_scan", |x| scan::run(x).map(|[y, _]| y)),
];

pub fn ops_match_pytorch(device: Device) -> Result<()> {
    OPS.iter().try_for_each(|(name, op)| recorded(name, device).replay(&None::<Param>, op).map(assert_small))
}

pub fn layers_match_pytorch(device: Device) -> Result<()> {
    // The state-space model has its twin inside Mamba's.
    for layer in layers::all()?.iter().filter(|layer| !["dropout", "selective_ssm"].contains(&layer.name)) {
        assert_small(recorded(layer.name, device).replay(&*layer.module, &|x| (layer.forward)(&x[0]))?);
    }
    Ok(())
}

pub fn adam_matches_pytorch(device: Device) -> Result<()> {
    let tuned = AdamConfig { learning_rate: 0.1, betas: [0.5, 0.9], eps: 1e-2, weight_decay: 0.3 };
    for (name, config) in [("adam_default", AdamConfig::default()), ("adam_tuned", tuned)] {
        let (run, params) = (recorded(name, device), vec![Param::new(Tensor::zeros(&[7], device)?)?]);
        run.load(&params)?;
        let mut adam = Adam::new(params.clone(), config)?;
        for gradient in run.operands("upstream")? {
            adam.step(&params[0].tensor().backward_with(&gradient)?)?;
        }
        assert_small(run.gaps("after", &params.weights().tensors));
        assert_small(run.gaps("optimizer", &adam.weights().tensors));
    }
    Ok(())
}

pub fn warm_restarts_match_pytorch(device: Device) -> Result<()> {
    let rates = |growth: u32| {
        let schedule = CosineWarmRestarts { peak: 0.5, floor: 0.1, first_period: 3.0, growth };
        let rates: Vec<f64> =
            (0..50).map(|half_epochs| schedule.rate(f64::from(half_epochs) / 2.0)).collect();
        Ok((growth.to_string(), Tensor::from_slice(&rates, &[50])?))
    };
    assert_small(
        recorded("warm_restarts", device)
            .gaps("output", &[1, 2].map(rates).into_iter().collect::<Result<_>>()?),
    );
    Ok(())
}

pub fn first_weights_have_pytorchs_ranges(device: Device) -> Result<()> {
    let rng = &mut Rng::new(0);
    let layers: [(&str, &dyn Module); 6] = [
        ("init_linear", &Linear::new(30, 400, rng)?),
        ("init_conv2d", &Conv2d::new(6, 400, ConvConfig::kernel(3).groups(2), rng)?),
        ("init_conv_transpose2d", &ConvTranspose2d::new(6, 400, ConvConfig::kernel(3).groups(2), rng)?),
        ("init_batch_norm", &BatchNorm::new(4, Default::default())?),
        ("init_gru", &Gru::new(7, 150, GruConfig::default(), rng)?),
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
