//! Which positions of a convolution's three operands meet, along one axis.
//!
//! There are as many connections as the kernel's length times the output's, which can be far more than fit in
//! memory. But those of one position form at most three arithmetic progressions, so nothing here lists them.

use std::ops::Range;

use super::{Axis, Operand, PaddingMode};

/// Connections that are evenly spaced. Each is `[input position, tap, output position]`, which
/// `Operand as usize` indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Run {
    pub first: [isize; 3],
    pub step: [isize; 3],
    pub len: usize,
}

impl Run {
    #[inline(always)]
    pub(super) fn iter(self) -> impl Iterator<Item = [isize; 3]> {
        (0..self.len as isize).map(move |index| [0, 1, 2].map(|at| self.first[at] + index * self.step[at]))
    }
}

/// A part of the padded axis, in which position `p` holds the input at `origin + direction * p`.
struct Region {
    padded: Range<isize>,
    origin: isize,
    direction: isize,
}

impl Region {
    /// Where it holds this input position, if it does.
    fn place_of(&self, input: usize) -> Option<isize> {
        Some((input as isize - self.origin) * self.direction).filter(|place| self.padded.contains(place))
    }
}

impl Axis {
    /// The connections of one position of `key`, in the order of their outputs and then of their taps. Taps that fall
    /// on zero padding are left out.
    pub(super) fn runs(self, key: Operand, position: usize) -> impl Iterator<Item = Run> {
        self.regions().filter_map(move |region| match key {
            Operand::Input => self.run_to_input(region.place_of(position)?, position),
            Operand::Weight | Operand::Output => self.run_within(&region, key, position),
        })
    }

    /// The positions of the padded input that hold this input position, in order.
    pub(super) fn places_of(self, input: usize) -> impl Iterator<Item = usize> {
        self.regions().filter_map(move |region| Some(region.place_of(input)? as usize))
    }

    /// The input itself, between its two mirror images if the padding reflects.
    fn regions(self) -> impl Iterator<Item = Region> {
        let start = self.padding as isize;
        let end = start + self.input as isize;
        let mirrored = if self.mode == PaddingMode::Reflect { start } else { 0 };
        let regions = [
            Region { padded: start - mirrored..start, origin: start, direction: -1 },
            Region { padded: start..end, origin: -start, direction: 1 },
            Region { padded: end..end + mirrored, origin: 2 * (end - 1) - start, direction: -1 },
        ];
        regions.into_iter().filter(|region| !region.padded.is_empty())
    }

    /// The taps of one output, or the outputs of one tap, that read from `region`.
    fn run_within(self, region: &Region, key: Operand, position: usize) -> Option<Run> {
        let (start, free, spacing) = match key {
            Operand::Output => (position * self.stride, Operand::Weight, self.dilation),
            _ => (position * self.dilation, Operand::Output, self.stride),
        };
        let steps_to = |place: isize| ((place - start as isize).max(0) as usize).div_ceil(spacing);
        let first_free = steps_to(region.padded.start);
        let len =
            steps_to(region.padded.end).min(self.len(free)).checked_sub(first_free).filter(|&len| len > 0)?;

        let mut run = Run { first: [position as isize; 3], step: [0; 3], len };
        run.first[free as usize] = first_free as isize;
        run.first[Operand::Input as usize] =
            region.origin + region.direction * (start + first_free * spacing) as isize;
        if len > 1 {
            run.step[free as usize] = 1;
            run.step[Operand::Input as usize] = region.direction * spacing as isize;
        }
        Some(run)
    }

    /// The solutions of `output * stride + tap * dilation = place`.
    fn run_to_input(self, place: isize, input: usize) -> Option<Run> {
        let place = place as usize;
        let tap_step = self.tap_step();
        let lowest_tap = place.saturating_sub((self.output - 1) * self.stride).div_ceil(self.dilation);
        let highest_tap = (self.kernel - 1).min(place / self.dilation);
        let mut candidates = (lowest_tap..=highest_tap).rev().take(tap_step);
        let tap = candidates.find(|tap| (place - tap * self.dilation).is_multiple_of(self.stride))?;
        let output = (place - tap * self.dilation) / self.stride;
        let len = (tap - lowest_tap) / tap_step + 1;
        let step = match len {
            1 => [0; 3],
            _ => [0, -(tap_step as isize), (tap_step * self.dilation / self.stride) as isize],
        };
        Some(Run { first: [input, tap, output].map(|position| position as isize), step, len })
    }

    /// From one tap that reaches an input position to the next: the fewest taps that span a whole number of strides.
    pub(super) fn tap_step(self) -> usize {
        let [mut divisor, mut rest] = [self.stride, self.dilation];
        while rest > 0 {
            [divisor, rest] = [rest, divisor % rest];
        }
        self.stride / divisor
    }
}

/// The [runs](Axis::runs) of every position of one operand, as offsets into the other two.
pub(super) struct OffsetTable {
    /// Where each position's runs start, and where the last one's end.
    starts: Vec<usize>,
    runs: Vec<OffsetRun>,
}

/// Pairs of offsets that are evenly spaced.
#[derive(Clone, Copy)]
pub(super) struct OffsetRun {
    next: [usize; 2],
    step: [isize; 2],
    len: usize,
}

impl Iterator for OffsetRun {
    type Item = [usize; 2];

    #[inline(always)]
    fn next(&mut self) -> Option<[usize; 2]> {
        self.len = self.len.checked_sub(1)?;
        let offsets = self.next;
        self.next = [0, 1].map(|which| offsets[which].wrapping_add_signed(self.step[which]));
        Some(offsets)
    }
}

impl OffsetTable {
    /// `others` are the other two operands, each with its stride along this axis.
    pub(super) fn new(axis: Axis, key: Operand, others: [(Operand, usize); 2]) -> Self {
        let offsets =
            |positions: [isize; 3]| others.map(|(other, stride)| positions[other as usize] * stride as isize);
        let mut table = Self { starts: vec![0], runs: Vec::with_capacity(axis.len(key)) };
        for position in 0..axis.len(key) {
            table.runs.extend(axis.runs(key, position).map(|Run { first, step, len }| OffsetRun {
                next: offsets(first).map(|offset| offset as usize),
                step: offsets(step),
                len,
            }));
            table.starts.push(table.runs.len());
        }
        table
    }

    pub(super) fn positions(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub(super) fn runs(&self, position: usize) -> &[OffsetRun] {
        &self.runs[self.starts[position]..self.starts[position + 1]]
    }
}

/// Calls `visit` with the summed offsets of each pair of a vertical and a horizontal connection.
#[inline(always)]
pub(super) fn for_each_pair(
    vertical: &[OffsetRun],
    horizontal: &[OffsetRun],
    mut visit: impl FnMut([usize; 2]),
) {
    for &rows in vertical {
        for row in rows {
            for &columns in horizontal {
                for column in columns {
                    visit([row[0] + column[0], row[1] + column[1]]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::ndarray::indices;

    #[test]
    fn runs_hold_exactly_the_connections() {
        for [input, kernel, stride, dilation, padding, mode] in indices([9, 5, 4, 4, 5, 2]) {
            let [input, kernel, stride, dilation] = [input, kernel, stride, dilation].map(|value| value + 1);
            let mode = [PaddingMode::Zeros, PaddingMode::Reflect][mode];
            let Some(room) = (input + 2 * padding).checked_sub((kernel - 1) * dilation + 1) else { continue };
            if mode == PaddingMode::Reflect && padding >= input {
                continue;
            }
            let axis = Axis { input, kernel, output: room / stride + 1, stride, padding, dilation, mode };
            for key in [Operand::Input, Operand::Weight, Operand::Output] {
                for position in 0..axis.len(key) {
                    let expected =
                        axis.connections().filter(|connection| connection[key as usize] == position);
                    let found = axis.runs(key, position).flat_map(Run::iter);
                    let mut found = Vec::from_iter(found.map(|connection| connection.map(|at| at as usize)));
                    found.sort_by_key(|&[_, tap, output]| [output, tap]);
                    assert_eq!(found, Vec::from_iter(expected), "{key:?} {position} of {axis:?}");
                }
            }
        }
    }
}
