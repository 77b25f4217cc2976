//! Drawing events on frames.

use std::ops::DerefMut;

use super::cell_map::CellMap;
use super::{FrameSettings, Representation};
use crate::{Device, Element, Error, Result};

/// The element type of a frame: `f32`, or `u8` where the settings [fit bytes](FrameSettings::fits_bytes).
/// While events are drawn, Bina-rep's bits are a whole number in either.
pub(crate) trait Cell: Element + Into<f32> {
    fn from_f32(value: f32) -> Self;

    /// Floats are divided by the full scale. Bytes stay whole, for the device to divide.
    fn finish(cells: &mut [Self], full_scale: f32);
}

impl Cell for f32 {
    fn from_f32(value: f32) -> Self {
        value
    }

    fn finish(cells: &mut [Self], full_scale: f32) {
        if full_scale != 1.0 {
            cells.iter_mut().for_each(|cell| *cell /= full_scale);
        }
    }
}

impl Cell for u8 {
    fn from_f32(value: f32) -> Self {
        value as u8
    }

    fn finish(_: &mut [Self], _: f32) {}
}

/// The cells of `steps` frames, all zero.
pub(in crate::data) fn zeroed_frames(settings: &FrameSettings, steps: usize) -> Result<Vec<f32>> {
    let count = settings.shape().into_iter().fold(steps, usize::saturating_mul);
    let out_of_memory = |_| Error::out_of_memory(Device::Cpu, count.saturating_mul(size_of::<f32>()));
    let mut cells = Vec::new();
    cells.try_reserve_exact(count).map_err(out_of_memory)?;
    cells.resize(count, 0.0);
    Ok(cells)
}

/// The frames of consecutive steps, in row-major order, while events are drawn on them. It may own its cells, or
/// borrow them from a batch.
#[derive(Debug)]
pub(in crate::data) struct Canvas<Cells> {
    settings: FrameSettings,
    cell_map: CellMap,
    cells: Cells,
}

impl Canvas<Vec<f32>> {
    pub(in crate::data) fn zeroed(settings: &FrameSettings, steps: usize) -> Result<Self> {
        let cells = zeroed_frames(settings, steps)?;
        Ok(Self::new(settings, CellMap::identity(settings.window_shape(steps)), cells))
    }

    /// The frames as they were drawn, not yet divided by the full scale.
    pub(in crate::data) fn cells_mut(&mut self) -> &mut [f32] {
        &mut self.cells
    }
}

impl<C: Cell, Cells: DerefMut<Target = [C]>> Canvas<Cells> {
    /// A canvas on `cells`, which must be all zero. What is drawn lands where `cell_map` puts it.
    pub(in crate::data) fn new(settings: &FrameSettings, cell_map: CellMap, cells: Cells) -> Self {
        Self { settings: *settings, cell_map, cells }
    }

    /// Draws an event that came `elapsed_us` after the first step's start, unless it is off the frame.
    #[inline]
    pub(in crate::data) fn draw(&mut self, elapsed_us: u64, [x, y]: [f32; 2], polarity: bool) {
        let [channels, height, width] = self.settings.shape();
        // Casting through `u32` is faster than casting a float to `usize`.
        let column = x as u32 as usize;
        let row = y as u32 as usize;
        if x < 0.0 || y < 0.0 || column >= width || row >= height {
            return;
        }
        let Some(pixel) = self.cell_map.pixel(row, column) else { return };
        let step_us = self.settings.step_us();
        let step = self.cell_map.step((elapsed_us / step_us) as usize);
        let within_us = elapsed_us % step_us;
        let mut update = |channel: usize, change: &dyn Fn(f32) -> f32| {
            let cell = &mut self.cells[(step * channels + channel) * height * width + pixel];
            *cell = C::from_f32(change((*cell).into()));
        };
        match self.settings.representation {
            Representation::BinaRep { bits } => {
                let bin = (within_us * u64::from(bits) / step_us) as u32;
                update(polarity.into(), &|cell| (cell as u32 | 1 << (bits - 1 - bin)) as f32);
            }
            Representation::Voxel { bins } => {
                let scaled = within_us * u64::from(bins);
                let bin = (scaled / step_us) as usize;
                let fraction = (scaled % step_us) as f32 / step_us as f32;
                let sign = if polarity { 1.0 } else { -1.0 };
                update(bin, &|cell| cell + sign * (1.0 - fraction));
                if bin + 1 < channels {
                    update(bin + 1, &|cell| cell + sign * fraction);
                }
            }
            Representation::Frame => update(polarity.into(), &|cell| cell + 1.0),
        }
    }

    pub(in crate::data) fn finish(mut self) -> Cells {
        C::finish(&mut self.cells, self.settings.full_scale());
        self.cells
    }
}
