//! A convolution as an implicit GEMM: a [`Problem`] whose offsets read the im2col matrix out of the image in
//! place.
//!
//! | Result (C) | A | B | M | N | K |
//! |---|---|---|---|---|---|
//! | output | input | weight | output pixels | output channels | taps x input channels |
//! | input | output | weight | input pixels | input channels | taps x output channels |
//! | weight | input | output | taps x input channels | output channels | output pixels |
//!
//! Zero padding is not multiplied, except in the weight gradient of an input with fewer than [`FEW_CHANNELS`]
//! channels in a group. Nor are the zeros that the data gradient of a strided convolution would insert.
//! To that end, the positions of C along each axis are sorted into [classes](PositionClass) that have
//! the same connections, up to a shift in A: the interior, each distance from a border, each phase of the
//! stride. A vertical class and a horizontal one make a [`RowGroup`], which lists only the parts of K that
//! its rows need.
//!
//! For example, the forward pass of a 3x3 convolution with padding 1 has three classes on each axis: first,
//! interior and last. Of its nine row groups, the interior one sums over 9 taps, the edges over 6 and the
//! corners over 4.
//!
//! A long kernel has as many classes as taps, and each lists up to as many segments. So row groups are made as they
//! are needed, and a product whose tables would pass [`MAX_TABLE_BYTES`] runs in parts.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::connections::Run;
use super::{Axis, Geometry, Operand, padding};
use crate::device::{Array, Layout, lock};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::gemm::{
    BatchOffsets, Gemm, KSegment, LayoutB, MR, Problem, RowGroup, RowOffsets, RowRepeat,
};

/// For the tables of one part of a product, and for all that are cached.
const MAX_TABLE_BYTES: usize = 64 << 20;
/// A class with more members is cut up, so that no one row group is larger than a part should be.
const MAX_CLASS_LEN: usize = 1 << 20;
/// With fewer channels, the rows of one tap do not fill a register tile.
const FEW_CHANNELS: usize = MR;

/// Which operand of the convolution is which matrix of `C = A · B`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Roles {
    c: Operand,
    a: Operand,
    b: Operand,
}

/// The output or the data gradient. The given operands are dense in their [order](Operand::order).
pub(super) fn fprop_or_dgrad(
    geometry: &Geometry,
    wanted: Operand,
    given: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    let [a, b] = wanted.others();
    run(geometry, Roles { c: wanted, a, b }, given, bias)
}

pub(super) fn weight_gradient(geometry: &Geometry, x: &Array, upstream: &[f32]) -> Result<Array> {
    let [ins, outs] = geometry.channels_per_group();
    let roles = Roles { c: Operand::Weight, a: Operand::Input, b: Operand::Output };
    if outs < FEW_CHANNELS && ins > outs && geometry.axes[1].stride == 1 {
        // Vectors run along the channels of B, so let B be the activation that has many.
        let swapped = Roles { a: Operand::Output, b: Operand::Input, ..roles };
        run(geometry, swapped, [upstream, x.floats()], None)
    } else if ins < FEW_CHANNELS && geometry.axes.iter().any(|axis| axis.padding > 0) {
        // On a padded copy, all taps sum over the same pixels. They form one row group, and can share
        // register tiles.
        let x = padding::pad(x, geometry)?;
        run(&geometry.padded(), roles, [x.floats(), upstream], None)
    } else {
        run(geometry, roles, [x.floats(), upstream], None)
    }
}

fn run(geometry: &Geometry, roles: Roles, a_and_b: [&[f32]; 2], bias: Option<&[f32]>) -> Result<Array> {
    let shape = geometry.shape(roles.c);
    let cached = lock(&CACHE).gemms.get(&(*geometry, roles)).cloned();
    if let Some(gemm) = cached {
        return gemm.run(a_and_b, bias, &shape, roles.c.order());
    }
    // Before the planning, so that a result too large for memory is an error at once.
    let mut result = floats::output(&shape, roles.c.order())?;
    let plan = Plan::new(geometry, roles)?;
    let mut row_groups = plan.row_groups().peekable();
    let mut part = plan.next_part(&mut row_groups);
    if row_groups.peek().is_none() {
        drop(result);
        let gemm = lock(&CACHE).insert(geometry, roles, part);
        return gemm.run(a_and_b, bias, &shape, roles.c.order());
    }
    loop {
        part.run_into(a_and_b, bias, result.floats_mut())?;
        if row_groups.peek().is_none() {
            return Ok(result);
        }
        part = plan.next_part(&mut row_groups);
    }
}

/// Training asks for the same few GEMMs at every step, so their offset tables are kept.
static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Cache {
    gemms: HashMap<(Geometry, Roles), Arc<Gemm>>,
    bytes: usize,
}

impl Cache {
    /// A full cache is emptied.
    fn insert(&mut self, geometry: &Geometry, roles: Roles, gemm: Gemm) -> Arc<Gemm> {
        let bytes = gemm.bytes();
        let gemm = Arc::new(gemm);
        if bytes <= MAX_TABLE_BYTES {
            if self.bytes + bytes > MAX_TABLE_BYTES {
                *self = Self::default();
            }
            self.bytes += bytes;
            self.gemms.insert((*geometry, roles), gemm.clone());
        }
        gemm
    }
}

/// What the row groups of one product are made from.
struct Plan<'a> {
    geometry: &'a Geometry,
    roles: Roles,
    c: Strides,
    a: Strides,
    b: Strides,
    /// The vertical ones, then the horizontal ones.
    classes: [Vec<PositionClass>; 2],
}

impl<'a> Plan<'a> {
    fn new(geometry: &'a Geometry, roles: Roles) -> Result<Self> {
        let [c, a, b] = [roles.c, roles.a, roles.b].map(|operand| Strides::of(geometry, operand));
        let classes = geometry.axes.map(|axis| position_classes(axis, roles));
        Ok(Self { geometry, roles, c: c?, a: a?, b: b?, classes })
    }

    /// One for each pair of a vertical and a horizontal class, or several if those have very many positions.
    fn row_groups(&self) -> impl Iterator<Item = RowGroup> {
        let [verticals, horizontals] = &self.classes;
        let pairs =
            verticals.iter().flat_map(move |vertical| horizontals.iter().map(move |other| (vertical, other)));
        pairs.flat_map(move |(vertical, horizontal)| {
            vertical.members.chunks(MAX_CLASS_LEN / horizontal.members.len()).map(move |lines| {
                let offsets = |&(y, a_y): &_, &(x, a_x): &_| RowOffsets {
                    a: self.a.at(a_y, a_x),
                    c: self.c.at(y, x) as usize,
                };
                let positions =
                    lines.iter().flat_map(|y| horizontal.members.iter().map(move |x| offsets(y, x)));
                match self.roles.c {
                    Operand::Weight => self.group_of_taps(vertical, horizontal, positions.collect()),
                    Operand::Input | Operand::Output => {
                        self.group_of_pixels(vertical, horizontal, positions.collect())
                    }
                }
            })
        })
    }

    /// The product for as many of the next row groups as fit [`MAX_TABLE_BYTES`].
    fn next_part(&self, remaining: &mut impl Iterator<Item = RowGroup>) -> Gemm {
        let mut row_groups = Vec::new();
        let mut bytes = 0;
        while bytes < MAX_TABLE_BYTES
            && let Some(group) = remaining.next()
        {
            bytes += Gemm::bytes_for(&group);
            row_groups.push(group);
        }
        let problem = match self.roles.c {
            Operand::Weight => self.wgrad_problem(row_groups),
            Operand::Input | Operand::Output => self.fprop_or_dgrad_problem(row_groups),
        };
        // SAFETY: each position is in one class of each axis, and C is dense, so no element occurs twice.
        unsafe { Gemm::new(problem) }
    }

    /// One segment for the channels of each tap. Neighbouring taps merge if they are neighbours in A too.
    fn group_of_pixels(
        &self,
        vertical: &PositionClass,
        horizontal: &PositionClass,
        pixels: Vec<RowOffsets>,
    ) -> RowGroup {
        let channels = self.a.group_channels;
        let mut segments = Vec::new();
        for (y, tap_y) in vertical.connections(self.roles) {
            for (x, tap_x) in horizontal.connections(self.roles) {
                let tap = tap_y * self.geometry.axes[1].kernel + tap_x;
                KSegment { a: self.a.at(y, x), k: tap * channels, len: channels }.append_to(&mut segments, 1);
            }
        }
        RowGroup { rows: pixels, segments }
    }

    /// M is the pixels of C, K the taps and the channels of A, and B the weight.
    fn fprop_or_dgrad_problem(&self, row_groups: Vec<RowGroup>) -> Problem {
        let Self { geometry, roles, c, a, b, .. } = *self;
        let weight = LayoutB {
            sections: geometry.axes[0].kernel * geometry.axes[1].kernel,
            section_stride: b.x,
            section_rows: a.group_channels,
            row_stride: b.along_channels_of(roles.a),
            columns: c.group_channels,
            column_stride: b.along_channels_of(roles.c),
        };
        let image_stride = RowOffsets { a: a.outer, c: c.outer as usize };
        Problem {
            row_groups,
            repeat: RowRepeat { count: geometry.batch, stride: image_stride },
            a_k_stride: 1,
            b: weight,
            c_column_stride: 1,
            batch: group_offsets(geometry, [c, a, b]),
        }
    }

    /// In the weight gradient: the step in A from one pixel of B to the next.
    fn pixel_stride(&self) -> isize {
        let pixels = if self.roles.a == Operand::Input { self.geometry.axes[1].stride } else { 1 };
        self.a.x * pixels as isize
    }

    /// The segments of one line of an image, and then those of every line of every image.
    fn group_of_taps(
        &self,
        vertical: &PositionClass,
        horizontal: &PositionClass,
        taps: Vec<RowOffsets>,
    ) -> RowGroup {
        let Self { geometry, roles, c, a, .. } = *self;
        let [height, width] = geometry.axes.map(|axis| axis.len(roles.b));
        let pixel_stride = self.pixel_stride();
        let mut line = Vec::new();
        for (a_x, b_x) in horizontal.connections(roles) {
            KSegment { a: a.at(0, a_x), k: b_x, len: 1 }.append_to(&mut line, pixel_stride);
        }
        let mut segments = Vec::new();
        for image in 0..geometry.batch {
            for (a_y, b_y) in vertical.connections(roles) {
                let line_a = image as isize * a.outer + a.at(a_y, 0);
                let line_k = (image * height + b_y) * width;
                for part in &line {
                    let segment = KSegment { a: line_a + part.a, k: line_k + part.k, len: part.len };
                    segment.append_to(&mut segments, pixel_stride);
                }
            }
        }
        let c_channel_stride = c.along_channels_of(roles.a);
        let row = |tap: RowOffsets, channel| RowOffsets {
            a: tap.a + channel,
            c: tap.c + (channel * c_channel_stride) as usize,
        };
        let channels = a.group_channels as isize;
        let rows = taps.into_iter().flat_map(|tap| (0..channels).map(move |channel| row(tap, channel)));
        RowGroup { rows: rows.collect(), segments }
    }

    /// M is the taps and the channels of A, K the pixels of all images, and B the other activation.
    fn wgrad_problem(&self, row_groups: Vec<RowGroup>) -> Problem {
        let Self { geometry, roles, c, a, b, .. } = *self;
        let [height, width] = geometry.axes.map(|axis| axis.len(roles.b));
        Problem {
            row_groups,
            repeat: RowRepeat::ONCE,
            a_k_stride: self.pixel_stride(),
            b: LayoutB::matrix([geometry.batch * height * width, b.group_channels], [b.x, 1]),
            c_column_stride: c.along_channels_of(roles.b) as usize,
            batch: group_offsets(geometry, [c, a, b]),
        }
    }
}

/// The groups of the convolution are the GEMMs of a batch. In each operand they divide the innermost axis.
fn group_offsets(geometry: &Geometry, [c, a, b]: [Strides; 3]) -> Vec<BatchOffsets> {
    let offsets = |group: usize| BatchOffsets {
        a: (group * a.group_channels) as isize,
        b: (group * b.group_channels) as isize,
        c: group * c.group_channels,
    };
    (0..geometry.groups).map(offsets).collect()
}

/// Positions of C along one axis that have the same connections, up to a shift in A.
struct PositionClass {
    /// `(position in C, its shift in A)`.
    members: Vec<(isize, isize)>,
    /// Before the shift, and without the position in C.
    runs: Vec<Run>,
}

impl PositionClass {
    /// `(position in A before the shift, position in B)`.
    fn connections(&self, roles: Roles) -> impl Iterator<Item = (isize, usize)> {
        let connections = self.runs.iter().copied().flat_map(Run::iter);
        connections.map(move |positions| (positions[roles.a as usize], positions[roles.b as usize] as usize))
    }
}

fn position_classes(axis: Axis, roles: Roles) -> Vec<PositionClass> {
    let mut classes = Vec::<PositionClass>::new();
    let mut class_indices = HashMap::new();
    let mut runs = Vec::new();
    let mut index = 0;
    for position in 0..axis.len(roles.c) {
        runs.clear();
        runs.extend(axis.runs(roles.c, position));
        let shift = runs.first().map_or(0, |run| run.first[roles.a as usize]);
        for run in &mut runs {
            run.first[roles.a as usize] -= shift;
            run.first[roles.c as usize] = 0;
        }
        // Most positions are in the class of the one before.
        if classes.get(index).is_none_or(|class| class.runs != runs) {
            index = class_indices.get(&runs).copied().unwrap_or(classes.len());
        }
        if classes.get(index).is_none_or(|class| class.members.len() == MAX_CLASS_LEN) {
            index = classes.len();
            class_indices.insert(runs.clone(), index);
            classes.push(PositionClass { members: Vec::new(), runs: runs.clone() });
        }
        classes[index].members.push((position as isize, shift));
    }
    classes
}

/// The strides of an operand that is dense in its [order](Operand::order).
#[derive(Clone, Copy)]
struct Strides {
    /// Between images, or between a weight's output channels.
    outer: isize,
    /// Between channels, or between a weight's input channels.
    channel: isize,
    y: isize,
    x: isize,
    /// The channels of one group: for the weight, its output channels.
    group_channels: usize,
}

impl Strides {
    fn of(geometry: &Geometry, operand: Operand) -> Result<Self> {
        let shape = geometry.shape(operand);
        let strides = Layout::dense(&shape, operand.order())?.strides;
        let [outer, channel, y, x] = [0, 1, 2, 3].map(|axis| strides[axis]);
        let grouped_axis = if operand == Operand::Weight { 0 } else { 1 };
        Ok(Self { outer, channel, y, x, group_channels: shape[grouped_axis] / geometry.groups })
    }

    fn at(&self, y: isize, x: isize) -> isize {
        y * self.y + x * self.x
    }

    /// For the weight: its stride along the channels of this activation.
    fn along_channels_of(&self, activation: Operand) -> isize {
        if activation == Operand::Output { self.outer } else { self.channel }
    }
}
