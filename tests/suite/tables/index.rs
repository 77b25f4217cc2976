use oculograd::Rng;

use super::random_shape;
use crate::suite::harness::{Row, normal, places, row};

/// `picks` of the elements along `axis`, many of them more than once.
fn rows(shape: &[usize], axis: usize, picks: usize) -> [Row; 3] {
    let (mut picked, len, at) = (shape.to_vec(), shape[axis], axis as isize);
    picked[axis] = picks;
    let (inputs, shorter) =
        (&[normal(shape), normal(&picked)], Vec::from_iter(picked.iter().map(|&len| len - len / 4)));
    [
        row(&inputs[..1], move |x| x[0].gather(at, &places(&shorter, len, &x[0])?)),
        row(&inputs[..1], move |x| x[0].index_select(at, &places(&[picks, 2], len, &x[0])?.t()?)),
        row(inputs, move |x| x[0].scatter_add(at, &places(x[1].shape(), len, &x[0])?, &x[1])),
    ]
    .map(|row| row.with(&axis))
}

pub fn small() -> Vec<Row> {
    let mut all = vec![
        rows(&[5], 0, 9),
        rows(&[7, 20], 0, 11),
        rows(&[3, 4], 1, 0),
        rows(&[0, 4], 1, 2),
        rows(&[0, 4], 0, 0),
    ];
    let rng = &mut Rng::new(21);
    for rank in [2, 3, 3, 4] {
        all.push(rows(&random_shape(rng, rank), rng.integer(0..=rank - 1), rng.integer(1..=6)));
    }
    all.into_iter().flatten().collect()
}

pub fn large() -> Vec<Row> {
    [rows(&[300, 67], 0, 900), rows(&[9001, 5], 1, 4), rows(&[7, 50, 90], 1, 70)]
        .into_iter()
        .flatten()
        .collect()
}
