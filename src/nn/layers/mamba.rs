use super::{Conv1d, ConvConfig, Linear, SelectiveSsm};
use crate::device::Rng;
use crate::error::{Result, ensure};
use crate::tensor::{Pad, Tensor};

/// The settings of a [`Mamba`] mixer, with the defaults of Gu and Dao's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MambaConfig {
    /// The states of each channel; 16 by default.
    pub states: usize,
    /// The expansion factor, from the model's width to the inner one; 2 by default.
    pub expand: usize,
    /// The steps that the causal convolution sees; 4 by default.
    pub conv_width: usize,
}

impl Default for MambaConfig {
    fn default() -> Self {
        Self { states: 16, expand: 2, conv_width: 4 }
    }
}

/// The recurrent state of a [`Mamba`] mixer.
#[derive(Clone, Debug)]
pub struct MambaState {
    /// The convolution's latest inputs: `[batch, inner, conv_width - 1]`.
    pub conv: Tensor,
    /// The scan's states: `[batch, inner, states]`.
    pub scan: Tensor,
}

crate::module! {
    /// Mamba's mixer: a gated selective state-space model that runs forward in time.
    ///
    /// ```
    /// use oculograd::nn::{Mamba, MambaConfig};
    /// use oculograd::{DType, Rng, Tensor};
    ///
    /// let rng = &mut Rng::new(0);
    /// let mamba = Mamba::new(8, MambaConfig::default(), rng)?;
    /// let x = Tensor::randn(&[2, 5, 8], DType::F32, rng)?;
    /// let whole = mamba.forward(&x)?;
    /// let mut state = None;
    /// for time in 0..5 {
    ///     let y = mamba.step(&x.select(1, time)?, &mut state)?;
    ///     assert!(y.l1_loss(&whole.select(1, time)?)?.item()? < 1e-6);
    /// }
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Mamba {
        ssm as "": SelectiveSsm,
        in_proj: Linear,
        conv1d: Conv1d,
        out_proj: Linear,
        config as _: MambaConfig,
    }
}

impl Mamba {
    /// A mixer for `width` features. The projection of the step sizes has rank `ceil(width / 16)`.
    pub fn new(width: usize, config: MambaConfig, rng: &mut Rng) -> Result<Self> {
        ensure!(config.conv_width > 0, "mamba", "the convolution's width must be positive");
        let inner = width.saturating_mul(config.expand);
        Ok(Self {
            ssm: SelectiveSsm::new(inner, config.states, width.div_ceil(16), rng)?,
            in_proj: Linear::without_bias(width, 2 * inner, rng)?,
            conv1d: Conv1d::new(inner, inner, ConvConfig::kernel(config.conv_width).groups(inner), rng)?,
            out_proj: Linear::without_bias(inner, width, rng)?,
            config,
        })
    }

    /// `[batch, time, width]` to the same, from a state of zeros.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        Ok(self.forward_from(x, None)?.0)
    }

    /// One step, from `[batch, width]` to the same, at a cost that does not grow with the steps before it. `state`
    /// is `None` at the start, and is brought up to date.
    pub fn step(&self, x: &Tensor, state: &mut Option<MambaState>) -> Result<Tensor> {
        x.dims_for::<2>("mamba", "the input of a step")?;
        let (y, next) = self.forward_from(&x.unsqueeze(1)?, state.as_ref())?;
        *state = Some(next);
        y.squeeze(1)
    }

    /// Like [`forward`](Self::forward), but starts from `state`, and also returns the final state. A sequence gives
    /// the same result however it is split into calls.
    pub fn forward_from(&self, x: &Tensor, state: Option<&MambaState>) -> Result<(Tensor, MambaState)> {
        let [_, time, _] = x.dims_for("mamba", "the input")?;
        let history_len = self.config.conv_width - 1;
        let projected = self.in_proj.forward(x)?;
        let halves = projected.split(&[projected.size(-1)? / 2; 2], -1)?;
        let x_inner = &halves[0];
        let gate = &halves[1];
        // The causal convolution needs the inputs of earlier steps in front, or zeros at the start.
        let conv_input = match state {
            Some(MambaState { conv, .. }) => {
                conv.expect_shape("mamba", "the state", &[x.size(0)?, x_inner.size(-1)?, history_len])?;
                Tensor::cat(&[conv, &x_inner.t()?], -1)?
            }
            None => x_inner.t()?.pad(&[history_len, 0], Pad::Constant(0.0))?,
        };
        let u = self.conv1d.forward(&conv_input)?.t()?.silu()?;
        let (y, scan) = self.ssm.forward(&u, state.map(|state| &state.scan))?;
        let state = MambaState { conv: conv_input.narrow(-1, time, history_len)?, scan };
        let gated = y.mul(gate.silu()?)?;
        Ok((self.out_proj.forward(&gated)?, state))
    }
}
