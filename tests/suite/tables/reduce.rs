use oculograd::Rng;

use super::random_shape;
use crate::suite::harness::{Row, normal, row, uniform};

fn over(shape: &[usize], axes: &[isize], keep: bool) -> Vec<Row> {
    // Off centre, so that a long sum is as large as the errors of its terms let it be.
    let (input, summed, averaged) = (&[uniform(shape, -1.0, 2.0)], axes.to_vec(), axes.to_vec());
    let mut rows = vec![
        row(input, move |x| x[0].sum_over(&summed, keep)).with(&axes),
        row(input, move |x| x[0].mean_over(&averaged, keep)).with(&axes),
    ];
    if let Some(&axis) = axes.first() {
        let spread = axes.to_vec();
        rows.push(row(input, move |x| x[0].var_over(&spread, 0, keep)).with(&axes));
        rows.push(row(input, move |x| x[0].cumsum(axis)).with(&axis));
    }
    rows
}

pub fn small() -> Vec<Row> {
    let mut rows = vec![
        row(&[normal(&[])], |x| x[0].sum()),
        row(&[normal(&[3, 67])], |x| x[0].sum()),
        row(&[normal(&[2, 3, 4, 5])], |x| x[0].mean()),
        row(&[normal(&[3, 7])], |x| x[0].var()),
        row(&[normal(&[0, 3])], |x| x[0].sum()),
        row(&[normal(&[0, 3])], |x| x[0].sum_over(&[0], false)),
    ];
    rows.extend(
        [over(&[0, 3], &[1], true), over(&[130, 3], &[0], false), over(&[2, 1100], &[-1], true)]
            .into_iter()
            .flatten(),
    );
    let rng = &mut Rng::new(11);
    for rank in [1, 2, 3, 4, 5].repeat(4) {
        let axes: Vec<isize> = (0..rank as isize).filter(|_| rng.chance(0.5)).collect();
        rows.extend(over(&random_shape(rng, rank), &axes, rng.chance(0.5)));
    }
    rows
}

pub fn large() -> Vec<Row> {
    let rows = [
        over(&[1_100_003], &[0], false),
        over(&[4201, 19], &[0], false),
        over(&[3, 17_001], &[0], true),
        over(&[2, 3, 17_001], &[1], true),
        over(&[17_001, 3], &[1], false),
        over(&[5, 33, 21, 23], &[0, 2, 3], false),
        over(&[5, 70, 9, 23], &[1, 3], true),
    ];
    rows.into_iter().flatten().collect()
}
