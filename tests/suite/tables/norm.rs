use oculograd::{Activation, BatchNormOptions, Rng, Statistics, Tensor};

use super::pick;
use crate::suite::harness::{Row, normal, row, uniform};

const ACTIVATIONS: [Activation; 3] = [Activation::Identity, Activation::Relu, Activation::LeakyRelu(0.2)];

/// With the statistics of the batch, of each sample, and with given ones.
fn batch_norms(shape: &[usize], activation: Activation) -> Vec<Row> {
    pooled_norms(shape, activation, 1)
}

fn pooled_norms(shape: &[usize], activation: Activation, avg_pool: usize) -> Vec<Row> {
    let inputs = &[uniform(shape, -1.0, 3.0), normal(&shape[1..2]), normal(&shape[1..2])];
    let norm = move |x: &[Tensor], statistics: Statistics| {
        Ok(x[0]
            .batch_norm(&x[1], &x[2], BatchNormOptions { statistics, activation, avg_pool, eps: 1e-3 })?
            .output)
    };
    let given = move |x: &[Tensor]| {
        // Eighths, which every dtype holds exactly.
        let eighths: Vec<f32> = (0..x[1].numel()).map(|channel| (channel % 13 + 2) as f32 / 8.0).collect();
        let variance =
            &Tensor::from_slice(&eighths, x[1].shape())?.to_dtype(x[1].dtype())?.to_device(x[1].device())?;
        norm(x, Statistics::Given { mean: &variance.flip(&[0])?, variance })
    };
    let mut rows = vec![row(inputs, move |x| norm(x, Statistics::Batch)), row(inputs, given)];
    if shape.len() > 2 {
        rows.push(row(inputs, move |x| norm(x, Statistics::PerSample)));
    }
    rows.into_iter().map(|row| row.with(&(activation, avg_pool))).collect()
}

fn row_norms(shape: &[usize]) -> [Row; 2] {
    let inputs =
        &[uniform(shape, -1.0, 3.0), normal(&shape[shape.len() - 1..]), normal(&shape[shape.len() - 1..])];
    [row(&inputs[..2], |x| x[0].rms_norm(&x[1], 1e-2)), row(inputs, |x| x[0].layer_norm(&x[1], &x[2], 1e-2))]
}

fn image_norms((shape, groups): ([usize; 4], usize)) -> [Row; 4] {
    let inputs = &[uniform(&shape, -1.0, 3.0), normal(&shape[1..2]), normal(&shape[1..2])];
    [
        row(inputs, move |x| x[0].group_norm(groups, &x[1], &x[2], 1e-2)),
        row(inputs, |x| x[0].instance_norm(Some([&x[1], &x[2]]), 1e-2)),
        row(&inputs[..1], |x| x[0].instance_norm(None, 1e-2)),
        row(&[normal(&shape), normal(&shape[2..]), normal(&shape[2..])], |x| {
            x[0].layer_norm(&x[1], &x[2], 1e-2)
        }),
    ]
}

pub fn small() -> Vec<Row> {
    let shapes = [&[9, 5][..], &[2, 3, 7], &[2, 2, 3, 2, 3], &[0, 3, 2, 2], &[2, 0, 3], &[2, 3, 0]];
    let mut rows: Vec<Row> =
        shapes.into_iter().flat_map(|shape| batch_norms(shape, Activation::Identity)).collect();
    let rng = &mut Rng::new(16);
    for activation in ACTIVATIONS.repeat(4) {
        let channels = pick(rng, &[1, 2, 3, 8, 16, 17, 24, 33, 64]);
        rows.extend(batch_norms(
            &[rng.integer(1..=3), channels, rng.integer(3..=6), rng.integer(3..=6)],
            activation,
        ));
    }
    for (shape, side) in [([2, 3, 7, 8], 3), ([2, 20, 4, 6], 2), ([1, 32, 3, 3], 3), ([0, 3, 4, 4], 2)] {
        rows.extend(pooled_norms(&shape, Activation::Relu, side));
    }
    rows.extend(
        [&[7][..], &[9, 2], &[2, 3, 16], &[5, 37], &[3, 256], &[0, 4], &[3, 0]]
            .into_iter()
            .flat_map(row_norms),
    );
    rows.extend([([2, 6, 3, 4], 3), ([1, 4, 5, 2], 1), ([0, 4, 2, 2], 2)].into_iter().flat_map(image_norms));
    rows
}

pub fn large() -> Vec<Row> {
    let shapes =
        [[2, 3, 90, 71], [3, 32, 30, 21], [2, 17, 40, 31], [2, 512, 9, 8], [2, 1, 150, 131], [2, 301, 5, 5]];
    let norms = shapes
        .iter()
        .zip(ACTIVATIONS.repeat(2))
        .flat_map(|(shape, activation)| batch_norms(shape, activation));
    let pooled = [([3, 32, 31, 23], 3), ([2, 5, 70, 81], 4)];
    let norms =
        norms.chain(pooled.iter().flat_map(|(shape, side)| pooled_norms(shape, ACTIVATIONS[2], *side)));
    norms
        .chain([&[3, 90, 256][..], &[7001, 5], &[3, 17_001]].into_iter().flat_map(row_norms))
        .chain(image_norms(([2, 32, 30, 21], 8)))
        .collect()
}
