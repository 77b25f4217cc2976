//! Accumulating events into dense frames, from a whole recording or from a live stream.

pub(super) mod canvas;
pub(super) mod cell_map;
mod label_track;
mod sequence;
mod settings;
mod stream;
mod view;

pub(crate) use canvas::Cell;
pub use sequence::{Sequence, Target, Window};
pub use settings::{FrameSettings, Representation};
pub use stream::{FinishedFrame, FrameStream};
pub use view::{Region, View};
