use oculograd::{GruWeights, Result, Rng, Tensor};

use super::pick;
use crate::suite::harness::{Row, joined, normal, row, uniform};

/// `x` is the input, then four weights for each direction.
fn run(x: &[Tensor], state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
    let direction = |own: &[Tensor]| {
        let [weight_ih, weight_hh, bias_ih, bias_hh] = [0, 1, 2, 3].map(|number| own[number].clone());
        GruWeights { weight_ih, weight_hh, bias_ih, bias_hh }
    };
    x[0].gru(&x[1..].chunks(4).map(direction).collect::<Vec<_>>(), state)
}

fn grus([batch, time, width]: [usize; 3], hidden: usize, directions: usize) -> [Row; 2] {
    let weight = |shape: &[usize], fan_in: usize| {
        let bound = 1.0 / (fan_in.max(1) as f64).sqrt();
        uniform(shape, -bound, bound)
    };
    let mut inputs = vec![normal(&[directions, batch, hidden]), normal(&[batch, time, width])];
    for _ in 0..directions {
        let (gates, bias) = (3 * hidden, weight(&[3 * hidden], 1));
        inputs.extend([weight(&[gates, width], width), weight(&[gates, hidden], hidden), bias.clone(), bias]);
    }
    [
        row(&inputs[1..], |x| Ok(run(x, None)?.0)),
        row(&inputs, |x| run(&x[1..], Some(&x[0])).and_then(|(outputs, last)| joined(&[outputs, last]))),
    ]
}

pub fn small() -> Vec<Row> {
    let mut rows = vec![
        grus([1, 1, 1], 1, 1),
        grus([2, 4, 3], 3, 2),
        grus([0, 3, 2], 2, 2),
        grus([2, 0, 3], 2, 2),
        grus([2, 2, 0], 2, 1),
    ];
    let rng = &mut Rng::new(17);
    for hidden in [2, 5, 16, 17, 32] {
        rows.push(grus(
            [pick(rng, &[1, 3, 7]), rng.integer(1..=5), rng.integer(1..=9)],
            hidden,
            rng.integer(1..=2),
        ));
    }
    rows.into_iter().flatten().collect()
}

pub fn large() -> Vec<Row> {
    [grus([2, 12, 20], 128, 2), grus([13, 9, 7], 43, 2), grus([7, 3, 5], 150, 1), grus([1, 200, 4], 8, 1)]
        .into_iter()
        .flatten()
        .collect()
}
