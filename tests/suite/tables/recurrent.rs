use oculograd::{Result, Rng, RnnWeights, Tensor};

use super::pick;
use crate::suite::harness::{Row, joined, normal, row, uniform};

type Layer = fn(&Tensor, &[RnnWeights], Option<&Tensor>) -> Result<(Tensor, Tensor)>;

/// `x` is the input, then four weights for each direction.
fn run(layer: Layer, x: &[Tensor], state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
    let direction = |own: &[Tensor]| {
        let [weight_ih, weight_hh, bias_ih, bias_hh] = [0, 1, 2, 3].map(|number| own[number].clone());
        RnnWeights { weight_ih, weight_hh, bias_ih, bias_hh }
    };
    layer(&x[0], &x[1..].chunks(4).map(direction).collect::<Vec<_>>(), state)
}

fn both(shape: [usize; 3], hidden: usize, directions: usize) -> Vec<Row> {
    let cells: [(Layer, usize); 2] = [(Tensor::gru, 3), (Tensor::lstm, 4)];
    cells.into_iter().flat_map(|cell| rows(cell, shape, hidden, directions)).collect()
}

fn rows(
    (layer, gates): (Layer, usize),
    [batch, time, width]: [usize; 3],
    hidden: usize,
    directions: usize,
) -> [Row; 2] {
    let weight = |shape: &[usize], fan_in: usize| {
        let bound = 1.0 / (fan_in.max(1) as f64).sqrt();
        uniform(shape, -bound, bound)
    };
    let mut inputs = vec![normal(&[directions, batch, (gates - 2) * hidden]), normal(&[batch, time, width])];
    for _ in 0..directions {
        let (gates, bias) = (gates * hidden, weight(&[gates * hidden], 1));
        inputs.extend([weight(&[gates, width], width), weight(&[gates, hidden], hidden), bias.clone(), bias]);
    }
    [
        row(&inputs[1..], move |x| Ok(run(layer, x, None)?.0)),
        row(&inputs, move |x| {
            run(layer, &x[1..], Some(&x[0])).and_then(|(outputs, last)| joined(&[outputs, last]))
        }),
    ]
}

pub fn small() -> Vec<Row> {
    let mut rows = vec![
        both([1, 1, 1], 1, 1),
        both([2, 4, 3], 3, 2),
        both([0, 3, 2], 2, 2),
        both([2, 0, 3], 2, 2),
        both([2, 2, 0], 2, 1),
    ];
    let rng = &mut Rng::new(17);
    for hidden in [2, 5, 16, 17, 32] {
        rows.push(both(
            [pick(rng, &[1, 3, 7]), rng.integer(1..=5), rng.integer(1..=9)],
            hidden,
            rng.integer(1..=2),
        ));
    }
    rows.into_iter().flatten().collect()
}

pub fn large() -> Vec<Row> {
    [both([2, 12, 20], 128, 2), both([13, 9, 7], 43, 2), both([7, 3, 5], 150, 1), both([1, 200, 4], 8, 1)]
        .into_iter()
        .flatten()
        .collect()
}
