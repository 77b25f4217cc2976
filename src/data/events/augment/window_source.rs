//! Augmented windows of one sequence, written straight into a batch.

use std::ops::Range;

use super::sparse_frames::SparseFrames;
use super::{Augment, paper};
use crate::data::events::{Cell, Sequence, Target};
use crate::{Result, Rng};

/// Gives what [`Sequence::augmented_window`] gives, by the cheapest way that its augmentations allow.
pub(crate) struct WindowSource {
    sequence: Sequence,
    augments: Vec<Augment>,
    /// The frames, drawn once. `None` if an augmentation changes the events, so that each window must be drawn anew.
    frames: Option<SparseFrames>,
}

impl WindowSource {
    pub(crate) fn new(sequence: Sequence, augments: Vec<Augment>) -> Result<Self> {
        let keeps_events = !augments.iter().any(|augment| augment.changes_events());
        let frames = keeps_events.then(|| SparseFrames::new(&sequence)).transpose()?;
        Ok(Self { sequence, augments, frames })
    }

    /// Writes a window at or near `steps` into `cells`, which are all zero, and gives its targets.
    pub(crate) fn write<C: Cell>(&self, steps: Range<usize>, cells: &mut [C], rng: &mut Rng) -> Vec<Target> {
        let Some(frames) = &self.frames else {
            return self.sequence.draw_augmented(steps, &self.augments, cells, rng);
        };
        let settings = self.sequence.settings();
        let cell_map = paper::random_cell_map(settings.window_shape(steps.len()), &self.augments, rng);
        frames.scatter(steps.clone(), &cell_map, cells);
        C::finish(cells, settings.full_scale());
        let mut targets = self.sequence.window_targets(steps);
        paper::move_targets(&cell_map, &mut targets);
        targets
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::events::{FrameSettings, Representation};
    use crate::data::synthetic;

    #[test]
    fn every_way_gives_the_augmented_window() -> Result<()> {
        let recording = synthetic::recording("eye", 500, &mut Rng::new(0))?;
        let representations = [4, 8, 9].map(|bits| Representation::BinaRep { bits });
        let others = [Representation::CHALLENGE, Representation::Frame];
        let with_events = [&Augment::PAPER[..], &[Augment::Affine, Augment::Noise]].concat();
        for (causal, representation) in
            [false, true].into_iter().cycle().zip([&representations[..], &others].concat())
        {
            let settings = FrameSettings { representation, causal, ..FrameSettings::default() };
            let sequence = Sequence::labelled(&recording, &settings, None)?;
            for augments in [&[][..], &Augment::PAPER, &with_events] {
                let source = WindowSource::new(sequence.clone(), augments.into())?;
                for (seed, steps) in (0..).zip(sequence.window_ranges(3, 1)?) {
                    let window = sequence.augmented_window(steps.clone(), augments, &mut Rng::new(seed))?;
                    assert!(window.frames.iter().any(|&cell| cell != 0.0));

                    let mut floats = vec![0f32; window.frames.len()];
                    assert_eq!(source.write(steps.clone(), &mut floats, &mut Rng::new(seed)), window.targets);
                    assert!(floats == window.frames, "{representation:?} {augments:?}");
                    if settings.fits_bytes() {
                        let mut bytes = vec![0u8; window.frames.len()];
                        source.write(steps, &mut bytes, &mut Rng::new(seed));
                        let scaled = bytes.iter().map(|&byte| f32::from(byte) / settings.full_scale());
                        assert!(scaled.eq(floats), "{representation:?} {augments:?}");
                    }
                }
            }
        }
        Ok(())
    }
}
