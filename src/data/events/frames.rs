//! How the events of one step become a frame.

use serde::{Deserialize, Serialize};

use super::{Event, Sensor};
use crate::Result;
use crate::error::ensure;

/// What the cells of a frame hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Representation {
    /// Bina-rep, with channel 0 for darker and 1 for brighter. The step is cut into equal
    /// bins, each of which gives a bit: whether the cell had an event. The earliest is the most significant, and
    /// the number is scaled to `[0, 1]`.
    BinaRep {
        /// The number of bins, from 1 to 16.
        bits: u32,
    },
}

/// All that decides which frames a recording gives. Trained weights need the settings that they were trained with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrameSettings {
    /// What the cells hold. The default is Bina-rep with 4 bits.
    pub representation: Representation,
    /// The length of a step, from 1 to 1,000 ms. With labels it must be a multiple of 10. The default is 50.
    pub step_ms: u32,
    /// The columns that the sensor is scaled to, from 20 to 1,280. The default is 80.
    pub width: usize,
    /// The rows that the sensor is scaled to, from 15 to 960. The default is 60.
    pub height: usize,
}

impl Default for FrameSettings {
    fn default() -> Self {
        Self { representation: Representation::BinaRep { bits: 4 }, step_ms: 50, width: 80, height: 60 }
    }
}

impl FrameSettings {
    /// The channels, rows and columns of a frame.
    pub fn shape(&self) -> [usize; 3] {
        let channels = match self.representation {
            Representation::BinaRep { .. } => 2,
        };
        [channels, self.height, self.width]
    }

    pub(super) fn step_us(&self) -> u64 {
        u64::from(self.step_ms) * 1000
    }

    fn check(&self) -> Result<()> {
        const OP: &str = "FrameSettings";
        let Self { representation: Representation::BinaRep { bits }, step_ms, width, height } = *self;
        ensure!((1..=16).contains(&bits), OP, "Bina-rep takes 1 to 16 bits, not {bits}");
        ensure!((1..=1000).contains(&step_ms), OP, "a step lasts 1 to 1000 ms, not {step_ms}");
        ensure!(
            (20..=1280).contains(&width) && (15..=960).contains(&height),
            OP,
            "frames are 20x15 to 1280x960, not {width}x{height}"
        );
        Ok(())
    }
}

/// A cell of a frame that is not zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cell {
    pub(super) index: u32,
    pub(super) value: f32,
}

/// Makes frames one step at a time, at a cost that follows the number of events and not of cells.
pub(super) struct FrameEncoder {
    settings: FrameSettings,
    sensor: Sensor,
    /// The bits of every cell. All are zero between steps.
    patterns: Vec<u16>,
}

impl FrameEncoder {
    pub(super) fn new(settings: &FrameSettings, sensor: Sensor) -> Result<Self> {
        settings.check()?;
        Ok(Self { settings: *settings, sensor, patterns: vec![0; settings.shape().iter().product()] })
    }

    /// Appends to `cells` the frame of `events`, which are those of the step that begins at `start_us`.
    pub(super) fn encode(&mut self, events: &[Event], start_us: i64, cells: &mut Vec<Cell>) {
        let Representation::BinaRep { bits } = self.settings.representation;
        let first = cells.len();
        for event in events {
            let index = self.cell_index(event);
            if self.patterns[index] == 0 {
                cells.push(Cell { index: index as u32, value: 0.0 });
            }
            let bin = event.t.abs_diff(start_us) * u64::from(bits) / self.settings.step_us();
            self.patterns[index] |= 1 << (bits - 1 - bin as u32);
        }
        let all_bits = ((1u32 << bits) - 1) as f32;
        for cell in &mut cells[first..] {
            cell.value = f32::from(std::mem::take(&mut self.patterns[cell.index as usize])) / all_bits;
        }
    }

    fn cell_index(&self, event: &Event) -> usize {
        let FrameSettings { width, height, .. } = self.settings;
        let column = usize::from(event.x) * width / usize::from(self.sensor.width);
        let row = usize::from(event.y) * height / usize::from(self.sensor.height);
        (usize::from(event.polarity) * height + row) * width + column
    }
}
