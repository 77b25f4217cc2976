//! The network: a CNN on each frame, a GRU and a state-space model over time, and a head.

use super::config::POOL_SIZE;
use super::heat_map::HeatMapHead;
use super::output::Output;
use super::{Head, MambaPupilConfig, Ssm};
use crate::data::events::FrameSettings;
use crate::nn::{BatchNorm, BatchNormConfig, Conv2d, ConvConfig, Dropout, Gru, Linear, RnnConfig};
use crate::nn::{Mamba, MambaConfig, MambaState, Mode, RmsNorm, SelectiveSsm};
use crate::{Activation, Result, Rng, Tensor, module};

/// The side of each frame's feature map after the adaptive pool.
const POOLED_SIDE: usize = 4;
/// Adam moves each of the GRU's thousands of input weights by about its rate, which together would saturate the
/// gates in a few steps. The paper's head is left as it was published.
const GRU_INPUT_SCALE: f64 = 0.05;

module! {
    /// The pupil tracker. Its keys are those of the published weights.
    ///
    /// ```
    /// use oculograd::models::mambapupil::{MambaPupil, MambaPupilConfig};
    /// use oculograd::{DType, Rng, Tensor, nn::Mode};
    ///
    /// let network = MambaPupil::new(MambaPupilConfig::small(), &mut Rng::new(0))?;
    /// let frames = Tensor::zeros(&[1, 5, 2, 60, 80], DType::F32)?;
    /// assert_eq!(network.forward(&frames, &mut Mode::Eval)?.shape(), [1, 5, 2]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct MambaPupil {
        conv1: ConvBlock,
        conv2: ConvBlock,
        conv3: ConvBlock,
        gru: Gru,
        norm as "mamba.norm": Option<RmsNorm>,
        mixer as "mamba.mixer": Option<Mamba>,
        bare_ssm as "mamba.ssm": Option<SelectiveSsm>,
        hidden as "fc.0": Linear,
        out as "fc.2": Linear,
        heat_map: Option<HeatMapHead>,
        config as _: MambaPupilConfig,
    }
}

/// The hidden states that a one-way network carries from one call to the next. The default is the start of a recording.
#[derive(Clone, Debug, Default)]
pub(super) struct RecurrentState {
    gru: Option<Tensor>,
    mixer: Option<MambaState>,
    bare_ssm: Option<Tensor>,
    heat_map: Option<Tensor>,
}

impl MambaPupil {
    /// A network with random weights, for the paper's frames.
    pub fn new(config: MambaPupilConfig, rng: &mut Rng) -> Result<Self> {
        Self::for_frames(config, FrameSettings::default().shape(), rng)
    }

    /// A network with random weights, for frames of shape `[channels, height, width]`.
    pub(super) fn for_frames(config: MambaPupilConfig, frame: [usize; 3], rng: &mut Rng) -> Result<Self> {
        let MambaPupilConfig { channels: [first, second, third], hidden, two_way, ssm, head, .. } = config;
        let width = hidden * (1 + usize::from(two_way));
        let mamba = MambaConfig::default();
        let gru = RnnConfig { bidirectional: two_way, ..RnnConfig::default() };
        // A heat-map head needs the second convolution's output before its pool, so `encode` pools it separately.
        let (second_pool, outputs) = match head {
            Head::Point => (POOL_SIZE, 2),
            Head::HeatMap => (1, HeatMapHead::control_count(two_way)),
        };
        Ok(Self {
            conv1: ConvBlock::new(frame[0], first, 7, POOL_SIZE, rng)?,
            conv2: ConvBlock::new(first, second, 5, second_pool, rng)?,
            conv3: ConvBlock::new(second, third, 5, 1, rng)?,
            gru: Gru::new(third * POOLED_SIDE * POOLED_SIDE, hidden, gru, rng)?,
            norm: (ssm != Ssm::Off).then(|| RmsNorm::new(width, 1e-5)).transpose()?,
            mixer: (ssm == Ssm::On).then(|| Mamba::new(width, mamba, rng)).transpose()?,
            bare_ssm: (ssm == Ssm::Bare)
                .then(|| SelectiveSsm::new(width, mamba.states, width.div_ceil(16), rng))
                .transpose()?,
            hidden: Linear::new(width, config.head_width, rng)?,
            out: Linear::new(config.head_width, outputs, rng)?,
            heat_map: (head == Head::HeatMap).then(|| HeatMapHead::new(&config, frame, rng)).transpose()?,
            config,
        })
    }

    /// Frames, `[batch, time, channels, height, width]`, to positions, `[batch, time, 2]`: x and y as fractions of
    /// the frame's width and height.
    pub fn forward(&self, frames: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        let features = time_distributed(frames, |frames| self.encode(frames, mode))?;
        Ok(self.decode(&features, &mut RecurrentState::default())?.positions)
    }

    /// The CNN on each frame. It gives the input of the GRU and, for a heat-map head, that head's feature maps.
    pub(super) fn encode(&self, frames: &Tensor, mode: &mut Mode) -> Result<Vec<Tensor>> {
        // The published weights expect `[width, height]`.
        let x = frames.t()?.channels_last()?;
        let fine = self.conv2.forward(&self.conv1.forward(&x, mode)?, mode)?;
        let pooled = if self.heat_map.is_some() { fine.avg_pool2d(POOL_SIZE)? } else { fine.clone() };
        let coarse = Dropout(self.config.dropout).forward(&self.conv3.forward(&pooled, mode)?, mode)?;
        let mut x = coarse.adaptive_avg_pool2d([POOLED_SIDE; 2])?;
        if mode.is_training() {
            let bands = Tensor::ones(&[x.size(0)?, 1, 1, POOLED_SIDE], x.options())?;
            x = x.mul(Dropout(self.config.band_dropout).forward(&bands, mode)?)?;
        }
        let x = x.flatten(1, -1)?;
        match &self.heat_map {
            Some(head) => Ok(vec![x.mul(GRU_INPUT_SCALE)?, head.encode(&fine, &coarse, mode)?]),
            None => Ok(vec![x]),
        }
    }

    /// The recurrent layers and the head, on windows of those features. They start from `state`, and update it.
    pub(super) fn decode(&self, features: &[Tensor], state: &mut RecurrentState) -> Result<Output> {
        let (mut x, gru_state) = self.gru.forward(&features[0], state.gru.as_ref())?;
        state.gru = Some(gru_state);
        if let (Some(norm), Some(mixer)) = (&self.norm, &self.mixer) {
            let (y, mixer_state) = mixer.forward_from(&norm.forward(&x)?, state.mixer.as_ref())?;
            x = x.add(y)?;
            state.mixer = Some(mixer_state);
        }
        if let (Some(norm), Some(ssm)) = (&self.norm, &self.bare_ssm) {
            let (y, ssm_state) = ssm.forward(&norm.forward(&x)?, state.bare_ssm.as_ref())?;
            x = x.add(y)?;
            state.bare_ssm = Some(ssm_state);
        }
        let x = self.out.forward(&self.hidden.forward(&x)?.relu()?)?;
        match &self.heat_map {
            Some(head) => head.decode(&features[1], &x, &mut state.heat_map),
            None => Ok(Output::points(x)),
        }
    }
}

/// Applies `encode` to every frame of `[batch, time, ..]`, and restores those two axes in its results.
pub(super) fn time_distributed(
    frames: &Tensor,
    encode: impl FnOnce(&Tensor) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let [batch, time, _, _, _] = frames.dims()?;
    let features = encode(&frames.flatten(0, 1)?)?;
    features.iter().map(|part| part.reshape(&[&[batch, time], &part.shape()[1..]].concat())).collect()
}

module! {
    /// Convolution, batch norm, ReLU and an average pool.
    #[derive(Debug)]
    struct ConvBlock {
        conv as "0": Conv2d,
        norm as "1": BatchNorm,
    }
}

impl ConvBlock {
    fn new(inputs: usize, outputs: usize, kernel: usize, avg_pool: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            conv: Conv2d::new(inputs, outputs, ConvConfig::kernel(kernel).padding(kernel / 2), rng)?,
            norm: BatchNorm::new(
                outputs,
                BatchNormConfig { activation: Activation::Relu, avg_pool, ..Default::default() },
            )?,
        })
    }

    fn forward(&self, x: &Tensor, mode: &Mode) -> Result<Tensor> {
        self.norm.forward(&self.conv.forward(x)?, mode)
    }
}
