//! The augmentations of time: phase, speed and reversal.

use std::ops::Range;

use super::Augment;
use crate::Rng;
use crate::data::events::Sequence;
use crate::data::random::log_uniform;

/// How far a window's start may move either way, in steps.
const MAX_PHASE_STEPS: f64 = 2.5;
const SPEED_RANGE: [f64; 2] = [0.5, 1.5];

/// A linear map between time in a window and the interval of the recording that fills it.
pub(super) struct TimeWarp {
    /// The interval, in microseconds after the recording's first event.
    pub source: Range<u64>,
    window_length_us: u64,
    pub reversed: bool,
}

impl TimeWarp {
    pub fn random(sequence: &Sequence, steps: &Range<usize>, augments: &[Augment], rng: &mut Rng) -> Self {
        let mut start = sequence.step_start_us(steps.start);
        let end = sequence.step_start_us(steps.end);
        let window_length_us = end - start;
        // A plain window may reach past the last label, so an augmented one may too.
        let latest_end = end.max(sequence.span_us());
        let mut length = window_length_us;
        if augments.contains(&Augment::Speed) {
            length = latest_end.min((length as f64 * log_uniform(SPEED_RANGE, rng)) as u64);
            start = (start + window_length_us / 2).saturating_sub(length / 2);
        }
        if augments.contains(&Augment::Phase) {
            let max_shift_us = MAX_PHASE_STEPS * sequence.settings().step_us() as f64;
            start = start.saturating_add_signed(rng.uniform(-max_shift_us, max_shift_us) as i64);
        }
        let start = start.min(latest_end - length);
        let reversed = augments.contains(&Augment::Reverse) && rng.chance(0.5);
        Self { source: start..start + length, window_length_us, reversed }
    }

    fn speed(&self) -> f64 {
        (self.source.end - self.source.start) as f64 / self.window_length_us as f64
    }

    /// From time in the window to time after the recording's first event.
    pub fn source_us(&self, window_us: u64) -> u64 {
        let forward_us = if self.reversed { self.window_length_us - window_us } else { window_us };
        self.source.start + (forward_us as f64 * self.speed()) as u64
    }

    /// From time after the start of the source interval to time in the window.
    #[inline]
    pub fn window_us(&self, elapsed_us: u64) -> u64 {
        let last_us = self.window_length_us - 1;
        let forward_us = last_us.min((elapsed_us as f64 / self.speed()) as u64);
        if self.reversed { last_us - forward_us } else { forward_us }
    }
}
