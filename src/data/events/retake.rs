//! Augmentations of the events themselves: a window as if it had been filmed another way.

use std::ops::Range;

use super::canvas::{Canvas, Cell, blank_frames};
use super::decoy::Decoy;
use super::rearrangement::Rearrangement;
use super::{Augment, FrameSettings, Sequence, Target, Window};
use crate::data::draws::log_uniform;
use crate::{Result, Rng};

/// How far a window's start may move either way, in steps.
const MAX_PHASE_STEPS: f64 = 2.5;
const SPEEDS: [f64; 2] = [0.5, 1.5];
const MAX_TURN_DEGREES: f64 = 15.0;
const ZOOMS: [f64; 2] = [0.75, 1.33];
const STRETCHES: [f64; 2] = [0.9, 1.1];
/// How near to the frame's edge a warp may put the pupil, as a share of the frame.
const EDGE: f32 = 0.04;
const KEPT_SHARES: [f64; 2] = [0.2, 1.0];
/// Stray events in a step, for each pixel of the frame.
const STRAY_DENSITIES: [f64; 2] = [0.001, 0.03];
/// Flickering light now and then fires this many times as many, all of one polarity.
const FLICKER: f64 = 4.0;
const FLICKER_CHANCE: f64 = 0.1;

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
        let mut frames = blank_frames(self.settings(), steps.len())?;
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
        let on = |augment| augments.contains(&augment);
        let rearrangement = Rearrangement::draw(settings.window_shape(steps.len()), augments, rng);
        let mut canvas = Canvas::new(settings, rearrangement.clone(), cells);
        let clock = Clock::draw(self, &steps, augments, rng);
        let instants = (0..steps.len() as u64).map(|step| step * settings.step_us() + settings.lead_us());
        let mut targets: Vec<Target> =
            instants.map_while(|us| self.target_after(clock.source_us(us))).collect();

        let warp = on(Augment::Affine).then(|| Warp::draw(&targets, settings.size(), rng));
        if let Some(warp) = &warp {
            targets.iter_mut().for_each(|target| *target = warp.target(target));
        }
        let kept = (on(Augment::Noise) && rng.chance(0.5)).then(|| log_uniform(KEPT_SHARES, rng));
        let decoy =
            (on(Augment::Decoy) && rng.chance(0.5)).then(|| Decoy::draw(&targets, settings.size(), rng));
        for (elapsed_us, place, polarity) in self.events(clock.source.clone()) {
            let (window_us, place) =
                (clock.window_us(elapsed_us), warp.as_ref().map_or(place, |warp| warp.place(place)));
            let step = (window_us / settings.step_us()) as usize;
            if kept.is_none_or(|kept| rng.chance(kept))
                && decoy.as_ref().is_none_or(|decoy| !decoy.hides(step, place, rng))
            {
                canvas.draw(window_us, place, polarity != clock.reversed);
            }
        }
        if let Some(decoy) = decoy {
            decoy.add_patch(&mut canvas, settings, rng);
        }
        if on(Augment::Noise) {
            add_strays(&mut canvas, settings, steps.len(), rng);
        }
        canvas.finish();
        rearrangement.move_targets(&mut targets);
        targets
    }
}

/// Which stretch of the recording fills the window, and in which direction.
struct Clock {
    /// Microseconds after the first event.
    source: Range<u64>,
    window_length_us: u64,
    reversed: bool,
}

impl Clock {
    fn draw(sequence: &Sequence, steps: &Range<usize>, augments: &[Augment], rng: &mut Rng) -> Self {
        let (mut start, end) = (sequence.step_start_us(steps.start), sequence.step_start_us(steps.end));
        // A plain window may reach past the last label, so a changed one may too.
        let (window_length_us, limit) = (end - start, end.max(sequence.span_us()));
        let mut length = window_length_us;
        if augments.contains(&Augment::Speed) {
            length = limit.min((length as f64 * log_uniform(SPEEDS, rng)) as u64);
            start = (start + window_length_us / 2).saturating_sub(length / 2);
        }
        if augments.contains(&Augment::Phase) {
            let most_us = MAX_PHASE_STEPS * sequence.settings().step_us() as f64;
            start = start.saturating_add_signed(rng.uniform(-most_us, most_us) as i64);
        }
        let start = start.min(limit - length);
        let reversed = augments.contains(&Augment::Reverse) && rng.chance(0.5);
        Self { source: start..start + length, window_length_us, reversed }
    }

    fn speed(&self) -> f64 {
        (self.source.end - self.source.start) as f64 / self.window_length_us as f64
    }

    /// From time in the window to time after the recording's first event.
    fn source_us(&self, window_us: u64) -> u64 {
        let forward_us = if self.reversed { self.window_length_us - window_us } else { window_us };
        self.source.start + (forward_us as f64 * self.speed()) as u64
    }

    /// From time in the stretch to time in the window.
    fn window_us(&self, elapsed_us: u64) -> u64 {
        let last_us = self.window_length_us - 1;
        let forward_us = last_us.min((elapsed_us as f64 / self.speed()) as u64);
        if self.reversed { last_us - forward_us } else { forward_us }
    }
}

/// An affine map of the frame, in cells.
struct Warp {
    rows: [[f32; 2]; 2],
    shift: [f32; 2],
    frame: [f32; 2],
}

impl Warp {
    /// Mirrors, turns and scales at random, and then shifts to anywhere that keeps the targets in the frame.
    fn draw(targets: &[Target], frame: [f32; 2], rng: &mut Rng) -> Self {
        let (sine, cosine) = rng.uniform(-MAX_TURN_DEGREES, MAX_TURN_DEGREES).to_radians().sin_cos();
        let (zoom, stretch) = (log_uniform(ZOOMS, rng), log_uniform(STRETCHES, rng));
        let mirror = if rng.chance(0.5) { -1.0 } else { 1.0 };
        let (across, down) = (mirror * zoom * stretch, zoom / stretch);
        let rows = [[across * cosine, -down * sine], [across * sine, down * cosine]];
        let mut warp = Self { rows: rows.map(|row| row.map(|x| x as f32)), shift: [0.0; 2], frame };

        let moved: Vec<_> = targets.iter().map(|target| warp.target(target)).map(|t| [t.x, t.y]).collect();
        warp.shift = [0, 1].map(|axis| {
            let along = moved.iter().map(|point| point[axis]);
            let [low, high] = [f32::min, f32::max].map(|pick| along.clone().reduce(pick).unwrap_or(0.5));
            let (least, most) = (EDGE - low, 1.0 - EDGE - high);
            frame[axis] * (least + (most - least) * rng.uniform(0.0, 1.0) as f32)
        });
        warp
    }

    fn place(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| self.rows[axis][0] * x + self.rows[axis][1] * y + self.shift[axis])
    }

    fn target(&self, target: &Target) -> Target {
        let [width, height] = self.frame;
        let [x, y] = self.place([target.x * width, target.y * height]);
        Target { x: x / width, y: y / height, ..*target }
    }
}

fn add_strays(canvas: &mut Canvas<&mut [impl Cell]>, settings: &FrameSettings, steps: usize, rng: &mut Rng) {
    let usual = log_uniform(STRAY_DENSITIES, rng) * (settings.width * settings.height) as f64;
    for step in 0..steps as u64 {
        let flicker = rng.chance(FLICKER_CHANCE).then(|| rng.chance(0.5));
        for _ in 0..(if flicker.is_some() { FLICKER * usual } else { usual }) as usize {
            let within_us = rng.integer(0..=settings.step_us() as usize - 1) as u64;
            let place = settings.size().map(|length| rng.uniform(0.0, length.into()) as f32);
            canvas.draw(
                step * settings.step_us() + within_us,
                place,
                flicker.unwrap_or_else(|| rng.chance(0.5)),
            );
        }
    }
}
