use super::{Conv1d, ConvConfig, Init, Linear, Param};
use crate::device::{DType, Rng};
use crate::error::{Result, ensure};
use crate::tensor::{Pad, ScanParameters, Tensor};

/// The range that the first step sizes are drawn from, evenly in their logarithm.
const FIRST_STEPS: [f64; 2] = [1e-3, 1e-1];

/// The settings of a [`Mamba`] mixer, with the defaults of Gu and Dao's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MambaConfig {
    /// The states of each channel; 16 by default.
    pub states: usize,
    /// The inner width over the outer one; 2 by default.
    pub expand: usize,
    /// The steps that the causal convolution sees; 4 by default.
    pub conv_width: usize,
}

impl Default for MambaConfig {
    fn default() -> Self {
        Self { states: 16, expand: 2, conv_width: 4 }
    }
}

/// Mamba's mixer: a gated selective state-space model that runs forward in time.
#[derive(Debug)]
pub struct Mamba {
    in_proj: Linear,
    conv1d: Conv1d,
    x_proj: Linear,
    dt_proj: Linear,
    out_proj: Linear,
    a_log: Param,
    d: Param,
    config: MambaConfig,
}

crate::module!(Mamba { a_log as "A_log", d as "D", in_proj, conv1d, x_proj, dt_proj, out_proj });

impl Mamba {
    /// A mixer for `width` features. The step sizes pass through `ceil(width / 16)` of them.
    pub fn new(width: usize, config: MambaConfig, rng: &mut Rng) -> Result<Self> {
        ensure!(config.conv_width > 0, "mamba", "the convolution's width must be positive");
        let (inner, rank) = (width.saturating_mul(config.expand), width.div_ceil(16));
        let rates = Tensor::arange(config.states, DType::F32)?.add(1.0)?.log()?;
        let [low, high] = FIRST_STEPS.map(f64::ln);
        let steps = Tensor::rand(&[inner], DType::F64, rng)?.mul(high - low)?.add(low)?.exp()?;
        let before_softplus = steps.exp()?.sub(1.0)?.log()?.to_dtype(DType::F32)?;
        Ok(Self {
            in_proj: Linear::without_bias(width, 2 * inner, rng)?,
            conv1d: Conv1d::new(inner, inner, ConvConfig::kernel(config.conv_width).groups(inner), rng)?,
            x_proj: Linear::without_bias(inner, rank + 2 * config.states, rng)?,
            dt_proj: Linear {
                weight: Init::for_fan_in(rank).param(&[inner, rank], rng)?,
                bias: Some(Param::new(before_softplus)?),
            },
            out_proj: Linear::without_bias(inner, width, rng)?,
            a_log: Param::new(rates.expand(&[inner, config.states])?.contiguous()?)?,
            d: Param::new(Tensor::ones(&[inner], DType::F32)?)?,
            config,
        })
    }

    /// `[batch, time, width]` to the same, from a state of zeros.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x.dims_for::<3>("mamba", "the input")?;
        let ([inner, rank], states) = (self.dt_proj.weight.tensor().dims()?, self.config.states);
        let halves = self.in_proj.forward(x)?.split(&[inner, inner], -1)?;
        let past = halves[0].t()?.pad(&[self.config.conv_width - 1, 0], Pad::Constant(0.0))?;
        let u = self.conv1d.forward(&past)?.t()?.silu()?;
        let selected = self.x_proj.forward(&u)?.split(&[rank, states, states], -1)?;
        let parameters = ScanParameters {
            delta: &self.dt_proj.forward(&selected[0])?.softplus()?,
            a: &self.a_log.tensor().exp()?.neg()?,
            b: &selected[1],
            c: &selected[2],
            d: &self.d.tensor(),
        };
        let (y, _) = u.selective_scan(parameters, None)?;
        self.out_proj.forward(&y.mul(halves[1].silu()?)?)
    }
}
