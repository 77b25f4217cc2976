//! Windows of recordings as batches of tensors.

use std::ops::Range;

use crate::data::events::{Augmentation, Sequence, Window};
use crate::train::Dataset;
use crate::{Result, Rng, Tensor};

/// Every training window of some sequences.
pub(super) struct TrainingWindows {
    sequences: Vec<Sequence>,
    /// The number of a sequence, and steps of it.
    windows: Vec<(usize, Range<usize>)>,
    augmentation: Augmentation,
}

impl TrainingWindows {
    pub fn new(
        sequences: Vec<Sequence>,
        length: usize,
        stride: usize,
        augmentation: Augmentation,
    ) -> Result<Self> {
        let mut windows = Vec::new();
        for (number, sequence) in sequences.iter().enumerate() {
            windows.extend(sequence.window_ranges(length, stride)?.into_iter().map(|steps| (number, steps)));
        }
        Ok(Self { sequences, windows, augmentation })
    }
}

impl Dataset for TrainingWindows {
    fn samples(&self) -> usize {
        self.windows.len()
    }

    /// Frames and targets for each length of window in turn. Padding short windows instead would feed made-up
    /// steps to the norms and to the GRU's backward direction.
    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
        let mut windows = Vec::new();
        for (number, steps) in indices.iter().map(|&index| &self.windows[index]) {
            let mut window = self.sequences[*number].window(steps.clone())?;
            self.augmentation.apply(&mut window, rng);
            windows.push(window);
        }
        windows.sort_by_key(|window| window.shape);
        let groups = windows.chunk_by(|a, b| a.shape == b.shape);
        groups.flat_map(|group| [stack_frames(group), stack_targets(group)]).collect()
    }
}

/// `[windows, steps, channels, height, width]` of one or more windows of one shape.
pub(super) fn stack_frames(windows: &[Window]) -> Result<Tensor> {
    let frames = windows.iter().map(|window| Tensor::from_slice(&window.frames, &window.shape));
    Tensor::stack(&frames.collect::<Result<Vec<_>>>()?, 0)
}

fn stack_targets(windows: &[Window]) -> Result<Tensor> {
    let targets = windows.iter().flat_map(|window| &window.targets).flat_map(|target| [target.x, target.y]);
    Tensor::from_slice(&targets.collect::<Vec<_>>(), &[windows.len(), windows[0].targets.len(), 2])
}
