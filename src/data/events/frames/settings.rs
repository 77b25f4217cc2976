//! The settings that decide how the events of one step become a frame.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;

/// What the cells of a frame hold. Where channels are polarities, 0 is darker and 1 is brighter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Representation {
    /// Bina-rep. The step is cut into equal bins, each of which gives a bit: whether the cell had an event of
    /// that polarity. The earliest is the most significant, and the number is scaled to `[0, 1]`.
    BinaRep {
        /// The number of bins, from 1 to 16.
        bits: u32,
    },
    /// A voxel grid, with a channel for each bin of time. An event adds 1, or -1 if darker, shared between its
    /// bin and the next by how late in its bin it is.
    Voxel {
        /// The number of bins, from 1 to 16.
        bins: u32,
    },
    /// The number of events of each polarity.
    Frame,
}

impl Representation {
    /// MambaPupil's: Bina-rep with 4 bits.
    pub const PAPER: Self = Self::BinaRep { bits: 4 };
    /// That of the 3ET+ challenge's baseline: a voxel grid of 3 bins.
    pub const CHALLENGE: Self = Self::Voxel { bins: 3 };
}

/// All that decides which frames a recording gives. Trained weights need the settings that they were trained with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrameSettings {
    /// What the cells hold. The default is Bina-rep with 4 bits.
    pub representation: Representation,
    /// The length of a step, from 1 to 1,000 ms. The default is 50.
    pub step_ms: u32,
    /// The columns of a frame, from 20 to 1,280. The default is 80.
    pub width: usize,
    /// The rows of a frame, from 15 to 960. The default is 60.
    pub height: usize,
    /// Whether a step's position is that at its end. By default, as in the paper, it is that at its start, so a
    /// frame shows the future of its position.
    pub causal: bool,
}

impl Default for FrameSettings {
    fn default() -> Self {
        Self { representation: Representation::PAPER, step_ms: 50, width: 80, height: 60, causal: false }
    }
}

impl FrameSettings {
    /// The channels, rows and columns of a frame.
    pub fn shape(&self) -> [usize; 3] {
        let channels = match self.representation {
            Representation::BinaRep { .. } | Representation::Frame => 2,
            Representation::Voxel { bins } => bins as usize,
        };
        [channels, self.height, self.width]
    }

    /// The steps, channels, rows and columns of a window.
    pub(crate) fn window_shape(&self, steps: usize) -> [usize; 4] {
        let [channels, height, width] = self.shape();
        [steps, channels, height, width]
    }

    /// The length of a step in microseconds.
    pub fn step_us(&self) -> u64 {
        u64::from(self.step_ms) * 1000
    }

    /// Fails if a setting is out of its range.
    pub fn check(&self) -> Result<()> {
        const OP: &str = "FrameSettings";
        let Self { step_ms, width, height, .. } = *self;
        if let Representation::BinaRep { bits: bins } | Representation::Voxel { bins } = self.representation {
            ensure!((1..=16).contains(&bins), OP, "a step has 1 to 16 bits or bins, not {bins}");
        }
        ensure!((1..=1000).contains(&step_ms), OP, "a step lasts 1 to 1000 ms, not {step_ms}");
        ensure!(
            (20..=1280).contains(&width) && (15..=960).contains(&height),
            OP,
            "frames are 20x15 to 1280x960, not {width}x{height}"
        );
        Ok(())
    }

    /// Whether each cell fits a byte before it is divided by the [full scale](Self::full_scale).
    pub(crate) fn fits_bytes(&self) -> bool {
        matches!(self.representation, Representation::BinaRep { bits: ..=8 })
    }

    /// What a finished frame's cells have been divided by: for Bina-rep, the number with all bits set.
    pub(crate) fn full_scale(&self) -> f32 {
        match self.representation {
            Representation::BinaRep { bits } => ((1u32 << bits) - 1) as f32,
            Representation::Voxel { .. } | Representation::Frame => 1.0,
        }
    }

    /// The time from a step's start to the instant of its target.
    pub(in crate::data) fn target_offset_us(&self) -> u64 {
        if self.causal { self.step_us() } else { 0 }
    }

    /// The width and the height.
    pub(in crate::data) fn size(&self) -> [f32; 2] {
        [self.width as f32, self.height as f32]
    }
}
