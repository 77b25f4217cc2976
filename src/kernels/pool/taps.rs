//! Which positions of the operand each position of a result reads, for the CPU's kernels.

use std::borrow::Cow;
use std::ops::Range;

use super::{Axis, Windows};

/// The longest table. A longer axis is worked on in pieces, so that tables stay small beside the operands.
pub(super) const MAX_POSITIONS: usize = 16 << 10;

/// Forward, an output reads its window. Backward, an input reads the outputs in whose windows it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// The taps of consecutive positions of a result.
#[derive(Clone)]
pub(super) struct Taps {
    first_position: usize,
    /// For each position: the first one that it reads, and where its weights are.
    spans: Vec<(usize, Range<usize>)>,
    weights: Vec<f32>,
}

impl Taps {
    fn new(axis: Axis, direction: Direction, positions: Range<usize>) -> Self {
        let mut taps = Self { first_position: positions.start, spans: Vec::new(), weights: Vec::new() };
        for position in positions {
            let sources = match direction {
                Direction::Forward => axis.window(position),
                Direction::Backward => axis.readers(position),
            };
            // Sliding windows may overlap many times, but have one weight, so all share one list of it.
            let start = if matches!(axis.windows, Windows::Sliding { .. }) { 0 } else { taps.weights.len() };
            let missing = sources.clone().skip(taps.weights.len() - start);
            taps.weights.extend(missing.map(|source| match direction {
                Direction::Forward => axis.weight(position, source) as f32,
                Direction::Backward => axis.weight(source, position) as f32,
            }));
            taps.spans.push((sources.start, start..start + sources.len()));
        }
        taps
    }

    /// The first position that `position` reads, and the weights from there on.
    #[inline(always)]
    pub(super) fn of(&self, position: usize) -> (usize, &[f32]) {
        let (first, weights) = &self.spans[position - self.first_position];
        (*first, &self.weights[weights.clone()])
    }
}

/// The taps along one axis of a result.
pub(super) struct AxisTaps {
    axis: Axis,
    direction: Direction,
    pub len: usize,
    /// Those of all positions, if there are few enough.
    whole: Option<Taps>,
}

impl AxisTaps {
    pub(super) fn new(axis: Axis, direction: Direction) -> Self {
        let len = if direction == Direction::Forward { axis.output } else { axis.input };
        Self {
            axis,
            direction,
            len,
            whole: (len <= MAX_POSITIONS).then(|| Taps::new(axis, direction, 0..len)),
        }
    }

    pub(super) fn covering(&self, positions: Range<usize>) -> Cow<'_, Taps> {
        match &self.whole {
            Some(whole) => Cow::Borrowed(whole),
            None => Cow::Owned(Taps::new(self.axis, self.direction, positions)),
        }
    }
}
