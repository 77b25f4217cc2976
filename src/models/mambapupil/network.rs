//! The network: a CNN on each frame, a GRU and a state-space model over time, and a head.

use super::answers::Answers;
use super::heat_map::HeatMapHead;
use super::{Head, MambaPupilConfig, Ssm};
use crate::data::events::FrameSettings;
use crate::nn::{BatchNorm, BatchNormConfig, Conv2d, ConvConfig, Dropout, Gru, Linear, RnnConfig};
use crate::nn::{Mamba, MambaConfig, MambaState, Mode, RmsNorm, SelectiveSsm};
use crate::{Activation, Result, Rng, Tensor, module};

/// The side of both average pools.
pub(super) const POOL: usize = 3;
/// The side of the map that the CNN leaves of each frame.
const CELLS: usize = 4;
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

/// What a one-way network remembers of the steps so far. The default is the start of a recording.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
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
        let (width, mamba) = (hidden * (1 + usize::from(two_way)), MambaConfig::default());
        let gru = RnnConfig { bidirectional: two_way, ..RnnConfig::default() };
        // A heat map needs the second map before it is pooled.
        let (second_pool, outputs) = match head {
            Head::Point => (POOL, 2),
            Head::HeatMap => (1, HeatMapHead::controls(two_way)),
        };
        Ok(Self {
            conv1: ConvBlock::new(frame[0], first, 7, POOL, rng)?,
            conv2: ConvBlock::new(first, second, 5, second_pool, rng)?,
            conv3: ConvBlock::new(second, third, 5, 1, rng)?,
            gru: Gru::new(third * CELLS * CELLS, hidden, gru, rng)?,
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

    /// Frames, `[batch, time, channels, height, width]`, to positions, `[batch, time, 2]`: x and y as shares of
    /// the frame's width and height.
    pub fn forward(&self, frames: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        let seen = in_windows(frames, |frames| self.see(frames, mode))?;
        Ok(self.follow(&seen, &mut Memory::default())?.positions)
    }

    /// The features of each frame on its own: those for the GRU, and those for a heat map.
    pub(super) fn see(&self, frames: &Tensor, mode: &mut Mode) -> Result<Vec<Tensor>> {
        // The published weights see x before y.
        let x = frames.t()?.channels_last()?;
        let fine = self.conv2.forward(&self.conv1.forward(&x, mode)?, mode)?;
        let pooled = if self.heat_map.is_some() { fine.avg_pool2d(POOL)? } else { fine.clone() };
        let coarse = Dropout(self.config.dropout).forward(&self.conv3.forward(&pooled, mode)?, mode)?;
        let mut x = coarse.adaptive_avg_pool2d([CELLS; 2])?;
        if mode.is_training() {
            let bands = Tensor::ones(&[x.size(0)?, 1, 1, CELLS], x.options())?;
            x = x.mul(Dropout(self.config.band_dropout).forward(&bands, mode)?)?;
        }
        let x = x.flatten(1, -1)?;
        match &self.heat_map {
            Some(head) => Ok(vec![x.mul(GRU_INPUT_SCALE)?, head.see(&fine, &coarse, mode)?]),
            None => Ok(vec![x]),
        }
    }

    /// The answers for windows of those features, which go on from `memory`.
    pub(super) fn follow(&self, seen: &[Tensor], memory: &mut Memory) -> Result<Answers> {
        let (mut x, state) = self.gru.forward(&seen[0], memory.gru.as_ref())?;
        memory.gru = Some(state);
        if let (Some(norm), Some(mixer)) = (&self.norm, &self.mixer) {
            let (y, state) = mixer.forward_from(&norm.forward(&x)?, memory.mixer.as_ref())?;
            (x, memory.mixer) = (x.add(y)?, Some(state));
        }
        if let (Some(norm), Some(ssm)) = (&self.norm, &self.bare_ssm) {
            let (y, state) = ssm.forward(&norm.forward(&x)?, memory.bare_ssm.as_ref())?;
            (x, memory.bare_ssm) = (x.add(y)?, Some(state));
        }
        let x = self.out.forward(&self.hidden.forward(&x)?.relu()?)?;
        match &self.heat_map {
            Some(head) => head.follow(&seen[1], &x, &mut memory.heat_map),
            None => Ok(Answers::points(x)),
        }
    }
}

/// Applies `see` to every frame of `[batch, time, ..]`, and gives its results the same two axes.
pub(super) fn in_windows(
    frames: &Tensor,
    see: impl FnOnce(&Tensor) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let [batch, time, _, _, _] = frames.dims()?;
    let seen = see(&frames.flatten(0, 1)?)?;
    seen.iter().map(|part| part.reshape(&[&[batch, time], &part.shape()[1..]].concat())).collect()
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
