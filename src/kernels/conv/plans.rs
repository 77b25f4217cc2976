//! A convolution as a [`Product`], with no im2col buffer and no product with padding.
//!
//! Positions of the result whose links differ only by a shift form one class: the interior of an image, each
//! distance from an edge, each phase of a stride. A class down and a class across make one band.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::{Axis, Geometry, Operand};
use crate::device::{Layout, lock};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::gemm::{Band, Factor, Instance, Plan, Product, Repeat, Row, Run};

const MOST_CACHED_BYTES: usize = 64 << 20;

/// The operands that are C, A and B of the product.
type Roles = [Operand; 3];

#[derive(Default)]
struct Cache {
    plans: HashMap<(Geometry, Roles), Arc<Plan>>,
    bytes: usize,
}

/// The plan for operands that are dense in their [order](Operand::order). Training asks for the same few
/// again and again, so they are kept.
pub(super) fn plan(geometry: &Geometry, roles: Roles) -> Result<Arc<Plan>> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    if let Some(plan) = lock(&CACHE).plans.get(&(*geometry, roles)) {
        return Ok(plan.clone());
    }
    // A result that memory cannot hold is an error here; listing its rows would abort the process.
    floats::output(&geometry.shape(roles[0]), roles[0].order())?;
    let [c, a, b] = roles.map(|operand| Strides::of(geometry, operand));
    let product = match roles[0] {
        Operand::Weight => weight_product(geometry, roles, [c?, a?, b?]),
        Operand::Input | Operand::Output => activation_product(geometry, roles, [c?, a?, b?]),
    };
    // SAFETY: each position is in one class of each axis, and C is dense, so no element occurs twice.
    let plan = Arc::new(unsafe { Plan::new(product) });
    if plan.bytes() <= MOST_CACHED_BYTES {
        let mut cache = lock(&CACHE);
        if cache.bytes + plan.bytes() > MOST_CACHED_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += plan.bytes();
        cache.plans.insert((*geometry, roles), plan.clone());
    }
    Ok(plan)
}

/// The strides of a dense operand. For the weight, `first` steps through output channels and `channel`
/// through input channels.
#[derive(Clone, Copy)]
struct Strides {
    first: isize,
    channel: isize,
    down: isize,
    across: isize,
    /// From one group to the next.
    group: isize,
    /// The channels of one group.
    channels: usize,
}

impl Strides {
    fn of(geometry: &Geometry, operand: Operand) -> Result<Self> {
        let shape = geometry.shape(operand);
        let strides = Layout::dense(&shape, operand.order())?.strides;
        // Whichever axis holds the groups is the innermost.
        let channels = shape[if operand == Operand::Weight { 0 } else { 1 }] / geometry.groups;
        let [first, channel, down, across] = [0, 1, 2, 3].map(|axis| strides[axis]);
        Ok(Self { first, channel, down, across, group: channels as isize, channels })
    }

    fn at(&self, y: isize, x: isize) -> isize {
        y * self.down + x * self.across
    }

    /// In the weight, the stride through the channels of this activation.
    fn along(&self, activation: Operand) -> isize {
        if activation == Operand::Output { self.first } else { self.channel }
    }
}

/// Positions of C along one axis that have the same links, but for a shift in A.
struct Class {
    /// Each position in C, with its shift.
    members: Vec<(isize, isize)>,
    /// Positions in A, before the shift, and in B.
    links: Vec<(isize, usize)>,
}

fn classes(axis: Axis, roles: Roles) -> Vec<Class> {
    let (mut classes, mut numbers) = (Vec::<Class>::new(), HashMap::new());
    for (position, pairs) in axis.links_by(roles).into_iter().enumerate() {
        let shift = pairs.first().map_or(0, |pair| pair[0] as isize);
        let links: Vec<_> = pairs.iter().map(|&[a, b]| (a as isize - shift, b)).collect();
        let number = *numbers.entry(links).or_insert_with_key(|links| {
            classes.push(Class { members: Vec::new(), links: links.clone() });
            classes.len() - 1
        });
        classes[number].members.push((position as isize, shift));
    }
    classes
}

/// One band for each pair of classes. `band` gets them and a row for each pair of their members.
fn bands(
    geometry: &Geometry,
    roles: Roles,
    [c, a]: [Strides; 2],
    band: impl Fn(&Class, &Class, Vec<Row>) -> Band,
) -> Vec<Band> {
    let [downs, acrosses] = geometry.axes.map(|axis| classes(axis, roles));
    let pairs = downs.iter().flat_map(|down| acrosses.iter().map(move |across| (down, across)));
    let bands = pairs.map(|(down, across)| {
        let row = |&(y, a_y): &_, &(x, a_x): &_| Row { a: a.at(a_y, a_x), c: c.at(y, x) as usize };
        let rows = down.members.iter().flat_map(|y| across.members.iter().map(move |x| row(y, x)));
        band(down, across, rows.collect())
    });
    bands.collect()
}

fn instances(geometry: &Geometry, [c, a, b]: [Strides; 3]) -> Vec<Instance> {
    let instance = |group| Instance { a: group * a.group, b: group * b.group, c: (group * c.group) as usize };
    (0..geometry.groups as isize).map(instance).collect()
}

/// Rows are pixels, terms are taps and channels of A, and B is the weight.
fn activation_product(geometry: &Geometry, roles: Roles, [c, a, b]: [Strides; 3]) -> Product {
    let [tall, wide] = geometry.axes.map(|axis| axis.kernel);
    let bands = bands(geometry, roles, [c, a], |down, across, rows| {
        let mut runs = Vec::new();
        for &(y, tap_y) in &down.links {
            for &(x, tap_x) in &across.links {
                Run { a: a.at(y, x), b: (tap_y * wide + tap_x) * a.channels, len: a.channels }
                    .join(&mut runs, 1);
            }
        }
        Band { rows, runs }
    });
    let weight = Factor {
        sections: tall * wide,
        section_stride: b.across,
        section_rows: a.channels,
        row_stride: b.along(roles[1]),
        columns: c.channels,
        column_stride: b.along(roles[0]),
    };
    let repeat = Repeat { count: geometry.batch, stride: Row { a: a.first, c: c.first as usize } };
    Product {
        bands,
        repeat,
        a_step: 1,
        b: weight,
        c_column_stride: 1,
        instances: instances(geometry, [c, a, b]),
    }
}

/// Rows are taps and channels of A, terms are pixels, and B is the other activation.
fn weight_product(geometry: &Geometry, roles: Roles, [c, a, b]: [Strides; 3]) -> Product {
    let [height, width] = geometry.axes.map(|axis| axis.len(roles[2]));
    let a_step = a.across * if roles[1] == Operand::Input { geometry.axes[1].stride as isize } else { 1 };
    let bands = bands(geometry, roles, [c, a], |down, across, taps| {
        let mut line = Vec::new();
        across.links.iter().for_each(|&(x, b)| Run { a: a.at(0, x), b, len: 1 }.join(&mut line, a_step));
        let mut runs = Vec::new();
        for image in 0..geometry.batch {
            for &(y, b_y) in &down.links {
                let (a, b) = (image as isize * a.first + a.at(y, 0), (image * height + b_y) * width);
                line.iter()
                    .for_each(|run| Run { a: a + run.a, b: b + run.b, ..*run }.join(&mut runs, a_step));
            }
        }
        let row =
            |tap: Row, channel| Row { a: tap.a + channel, c: tap.c + (channel * c.along(roles[1])) as usize };
        let rows =
            taps.into_iter().flat_map(|tap| (0..a.channels as isize).map(move |channel| row(tap, channel)));
        Band { rows: rows.collect(), runs }
    });
    Product {
        bands,
        repeat: Repeat::ONCE,
        a_step,
        b: Factor::matrix([geometry.batch * height * width, b.channels], [b.across, 1]),
        c_column_stride: c.along(roles[2]) as usize,
        instances: instances(geometry, [c, a, b]),
    }
}
