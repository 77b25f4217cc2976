//! The training data set of the tracker: augmented windows of recordings, as batches of tensors.

use std::ops::Range;

use rayon::prelude::*;

use super::TrackingRecipe;
use crate::data::events::{Cell, FrameSettings, Sequence, Target, WindowSource};
use crate::train::Dataset;
use crate::{DType, Result, Rng, Tensor};

/// Every training window of some sequences, and synthetic ones that may stand in for them.
pub(super) struct TrainingWindows {
    real: Windows,
    synthetic: Windows,
    synthetic_share: f64,
    settings: FrameSettings,
}

struct Windows {
    sources: Vec<WindowSource>,
    /// Each window: an index into `sources`, and its steps there.
    ranges: Vec<(usize, Range<usize>)>,
}

/// A window of a batch, with its own random generator for augmentation.
struct Sample<'a> {
    source: &'a WindowSource,
    steps: Range<usize>,
    rng: Rng,
}

impl Windows {
    fn new(sequences: Vec<Sequence>, recipe: &TrackingRecipe) -> Result<Self> {
        let mut ranges = Vec::new();
        for (number, sequence) in sequences.iter().enumerate() {
            let own = sequence.window_ranges(recipe.tracker.window, recipe.stride)?;
            let targets = sequence.targets();
            let labelled =
                own.into_iter().filter(|steps| targets[steps.clone()].iter().any(Target::is_known));
            ranges.extend(labelled.map(|steps| (number, steps)));
        }
        let source = |sequence| WindowSource::new(sequence, recipe.augment.iter().copied().collect());
        Ok(Self { sources: sequences.into_par_iter().map(source).collect::<Result<_>>()?, ranges })
    }
}

impl TrainingWindows {
    pub fn new(real: Vec<Sequence>, synthetic: Vec<Sequence>, recipe: &TrackingRecipe) -> Result<Self> {
        Ok(Self {
            real: Windows::new(real, recipe)?,
            synthetic: Windows::new(synthetic, recipe)?,
            synthetic_share: recipe.synthetic_share,
            settings: recipe.tracker.frames,
        })
    }

    /// The frames of a batch as the network takes them. Bytes are scaled here, on their device.
    pub fn dequantize(&self, frames: &Tensor) -> Result<Tensor> {
        match frames.dtype() {
            DType::U8 => frames.to_dtype(DType::F32)?.div(self.settings.full_scale()),
            _ => Ok(frames.clone()),
        }
    }

    fn sample(&self, index: usize, mut rng: Rng) -> Sample<'_> {
        let is_synthetic = rng.chance(self.synthetic_share);
        let (windows, (number, steps)) = match rng.choose(&self.synthetic.ranges) {
            Some(range) if is_synthetic => (&self.synthetic, range),
            _ => (&self.real, &self.real.ranges[index]),
        };
        Sample { source: &windows.sources[*number], steps: steps.clone(), rng }
    }

    /// The frames of windows of one length, and their targets as `[batch, steps, 3]`: x, y and the closed flag.
    fn stack<C: Cell>(&self, samples: &mut [Sample]) -> Result<[Tensor; 2]> {
        let count = samples.len();
        let window @ [steps, ..] = self.settings.window_shape(samples[0].steps.len());
        let mut targets: Vec<Target> = Vec::new();
        let frames = Tensor::from_writer(&[&[count], &window[..]].concat(), |cells: &mut [C]| {
            let windows = cells.par_chunks_mut(window.iter().product()).zip(samples);
            targets = windows
                .flat_map_iter(|(cells, sample)| {
                    sample.source.write(sample.steps.clone(), cells, &mut sample.rng)
                })
                .collect();
            Ok(())
        })?;
        let values: Vec<f32> =
            targets.iter().flat_map(|target| [target.x, target.y, target.closed.into()]).collect();
        Ok([frames, Tensor::from_slice(&values, &[count, steps, 3])?])
    }
}

impl Dataset for TrainingWindows {
    fn samples(&self) -> usize {
        self.real.ranges.len()
    }

    /// Frames and targets for each length of window in turn. Padding short windows instead would feed made-up
    /// steps to the norms and to the GRU's backward direction.
    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
        let mut samples: Vec<Sample> = indices.iter().map(|&index| self.sample(index, rng.split())).collect();
        samples.sort_by_key(|sample| sample.steps.len());
        let mut batch = Vec::new();
        for group in samples.chunk_by_mut(|a, b| a.steps.len() == b.steps.len()) {
            batch.extend(if self.settings.fits_bytes() {
                self.stack::<u8>(group)?
            } else {
                self.stack::<f32>(group)?
            });
        }
        Ok(batch)
    }
}
