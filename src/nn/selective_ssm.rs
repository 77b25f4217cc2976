use super::{Init, Linear, Param};
use crate::device::{DType, Rng};
use crate::error::Result;
use crate::tensor::{ScanParameters, Tensor};

/// The range that the first step sizes are drawn from, evenly in their logarithm.
const FIRST_STEPS: [f64; 2] = [1e-3, 1e-1];

crate::module! {
    /// The selective state-space model at the heart of [`Mamba`](super::Mamba): the input itself chooses each step's
    /// size, and how it enters and leaves the states.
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
    /// A model with `states` for each of `channels`. The step sizes pass through `rank` features.
    pub fn new(channels: usize, states: usize, rank: usize, rng: &mut Rng) -> Result<Self> {
        let rates = Tensor::arange(states, DType::F32)?.add(1.0)?.log()?;
        let [low, high] = FIRST_STEPS.map(f64::ln);
        let steps = Tensor::rand(&[channels], DType::F64, rng)?.mul(high - low)?.add(low)?.exp()?;
        let before_softplus = steps.exp()?.sub(1.0)?.log()?.to_dtype(DType::F32)?;
        Ok(Self {
            x_proj: Linear::without_bias(channels, rank.saturating_add(2 * states), rng)?,
            dt_proj: Linear {
                weight: Init::for_fan_in(rank).param(&[channels, rank], rng)?,
                bias: Some(Param::new(before_softplus)?),
            },
            a_log: Param::new(rates.expand(&[channels, states])?.contiguous()?)?,
            d: Param::new(Tensor::ones(&[channels], DType::F32)?)?,
        })
    }

    /// `[batch, time, channels]` to the same, and the final state. A state is `[batch, channels, states]`, and
    /// zeros if left out.
    pub fn forward(&self, x: &Tensor, state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
        let (a_log, [_, rank]) = (self.a_log.tensor(), self.dt_proj.weight.tensor().dims()?);
        let states = a_log.size(1)?;
        let selected = self.x_proj.forward(x)?.split(&[rank, states, states], -1)?;
        let parameters = ScanParameters {
            delta: &self.dt_proj.forward(&selected[0])?.softplus()?,
            a: &a_log.exp()?.neg()?,
            b: &selected[1],
            c: &selected[2],
            d: &self.d.tensor(),
        };
        x.selective_scan(parameters, state)
    }
}
