use oculograd::{Result, Rng, ScanParameters, Tensor};

use super::pick;
use crate::suite::harness::{Input, Row, joined, normal, row, uniform};

/// In the order u, delta, a, b, c, d, state.
pub fn inputs([batch, time, channels]: [usize; 3], states: usize) -> [Input; 7] {
    let (sequence, selection) = (&[batch, time, channels], normal(&[batch, time, states]));
    let (delta, a) = (uniform(sequence, 0.01, 0.5), uniform(&[channels, states], -4.0, -0.1));
    [
        normal(sequence),
        delta,
        a,
        selection.clone(),
        selection,
        normal(&[channels]),
        normal(&[batch, channels, states]),
    ]
}

/// The scan of [`inputs`], whose state may be left out.
pub fn run(x: &[Tensor]) -> Result<[Tensor; 2]> {
    let parameters = ScanParameters { delta: &x[1], a: &x[2], b: &x[3], c: &x[4], d: &x[5] };
    Ok(x[0].selective_scan(parameters, x.get(6))?.into())
}

fn scans(shape: [usize; 3], states: usize) -> [Row; 3] {
    let inputs = &inputs(shape, states);
    [
        row(&inputs[..6], |x| run(x).map(|[y, _]| y)),
        row(inputs, |x| run(x).map(|[_, last]| last)),
        row(inputs, |x| joined(&run(x)?)),
    ]
}

pub fn small() -> Vec<Row> {
    let empty = [([0, 3, 2], 2), ([2, 0, 3], 2), ([2, 3, 0], 2), ([2, 3, 2], 0)];
    let mut rows = Vec::from(empty.map(|(shape, states)| scans(shape, states)));
    let rng = &mut Rng::new(18);
    for (time, states) in [(1, 16), (2, 1), (5, 3), (31, 4), (32, 2), (37, 16), (67, 5), (7, 20)] {
        rows.push(scans([rng.integer(1..=2), time, pick(rng, &[1, 3, 16, 19])], states));
    }
    rows.into_iter().flatten().collect()
}

pub fn large() -> Vec<Row> {
    [scans([2, 45, 131], 16), scans([3, 97, 64], 3), scans([1, 1031, 5], 4), scans([1, 33, 65], 33)]
        .into_iter()
        .flatten()
        .collect()
}
