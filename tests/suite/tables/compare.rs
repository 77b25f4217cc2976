//! Comparisons, choices and extrema.

use oculograd::{Rng, Tensor};

use super::{broadcasting_to, random_shape};
use crate::suite::harness::{Row, joined, normal, row};

fn pairs(left: &[usize], right: &[usize]) -> Vec<Row> {
    let inputs = &[normal(left), normal(right)];
    vec![
        row(inputs, |x| {
            // Signs, so that some are equal.
            let (a, b) = (x[0].sign()?, x[1].sign()?);
            let all = [a.eq(&b)?, a.ne(&b)?, a.lt(&b)?, a.le(&b)?, a.gt(&b)?, a.ge(&b)?, x[0].gt(0.25)?];
            joined(&all)?.to_dtype(a.dtype())
        }),
        row(inputs, |x| x[0].maximum(&x[1])),
        row(inputs, |x| x[0].minimum(&x[1])),
        row(inputs, |x| x[0].gt(0.25)?.logical_or(&x[1].lt(-0.5)?)?.where_cond(&x[0], &x[1])),
        row(inputs, |x| x[0].add(&x[1])?.masked_fill(&x[1].lt(0.0)?, 2.0)),
        row(&inputs[..1], |x| x[0].clamp(-0.5, 0.75)),
        row(&inputs[..1], |x| x[0].clamp(f64::NEG_INFINITY, 0.25)),
    ]
}

fn extrema(shape: &[usize], axes: &[isize]) -> Vec<Row> {
    let (input, axis, [largest, smallest]) = (&[normal(shape)], axes[0], [(); 2].map(|()| axes.to_vec()));
    let rows = [
        row(input, move |x| x[0].max_over(&largest, false)),
        row(input, move |x| x[0].min_over(&smallest, true)),
        row(input, move |x| {
            Tensor::stack(&[x[0].argmax(axis, false)?, x[0].argmin(axis, false)?], 0)?.to_dtype(x[0].dtype())
        }),
    ];
    rows.map(|row| row.with(&axes)).into()
}

pub fn small() -> Vec<Row> {
    let mut rows = vec![pairs(&[], &[]), pairs(&[3, 20], &[3, 20]), pairs(&[0, 3], &[1, 3])];
    let rng = &mut Rng::new(20);
    for rank in [1, 2, 3, 4] {
        let shape = random_shape(rng, rank);
        rows.push(pairs(&broadcasting_to(rng, &shape), &broadcasting_to(rng, &shape)));
        rows.push(extrema(&shape, &[rng.integer(0..=rank - 1) as isize]));
    }
    rows.extend([extrema(&[2, 1100], &[1]), extrema(&[3, 4, 37], &[-1, 0]), extrema(&[0, 3], &[1])]);
    rows.push(vec![row(&[normal(&[])], |x| x[0].max()), row(&[normal(&[3, 7])], |x| x[0].min())]);
    rows.into_iter().flatten().collect()
}

pub fn large() -> Vec<Row> {
    let image = &[2, 7, 37, 67];
    let rows =
        [pairs(image, image), pairs(image, &[7, 1, 1]), extrema(image, &[1]), extrema(&[3, 40_001], &[1, 0])];
    rows.into_iter().flatten().collect()
}
