//! Draws a window from its events, with every augmentation applied on the way.

use std::ops::Range;

use super::affine::Affine;
use super::decoy::Decoy;
use super::noise::add_noise_events;
use super::time_warp::TimeWarp;
use super::{Augment, paper};
use crate::data::events::frames::canvas::{Canvas, zeroed_frames};
use crate::data::events::{Cell, Sequence, Target, Window};
use crate::data::random::log_uniform;
use crate::{Result, Rng};

/// The probability that an event survives, in a window where [`Augment::Noise`] drops events.
const KEEP_PROBABILITY_RANGE: [f64; 2] = [0.2, 1.0];

impl Sequence {
    /// A window at or near `steps`, for training: changed at random in each way that `augments` names.
    pub fn augmented_window(
        &self,
        steps: Range<usize>,
        augments: &[Augment],
        rng: &mut Rng,
    ) -> Result<Window> {
        self.check_window(&steps)?;
        let shape = self.settings().window_shape(steps.len());
        let mut frames = zeroed_frames(self.settings(), steps.len())?;
        let targets = self.draw_augmented(steps, augments, &mut frames, rng);
        Ok(Window { shape, frames, targets })
    }

    /// Draws such a window on `cells`, which are all zero, and gives its targets.
    pub(super) fn draw_augmented<C: Cell>(
        &self,
        steps: Range<usize>,
        augments: &[Augment],
        cells: &mut [C],
        rng: &mut Rng,
    ) -> Vec<Target> {
        let settings = self.settings();
        let enabled = |augment| augments.contains(&augment);
        let cell_map = paper::random_cell_map(settings.window_shape(steps.len()), augments, rng);
        let mut canvas = Canvas::new(settings, cell_map.clone(), cells);

        let time_warp = TimeWarp::random(self, &steps, augments, rng);
        let target_times =
            (0..steps.len() as u64).map(|step| step * settings.step_us() + settings.target_offset_us());
        let mut targets: Vec<Target> = target_times
            .map_while(|window_us| self.target_at_elapsed(time_warp.source_us(window_us)))
            .collect();

        let affine = enabled(Augment::Affine).then(|| Affine::random(&targets, settings.size(), rng));
        if let Some(affine) = &affine {
            targets.iter_mut().for_each(|target| *target = affine.map_target(target));
        }
        let drops_events = enabled(Augment::Noise) && rng.chance(0.5);
        let keep_probability = drops_events.then(|| log_uniform(KEEP_PROBABILITY_RANGE, rng));
        let has_decoy = enabled(Augment::Decoy) && rng.chance(0.5);
        let decoy = has_decoy.then(|| Decoy::random(&targets, settings.size(), rng));

        for (elapsed_us, position, polarity) in self.events(time_warp.source.clone()) {
            let window_us = time_warp.window_us(elapsed_us);
            let position = affine.as_ref().map_or(position, |affine| affine.map_point(position));
            let step = (window_us / settings.step_us()) as usize;
            if keep_probability.is_none_or(|probability| rng.chance(probability))
                && decoy.as_ref().is_none_or(|decoy| !decoy.hides(step, position, rng))
            {
                canvas.draw(window_us, position, polarity != time_warp.reversed);
            }
        }
        if let Some(decoy) = decoy {
            decoy.add_patch(&mut canvas, settings, rng);
        }
        if enabled(Augment::Noise) {
            add_noise_events(&mut canvas, settings, steps.len(), rng);
        }
        canvas.finish();
        paper::move_targets(&cell_map, &mut targets);
        targets
    }
}
