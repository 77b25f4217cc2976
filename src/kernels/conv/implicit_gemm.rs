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

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::{Axis, Geometry, Operand, padding};
use crate::device::{Array, Layout, lock};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::gemm::{
    BatchOffsets, Gemm, KSegment, LayoutB, MR, Problem, RowGroup, RowOffsets, RowRepeat,
};

const MAX_CACHED_BYTES: usize = 64 << 20;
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
    cached_gemm(geometry, roles)?.run(a_and_b, bias, &geometry.shape(roles.c), roles.c.order())
}

#[derive(Default)]
struct Cache {
    gemms: HashMap<(Geometry, Roles), Arc<Gemm>>,
    bytes: usize,
}

/// Training asks for the same few GEMMs at every step, so their offset tables are kept. A full cache is
/// emptied.
fn cached_gemm(geometry: &Geometry, roles: Roles) -> Result<Arc<Gemm>> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    if let Some(gemm) = lock(&CACHE).gemms.get(&(*geometry, roles)) {
        return Ok(gemm.clone());
    }
    // A trial allocation, so that a result too large for memory is an error. Listing its rows would abort the
    // process.
    floats::output(&geometry.shape(roles.c), roles.c.order())?;
    let [c, a, b] = [roles.c, roles.a, roles.b].map(|operand| Strides::of(geometry, operand));
    let strides = [c?, a?, b?];
    let problem = match roles.c {
        Operand::Weight => wgrad_problem(geometry, roles, strides),
        Operand::Input | Operand::Output => fprop_or_dgrad_problem(geometry, roles, strides),
    };
    // SAFETY: each position is in one class of each axis, and C is dense, so no element occurs twice.
    let gemm = Arc::new(unsafe { Gemm::new(problem) });
    if gemm.bytes() <= MAX_CACHED_BYTES {
        let mut cache = lock(&CACHE);
        if cache.bytes + gemm.bytes() > MAX_CACHED_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += gemm.bytes();
        cache.gemms.insert((*geometry, roles), gemm.clone());
    }
    Ok(gemm)
}

/// M is the pixels of C, K the taps and the channels of A, and B the weight.
fn fprop_or_dgrad_problem(geometry: &Geometry, roles: Roles, [c, a, b]: [Strides; 3]) -> Problem {
    let [kernel_height, kernel_width] = geometry.axes.map(|axis| axis.kernel);
    let row_groups = row_groups(geometry, roles, [c, a], |vertical, horizontal, pixels| {
        // One segment for the channels of each tap. Neighbouring taps merge if they are neighbours in A too.
        let mut segments = Vec::new();
        for &(y, tap_y) in &vertical.connections {
            for &(x, tap_x) in &horizontal.connections {
                let tap = tap_y * kernel_width + tap_x;
                let segment = KSegment { a: a.at(y, x), k: tap * a.group_channels, len: a.group_channels };
                segment.append_to(&mut segments, 1);
            }
        }
        RowGroup { rows: pixels, segments }
    });
    let weight = LayoutB {
        sections: kernel_height * kernel_width,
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

/// M is the taps and the channels of A, K the pixels of all images, and B the other activation.
fn wgrad_problem(geometry: &Geometry, roles: Roles, [c, a, b]: [Strides; 3]) -> Problem {
    let [height, width] = geometry.axes.map(|axis| axis.len(roles.b));
    let pixel_step = if roles.a == Operand::Input { geometry.axes[1].stride as isize } else { 1 };
    let a_k_stride = a.x * pixel_step;
    let row_groups = row_groups(geometry, roles, [c, a], |vertical, horizontal, taps| {
        // The segments of one line of an image, and then those of every line of every image.
        let mut line = Vec::new();
        for &(a_x, b_x) in &horizontal.connections {
            KSegment { a: a.at(0, a_x), k: b_x, len: 1 }.append_to(&mut line, a_k_stride);
        }
        let mut segments = Vec::new();
        for image in 0..geometry.batch {
            for &(a_y, b_y) in &vertical.connections {
                let line_a = image as isize * a.outer + a.at(a_y, 0);
                let line_k = (image * height + b_y) * width;
                for part in &line {
                    let segment = KSegment { a: line_a + part.a, k: line_k + part.k, len: part.len };
                    segment.append_to(&mut segments, a_k_stride);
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
    });
    Problem {
        row_groups,
        repeat: RowRepeat::ONCE,
        a_k_stride,
        b: LayoutB::matrix([geometry.batch * height * width, b.group_channels], [b.x, 1]),
        c_column_stride: c.along_channels_of(roles.b) as usize,
        batch: group_offsets(geometry, [c, a, b]),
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

/// One row group for each pair of a vertical and a horizontal class. `make_group` gets the two classes, and
/// the offsets of each position (a pixel or a tap) that is in both.
fn row_groups(
    geometry: &Geometry,
    roles: Roles,
    [c, a]: [Strides; 2],
    make_group: impl Fn(&PositionClass, &PositionClass, Vec<RowOffsets>) -> RowGroup,
) -> Vec<RowGroup> {
    let [verticals, horizontals] = geometry.axes.map(|axis| position_classes(axis, roles));
    let offsets = |&(y, a_y): &_, &(x, a_x): &_| RowOffsets { a: a.at(a_y, a_x), c: c.at(y, x) as usize };
    let mut groups = Vec::new();
    for vertical in &verticals {
        for horizontal in &horizontals {
            let positions =
                vertical.members.iter().flat_map(|y| horizontal.members.iter().map(move |x| offsets(y, x)));
            groups.push(make_group(vertical, horizontal, positions.collect()));
        }
    }
    groups
}

/// Positions of C along one axis that have the same connections, up to a shift in A.
struct PositionClass {
    /// `(position in C, its shift in A)`.
    members: Vec<(isize, isize)>,
    /// `(position in A before the shift, position in B)`.
    connections: Vec<(isize, usize)>,
}

fn position_classes(axis: Axis, roles: Roles) -> Vec<PositionClass> {
    let mut classes = Vec::<PositionClass>::new();
    let mut class_indices = HashMap::new();
    for (position, pairs) in axis.connections_by([roles.c, roles.a, roles.b]).into_iter().enumerate() {
        let shift = pairs.first().map_or(0, |pair| pair[0] as isize);
        let connections: Vec<_> = pairs.iter().map(|&[a, b]| (a as isize - shift, b)).collect();
        let index = *class_indices.entry(connections).or_insert_with_key(|connections| {
            classes.push(PositionClass { members: Vec::new(), connections: connections.clone() });
            classes.len() - 1
        });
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
