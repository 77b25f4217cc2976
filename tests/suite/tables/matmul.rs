use oculograd::Rng;

use super::{broadcasting_to, pick, random_shape};
use crate::suite::harness::{Row, normal, row};

#[track_caller]
fn product(left: &[usize], right: &[usize]) -> Row {
    row(&[normal(left), normal(right)], |x| x[0].matmul(&x[1]))
}

#[track_caller]
fn biased(input: &[usize], outputs: usize) -> Row {
    let weight = [outputs, input[input.len() - 1]];
    row(&[normal(input), normal(&weight), normal(&[outputs])], |x| x[0].linear(&x[1], Some(&x[2])))
}

pub fn small() -> Vec<Row> {
    let mut rows = vec![
        product(&[5], &[5]),
        product(&[5], &[2, 5, 3]),
        product(&[2, 3, 5], &[5]),
        product(&[1, 1], &[1, 1]),
        product(&[2, 3, 4, 5], &[5, 6]),
        product(&[4, 5], &[2, 3, 5, 6]),
        product(&[2, 1, 4, 5], &[3, 5, 2]),
        product(&[0, 3], &[3, 4]),
        product(&[3, 0], &[0, 4]),
        product(&[3, 4], &[4, 0]),
        product(&[0, 2, 3], &[1, 3, 4]),
        product(&[64, 64], &[64, 64]),
        product(&[130, 20], &[20, 131]),
        product(&[3, 700], &[700, 5]),
        row(&[normal(&[4, 4])], |x| x[0].matmul(&x[0])),
        row(&[normal(&[7]), normal(&[3, 7])], |x| x[0].linear(&x[1], None)),
        biased(&[7], 1),
        biased(&[2, 5, 7], 9),
        biased(&[3, 40], 131),
        biased(&[2, 700], 3),
        biased(&[3, 0], 4),
        biased(&[0, 3], 4),
        biased(&[3, 4], 0),
    ];
    let rng = &mut Rng::new(12);
    for round in 0..30 {
        let [m, k, n] = [(); 3].map(|()| pick(rng, &[1, 2, 3, 4, 6, 7, 15, 16, 17, 32, 33, 49, 65]));
        let batch = random_shape(rng, usize::from(round % 3 == 0));
        let [left, right] =
            [[m, k], [k, n]].map(|matrix| [&broadcasting_to(rng, &batch), &matrix[..]].concat());
        rows.push(product(&left, &right));
    }
    rows
}

pub fn large() -> Vec<Row> {
    let mut rows = vec![
        product(&[601, 131], &[131, 133]),
        product(&[25, 257], &[257, 300]),
        product(&[3, 1, 70, 90], &[2, 90, 65]),
        product(&[1, 500], &[500, 777]),
        // Cut into slices along the sum.
        product(&[9, 13_001], &[13_001, 18]),
        biased(&[19, 13_001], 18),
        product(&[2, 7, 8300], &[2, 8300, 5]),
        // A weight larger than its input, which the CPU multiplies the other way round.
        row(&[normal(&[2, 9, 300]), normal(&[70, 300])], |x| x[0].linear(&x[1], None)),
        biased(&[2, 9, 300], 70),
        row(&[normal(&[2, 1, 260]), normal(&[2, 33, 260])], |x| x[0].matmul(&x[1].transpose(1, 2)?)),
    ];
    // So few columns that vectors run along the sum.
    rows.extend((1..=3).flat_map(|n| [product(&[11, 9001], &[9001, n]), product(&[1201, 45], &[45, n])]));
    rows
}
