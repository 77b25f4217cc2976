//! The frames of a whole sequence, kept as their non-zero cells.
//!
//! Training windows overlap, and come again in each epoch. While no augmentation changes the events, scattering these
//! cells costs a fraction of drawing the events anew, and they take less memory than the events do.

use std::ops::Range;

use crate::Result;
use crate::data::events::frames::canvas::Canvas;
use crate::data::events::frames::cell_map::CellMap;
use crate::data::events::{Cell, Sequence};

pub(super) struct SparseFrames {
    /// Ordered by step, then by channel.
    entries: Vec<Entry>,
    /// As the row offsets of a CSR matrix: where each channel of each step starts in `entries`, and then the end.
    starts: Vec<usize>,
    shape: [usize; 3],
}

struct Entry {
    row: u16,
    column: u16,
    /// Not yet divided by the full scale.
    value: f32,
}

impl SparseFrames {
    pub(super) fn new(sequence: &Sequence) -> Result<Self> {
        let shape @ [_, height, width] = sequence.settings().shape();
        let mut canvas = Canvas::zeroed(sequence.settings(), 1)?;
        let mut entries = Vec::new();
        let mut starts = vec![0];
        for step in 0..sequence.steps() {
            sequence.draw_events(&(step..step + 1), &mut canvas);
            for channel in canvas.cells_mut().chunks_exact_mut(height * width) {
                for (index, cell) in channel.iter_mut().enumerate().filter(|(_, cell)| **cell != 0.0) {
                    // Taking the value leaves the canvas blank for the next step.
                    let value = std::mem::take(cell);
                    entries.push(Entry {
                        row: (index / width) as u16,
                        column: (index % width) as u16,
                        value,
                    });
                }
                starts.push(entries.len());
            }
        }
        entries.shrink_to_fit();
        Ok(Self { entries, starts, shape })
    }

    /// Writes the frames of `steps` into `cells`, which are all zero, where `cell_map` puts them.
    pub(super) fn scatter<C: Cell>(&self, steps: Range<usize>, cell_map: &CellMap, cells: &mut [C]) {
        let [channels, height, width] = self.shape;
        for (window_step, step) in steps.enumerate() {
            for channel in 0..channels {
                let source_plane = step * channels + channel;
                let target_plane = cell_map.step(window_step) * channels + channel;
                let plane = &mut cells[target_plane * height * width..][..height * width];
                for entry in &self.entries[self.starts[source_plane]..self.starts[source_plane + 1]] {
                    if let Some(pixel) = cell_map.pixel(entry.row.into(), entry.column.into()) {
                        plane[pixel] = C::from_f32(entry.value);
                    }
                }
            }
        }
    }
}
