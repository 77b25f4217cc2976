//! All that is needed to rebuild a tracker but its weights, and the limits on it.

use serde::{Deserialize, Serialize};

use crate::data::events::{FrameSettings, Representation};
use crate::models::limits::check_sizes;

/// The kernel size and stride of the CNN's two average pools.
pub(super) const POOL_SIZE: usize = 3;

/// The state-space model that follows the GRU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ssm {
    /// A whole Mamba block, as in the authors' code.
    On,
    /// The state-space model of the paper's equations 9 to 14, without projections, convolution and gate.
    Bare,
    /// Nothing.
    Off,
}

/// The output head of the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Head {
    /// The paper's: two numbers from a linear layer.
    Point,
    /// A heat map of the pupil's position, and whether the eye is closed. What it learns in one part of the frame
    /// holds in every other, so it needs far less data.
    HeatMap,
}

/// The parts and sizes of a [`MambaPupil`](super::MambaPupil). The default is the paper's, with 8,591,842
/// parameters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MambaPupilConfig {
    /// The channels after each convolution.
    pub channels: [usize; 3],
    /// The GRU's state in each direction.
    pub hidden: usize,
    /// Whether the GRU also runs backward in time.
    pub two_way: bool,
    /// The state-space model after the GRU.
    pub ssm: Ssm,
    /// The output head.
    pub head: Head,
    /// The width of the layer before the last.
    pub head_width: usize,
    /// The dropout probability after the last convolution.
    pub dropout: f64,
    /// The probability that training drops each of a frame's four horizontal bands.
    pub band_dropout: f64,
}

impl Default for MambaPupilConfig {
    fn default() -> Self {
        Self {
            channels: [32, 128, 512],
            hidden: 128,
            two_way: true,
            ssm: Ssm::On,
            head: Head::Point,
            head_width: 64,
            dropout: 0.5,
            band_dropout: 0.2,
        }
    }
}

/// The paper's network, or a baseline that it is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Architecture {
    /// MambaPupil.
    MambaPupil(MambaPupilConfig),
    /// The baseline of the 3ET+ challenge: 13,985,762 parameters on a voxel grid of 3 bins.
    CnnGru,
    /// The change-based ConvLSTM of Chen et al.: 417,170 parameters on 2 channels.
    ConvLstm,
}

/// A network with its preprocessing. The default is the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackerConfig {
    /// The network.
    pub network: Architecture,
    /// How events become frames.
    pub frames: FrameSettings,
    /// The steps that the network sees at once in training.
    pub window: usize,
    /// The length of a window in tracking, as a multiple of `window`, from 1 to 10.
    pub tracking_factor: usize,
    /// The steps from one window to the next in tracking, or a whole window if that is less.
    pub tracking_stride: usize,
    /// The mean position in the training data, as fractions of the frame, if it is known.
    pub training_mean: Option<[f64; 2]>,
}

impl Default for TrackerConfig {
    fn default() -> Self {
        let network = Architecture::MambaPupil(Default::default());
        let frames = Default::default();
        Self { network, frames, window: 45, tracking_factor: 1, tracking_stride: 10, training_mean: None }
    }
}

impl TrackerConfig {
    /// The same tracker with the network and the frames of the 3ET+ challenge's baseline.
    pub fn cnn_gru(self) -> Self {
        let frames = FrameSettings { representation: Representation::CHALLENGE, ..self.frames };
        Self { network: Architecture::CnnGru, frames, ..self }
    }

    /// The same tracker made causal: its GRU runs one way, and a step's position is that at its end.
    pub fn causal(mut self) -> Self {
        if let Architecture::MambaPupil(network) = &mut self.network {
            network.two_way = false;
        }
        Self { frames: FrameSettings { causal: true, ..self.frames }, ..self }
    }

    /// Whether a [`LiveTracker`](super::LiveTracker) can run it: a MambaPupil whose positions depend on earlier
    /// events alone.
    pub fn is_live(&self) -> bool {
        self.frames.causal && matches!(self.network, Architecture::MambaPupil(network) if !network.two_way)
    }

    /// The network's steps in a second.
    pub fn step_rate(&self) -> f64 {
        1000.0 / f64::from(self.frames.step_ms)
    }

    /// The `per_step` with which [`Tracker::track_sequence`](super::Tracker::track_sequence) gives `rate` positions
    /// a second, or `None` unless that is a multiple of the [step rate](Self::step_rate) up to 1,000.
    pub fn positions_per_step(&self, rate: f64) -> Option<u32> {
        let per_step = rate / self.step_rate();
        let is_possible = per_step >= 1.0 && per_step.fract() == 0.0 && per_step * self.step_rate() <= 1000.0;
        is_possible.then_some(per_step as u32)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.frames.check().map_err(|error| error.to_string())?;
        let FrameSettings { width, height, .. } = self.frames;
        let widest_map = match self.network {
            Architecture::MambaPupil(network) => network.check().map(|()| network.channels[0])?,
            // Their first linear layer grows with the frame.
            Architecture::CnnGru | Architecture::ConvLstm if height < 16 || width * height > 160 * 120 => {
                return Err(format!("the baselines take frames from 20x16 to 160x120, not {width}x{height}"));
            }
            Architecture::CnnGru | Architecture::ConvLstm => 64,
        };
        let window_cells = [self.window, self.tracking_factor, widest_map, height, width]
            .into_iter()
            .fold(1, usize::saturating_mul);
        check_sizes(&[
            ("the window", self.window, 1000),
            ("the tracking factor", self.tracking_factor, 10),
            ("the tracking stride", self.tracking_stride, 1000),
            ("window x channels x frame size", window_cells, 1 << 27),
        ])
    }
}

impl MambaPupilConfig {
    /// The paper's layers, narrow enough to train in a minute or two.
    pub fn small() -> Self {
        Self {
            channels: [16, 16, 32],
            hidden: 32,
            head_width: 32,
            dropout: 0.0,
            band_dropout: 0.0,
            ..Self::default()
        }
    }

    fn check(&self) -> Result<(), String> {
        let Self { channels: [first, second, third], hidden, head_width, dropout, band_dropout, .. } = *self;
        if let Some(share) = [dropout, band_dropout].into_iter().find(|share| !(0.0..1.0).contains(share)) {
            return Err(format!("dropout must be from 0 up to 1, not {share}"));
        }
        check_sizes(&[
            ("the first convolution's channels", first, 256),
            ("the second convolution's channels", second, 1024),
            ("the third convolution's channels", third, 2048),
            ("the hidden size", hidden, 512),
            ("the head's width", head_width, 4096),
        ])
    }
}
