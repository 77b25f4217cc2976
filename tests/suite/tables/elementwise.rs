use oculograd::{DType, Rng};

use super::{broadcasting_to, random_shape};
use crate::suite::harness::{Row, normal, row, uniform};

fn unary(shape: &[usize]) -> Vec<Row> {
    let (any, positive) = (&[normal(shape)], &[uniform(shape, 0.3, 3.0)]);
    vec![
        row(any, |x| x[0].neg()),
        row(any, |x| x[0].abs()),
        row(any, |x| x[0].sign()),
        row(any, |x| x[0].exp()),
        row(any, |x| x[0].square()),
        row(any, |x| x[0].pow(0.0)),
        row(any, |x| x[0].pow(1.0)),
        row(any, |x| x[0].pow(3.0)),
        row(any, |x| x[0].tanh()),
        row(any, |x| x[0].sigmoid()),
        row(any, |x| x[0].silu()),
        row(any, |x| x[0].softplus()),
        row(any, |x| x[0].gelu()),
        row(any, |x| x[0].gelu_tanh()),
        row(any, |x| x[0].sin()),
        row(any, |x| x[0].cos()),
        row(any, |x| x[0].relu()),
        row(any, |x| x[0].leaky_relu(0.2)),
        row(any, |x| x[0].leaky_relu(-0.5)),
        row(any, |x| (1.5 + &x[0])? - 0.25),
        row(any, |x| (0.5 - &x[0])? + 2.0),
        row(any, |x| (3.0 * &x[0])? / 7.0),
        row(any, |x| x[0].dropout(0.3, &mut Rng::new(5))),
        row(positive, |x| x[0].log()),
        row(positive, |x| x[0].sqrt()),
        row(positive, |x| x[0].pow(-1.5)),
        row(positive, |x| x[0].reciprocal()),
        row(positive, |x| -2.0 / &x[0]),
    ]
}

fn binary(left: &[usize], right: &[usize]) -> Vec<Row> {
    let inputs = &[normal(left), uniform(right, 0.5, 2.0)];
    vec![
        row(inputs, |x| &x[0] + &x[1]),
        row(inputs, |x| &x[0] - &x[1]),
        row(inputs, |x| &x[0] * &x[1]),
        row(inputs, |x| &x[0] / &x[1]),
    ]
}

/// Gradients that reach one tensor along several paths.
fn shared(shape: &[usize]) -> Vec<Row> {
    let inputs = &[normal(shape), normal(shape)];
    vec![
        row(inputs, |x| x[0].add(&x[1])?.add(&x[0])?.add(&x[0])),
        row(inputs, |x| x[0].mul(&x[0])?.add(x[0].mul(&x[1])?)),
        row(inputs, |x| x[0].add(&x[1]).and_then(|sum| sum.tanh()?.add(&sum)?.add(sum.flip(&[0])?))),
    ]
}

pub fn small() -> Vec<Row> {
    let (rng, mut rows) = (&mut Rng::new(10), shared(&[3, 7]));
    rows.extend([&[][..], &[37], &[2, 3, 4, 5], &[2, 0, 3]].into_iter().flat_map(unary));
    rows.extend(
        [binary(&[], &[]), binary(&[5, 1], &[1, 19]), binary(&[0, 3], &[1, 3])].into_iter().flatten(),
    );
    for rank in [1, 2, 3, 3, 4, 4, 5] {
        let shape = random_shape(rng, rank);
        rows.extend(binary(&broadcasting_to(rng, &shape), &broadcasting_to(rng, &shape)));
    }
    // The reference's own dtype has nothing wider to visit.
    let wider = |dtype| if dtype == DType::F64 { dtype } else { DType::F32 };
    rows.push(row(&[normal(&[3, 7])], move |x| {
        x[0].to_dtype(wider(x[0].dtype()))?.exp()?.to_dtype(x[0].dtype())
    }));
    rows
}

pub fn large() -> Vec<Row> {
    let image = &[2, 7, 37, 67];
    let rows = [
        unary(image),
        shared(image),
        binary(image, image),
        binary(image, &[7, 1, 1]),
        binary(&[181, 1], &[191]),
    ];
    rows.into_iter().flatten().collect()
}
