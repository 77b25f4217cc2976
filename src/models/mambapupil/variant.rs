//! The trackers that the tables of the paper compare.

use super::{Architecture, Ssm, TrackingRecipe};
use crate::data::events::{Augment, Representation};

/// How a run of the paper's comparisons differs from its own method.
///
/// ```
/// use oculograd::models::mambapupil::{Architecture, TrackingRecipe, Variant};
///
/// let recipe = Variant::ConvLstm(30).recipe(&TrackingRecipe::paper());
/// assert_eq!((recipe.tracker.network, recipe.stride), (Architecture::ConvLstm, 30));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    /// The paper's network, with this stride between training windows.
    MambaPupil(usize),
    /// The baseline of the 3ET+ challenge, with this stride.
    CnnGru(usize),
    /// The change-based ConvLSTM, with this stride.
    ConvLstm(usize),
    /// The GRU runs forward in time only.
    OneWay,
    /// The GRU runs forward only, and no state-space model follows it.
    OneWayWithoutSsm,
    /// No state-space model follows the GRU.
    WithoutSsm,
    /// A voxel grid of 4 bins in place of Bina-rep.
    Voxel,
    /// Event counts in place of Bina-rep.
    Frame,
    /// One augmentation is left out.
    Without(Augment),
}

impl Variant {
    /// The stride of the variants that do not name one.
    pub const DEFAULT_STRIDE: usize = 10;

    /// A name for its run, such as `CnnGru-30`.
    pub fn name(self) -> String {
        format!("{self:?}").replace('(', "-").replace(')', "")
    }

    /// `base` with this variant's change. It should be [`TrackingRecipe::paper`], or a shorter form of that.
    pub fn recipe(self, base: &TrackingRecipe) -> TrackingRecipe {
        let stride = match self {
            Self::MambaPupil(stride) | Self::CnnGru(stride) | Self::ConvLstm(stride) => stride,
            _ => Self::DEFAULT_STRIDE,
        };
        let mut recipe = TrackingRecipe { stride, ..base.clone() };
        let tracker = &mut recipe.tracker;
        if let Architecture::MambaPupil(network) = &mut tracker.network {
            network.two_way = !matches!(self, Self::OneWay | Self::OneWayWithoutSsm);
            network.ssm =
                if matches!(self, Self::WithoutSsm | Self::OneWayWithoutSsm) { Ssm::Off } else { Ssm::On };
        }
        match self {
            Self::CnnGru(_) => *tracker = tracker.cnn_gru(),
            Self::ConvLstm(_) => tracker.network = Architecture::ConvLstm,
            Self::Voxel => tracker.frames.representation = Representation::Voxel { bins: 4 },
            Self::Frame => tracker.frames.representation = Representation::Frame,
            Self::Without(augment) => recipe.augment.retain(|&kept| kept != augment),
            Self::MambaPupil(_) | Self::OneWay | Self::OneWayWithoutSsm | Self::WithoutSsm => {}
        }
        recipe
    }
}
