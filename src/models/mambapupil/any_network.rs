//! MambaPupil and its baselines behind one type.

use super::answers::Answers;
use super::cnn_gru::CnnGru;
use super::conv_lstm::ConvLstm;
use super::network::Memory;
use super::{Architecture, MambaPupil};
use crate::nn::{Mode, Module, Visitor};
use crate::{Result, Rng, Tensor};

/// Each works in two halves, so that tracking looks at a frame once however many windows share it.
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

    /// All that can be made of each of `[frames, channels, height, width]` on its own.
    pub fn see(&self, frames: &Tensor, mode: &mut Mode) -> Result<Vec<Tensor>> {
        match self {
            Self::MambaPupil(network) => network.see(frames, mode),
            Self::CnnGru(network) => Ok(vec![network.see(frames)?]),
            Self::ConvLstm(_) => Ok(vec![frames.clone()]),
        }
    }

    /// The answers for `[batch, time, ..]` of that. The baselines start every call afresh.
    pub fn follow(&self, seen: &[Tensor], memory: &mut Memory, mode: &mut Mode) -> Result<Answers> {
        match self {
            Self::MambaPupil(network) => network.follow(seen, memory),
            Self::CnnGru(network) => network.follow(&seen[0]).map(Answers::points),
            Self::ConvLstm(network) => network.follow(&seen[0], mode).map(Answers::points),
        }
    }
}
