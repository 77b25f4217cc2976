//! Windows of recordings as batches of tensors.

use std::ops::Range;

use super::TrackingRecipe;
use crate::data::events::{Augment, Sequence, Window};
use crate::train::Dataset;
use crate::{Result, Rng, Tensor};

/// Every training window of some sequences, and synthetic ones that may stand in for them.
pub(super) struct TrainingWindows {
    given: Windows,
    synthetic: Windows,
    synthetic_share: f64,
    augments: Vec<Augment>,
}

struct Windows {
    sequences: Vec<Sequence>,
    /// The number of a sequence, and steps of it.
    ranges: Vec<(usize, Range<usize>)>,
}

impl Windows {
    fn new(sequences: Vec<Sequence>, recipe: &TrackingRecipe) -> Result<Self> {
        let mut ranges = Vec::new();
        for (number, sequence) in sequences.iter().enumerate() {
            let own = sequence.window_ranges(recipe.tracker.window, recipe.stride)?;
            ranges.extend(own.into_iter().map(|steps| (number, steps)));
        }
        Ok(Self { sequences, ranges })
    }
}

impl TrainingWindows {
    pub fn new(given: Vec<Sequence>, synthetic: Vec<Sequence>, recipe: &TrackingRecipe) -> Result<Self> {
        Ok(Self {
            given: Windows::new(given, recipe)?,
            synthetic: Windows::new(synthetic, recipe)?,
            synthetic_share: recipe.synthetic_share,
            augments: recipe.augment.iter().copied().collect(),
        })
    }

    fn window(&self, index: usize, rng: &mut Rng) -> Result<Window> {
        let synthetic =
            rng.chance(self.synthetic_share).then(|| rng.choose(&self.synthetic.ranges)).flatten();
        let (source, (number, steps)) =
            synthetic.map_or((&self.given, &self.given.ranges[index]), |range| (&self.synthetic, range));
        source.sequences[*number].augmented_window(steps.clone(), &self.augments, rng)
    }
}

impl Dataset for TrainingWindows {
    fn samples(&self) -> usize {
        self.given.ranges.len()
    }

    /// Frames and targets for each length of window in turn. Padding short windows instead would feed made-up
    /// steps to the norms and to the GRU's backward direction.
    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
        let mut windows =
            indices.iter().map(|&index| tensors(self.window(index, rng)?)).collect::<Result<Vec<_>>>()?;
        windows.sort_by_key(|[frames, _]| frames.numel());
        let groups = windows.chunk_by(|[a, _], [b, _]| a.numel() == b.numel());
        let stacked = |group: &[[Tensor; 2]]| {
            [0, 1].map(|part| Tensor::stack(&group.iter().map(|window| &window[part]).collect::<Vec<_>>(), 0))
        };
        groups.flat_map(stacked).collect()
    }
}

/// The frames, and the targets as `[steps, 3]`: x, y and the closed flag.
fn tensors(Window { shape, frames, targets }: Window) -> Result<[Tensor; 2]> {
    let values: Vec<f32> =
        targets.iter().flat_map(|target| [target.x, target.y, target.closed.into()]).collect();
    Ok([Tensor::from_slice(&frames, &shape)?, Tensor::from_slice(&values, &[targets.len(), 3])?])
}
