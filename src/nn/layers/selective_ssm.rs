use super::Linear;
use crate::device::{DType, Rng};
use crate::error::Result;
use crate::nn::{Init, Param};
use crate::tensor::{ScanParameters, Tensor};

/// The initial step sizes are log-uniform in this range: Mamba's `dt_min` and `dt_max`.
const DT_RANGE: [f64; 2] = [1e-3, 1e-1];

crate::module! {
    /// The selective state-space model at the heart of [`Mamba`](super::Mamba): the step size Δ and the
    /// matrices B and C are functions of the input.
    ///
    /// ```
    /// # use oculograd::{DType, Rng, Tensor, nn::SelectiveSsm};
    /// let ssm = SelectiveSsm::new(8, 16, 2, &mut Rng::new(0))?;
    /// let (y, state) = ssm.forward(&Tensor::ones(&[4, 10, 8], DType::F32)?, None)?;
    /// assert_eq!((y.dims()?, state.dims()?), ([4, 10, 8], [4, 8, 16]));
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct SelectiveSsm {
        a_log as "A_log": Param,
        d as "D": Param,
        x_proj: Linear,
        dt_proj: Linear,
    }
}

impl SelectiveSsm {
    /// A model with `states` for each of `channels`. `rank` is that of the step sizes' projection: `dt_rank`.
    pub fn new(channels: usize, states: usize, rank: usize, rng: &mut Rng) -> Result<Self> {
        let a_log = Tensor::arange(states, DType::F32)?.add(1.0)?.log()?;
        let [low, high] = DT_RANGE.map(f64::ln);
        let dt = Tensor::rand(&[channels], DType::F64, rng)?.mul(high - low)?.add(low)?.exp()?;
        // The inverse of softplus, which `forward` applies.
        let dt_bias = dt.exp()?.sub(1.0)?.log()?.to_dtype(DType::F32)?;
        Ok(Self {
            x_proj: Linear::without_bias(channels, rank.saturating_add(2 * states), rng)?,
            dt_proj: Linear {
                weight: Init::for_fan_in(rank).param(&[channels, rank], rng)?,
                bias: Some(Param::new(dt_bias)?),
            },
            a_log: Param::new(a_log.expand(&[channels, states])?.contiguous()?)?,
            d: Param::new(Tensor::ones(&[channels], DType::F32)?)?,
        })
    }

    /// `[batch, time, channels]` to the same, and the final state. A state is `[batch, channels, states]`, and
    /// zeros if left out.
    pub fn forward(&self, x: &Tensor, state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
        let a_log = self.a_log.tensor();
        let [_, rank] = self.dt_proj.weight.tensor().dims()?;
        let states = a_log.size(1)?;
        let dt_b_c = self.x_proj.forward(x)?.split(&[rank, states, states], -1)?;
        let parameters = ScanParameters {
            delta: &self.dt_proj.forward(&dt_b_c[0])?.softplus()?,
            a: &a_log.exp()?.neg()?,
            b: &dt_b_c[1],
            c: &dt_b_c[2],
            d: &self.d.tensor(),
        };
        x.selective_scan(parameters, state)
    }
}
