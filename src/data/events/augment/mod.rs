//! Random changes of training windows.

mod affine;
mod decoy;
mod noise;
mod paper;
mod sparse_frames;
mod time_warp;
mod window;
mod window_source;

use serde::{Deserialize, Serialize};

pub(crate) use window_source::WindowSource;

/// A random change of a training window, drawn once for all its steps. Targets follow the frames.
///
/// The first six change events before they are drawn. The others are the paper's: they change the finished
/// frames, each with probability 0.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Augment {
    /// The window starts up to 2.5 steps earlier or later, off the grid, so that every label is learnt from.
    Phase,
    /// Time runs at 0.5 to 1.5 times its speed.
    Speed,
    /// With probability 0.5 time runs backward, and so polarities swap.
    Reverse,
    /// A rotation of up to 15 degrees, a zoom of 0.75 to 1.33, a slight stretch, a shift to anywhere that keeps the
    /// pupil in the frame, and with probability 0.5 a left eye for a right one.
    Affine,
    /// Noise events are added, and with probability 0.5 up to 80% of the real ones are lost.
    Noise,
    /// With probability 0.5, for a part of the window, the events around the pupil fade and a patch beside it fires.
    Decoy,
    /// Circular shifts of 1 to 9 cells, along each axis on its own. Targets wrap with the frames.
    Shift,
    /// A horizontal and a vertical flip, each on its own.
    Flip,
    /// A circular shift of frames and targets by 1 or 2 steps.
    TimeShift,
    /// Event-Cutout: one box, 8 to 15 cells wide and 6 to 11 high, is zero in every step.
    Cutout,
}

impl Augment {
    /// All of the paper's.
    pub const PAPER: [Self; 4] = [Self::Shift, Self::Flip, Self::TimeShift, Self::Cutout];

    /// Whether it changes events before they are drawn.
    fn changes_events(self) -> bool {
        !Self::PAPER.contains(&self)
    }
}
