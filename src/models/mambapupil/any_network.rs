//! MambaPupil and its baselines behind one type.

use super::cnn_gru::CnnGru;
use super::conv_lstm::ConvLstm;
use super::network::RecurrentState;
use super::output::Output;
use super::{Architecture, MambaPupil};
use crate::nn::{Mode, Module, Visitor};
use crate::{Result, Rng, Tensor};

/// Each network is a per-frame encoder followed by a temporal decoder. They are separate calls so that tracking
/// encodes a frame only once, however many overlapping windows contain it.
#[derive(Debug)]
pub(super) enum AnyNetwork {
    MambaPupil(Box<MambaPupil>),
    CnnGru(Box<CnnGru>),
    ConvLstm(ConvLstm),
}

impl Module for AnyNetwork {
    fn visit(&self, visitor: &mut Visitor) {
        match self {
            Self::MambaPupil(network) => network.visit(visitor),
            Self::CnnGru(network) => network.visit(visitor),
            Self::ConvLstm(network) => network.visit(visitor),
        }
    }
}

impl AnyNetwork {
    pub fn new(architecture: Architecture, frame: [usize; 3], rng: &mut Rng) -> Result<Self> {
        Ok(match architecture {
            Architecture::MambaPupil(config) => {
                Self::MambaPupil(MambaPupil::for_frames(config, frame, rng)?.into())
            }
            Architecture::CnnGru => Self::CnnGru(CnnGru::new(frame, rng)?.into()),
            Architecture::ConvLstm => Self::ConvLstm(ConvLstm::new(frame, rng)?),
        })
    }

    /// The features of each frame of `[frames, channels, height, width]`, which depend on no other frame.
    pub fn encode(&self, frames: &Tensor, mode: &mut Mode) -> Result<Vec<Tensor>> {
        match self {
            Self::MambaPupil(network) => network.encode(frames, mode),
            Self::CnnGru(network) => Ok(vec![network.encode(frames)?]),
            Self::ConvLstm(_) => Ok(vec![frames.clone()]),
        }
    }

    /// The output for windows of those features, `[batch, time, ..]`. The baselines ignore `state`, and start
    /// from zeros.
    pub fn decode(&self, features: &[Tensor], state: &mut RecurrentState, mode: &mut Mode) -> Result<Output> {
        match self {
            Self::MambaPupil(network) => network.decode(features, state),
            Self::CnnGru(network) => network.decode(&features[0]).map(Output::points),
            Self::ConvLstm(network) => network.decode(&features[0], mode).map(Output::points),
        }
    }
}
