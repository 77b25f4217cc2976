//! Softmax, and what is built on it.

use oculograd::{AttentionOptions, CrossEntropyOptions, Rng};

use crate::suite::harness::{Row, normal, places, row, uniform};

fn softmaxes(shape: &[usize], axis: isize) -> Vec<Row> {
    let input = &[uniform(shape, -3.0, 3.0)];
    [row(input, move |x| x[0].softmax(axis)), row(input, move |x| x[0].log_softmax(axis))]
        .map(|row| row.with(&axis))
        .into()
}

fn cross_entropies(shape: &[usize]) -> Vec<Row> {
    let (classes, samples) = (shape[1], [&shape[..1], &shape[2..]].concat());
    let (inputs, target) = (&[normal(shape), uniform(&[classes], 0.5, 2.0)], samples.clone());
    vec![
        row(&inputs[..1], move |x| x[0].cross_entropy(&places(&samples, classes, &x[0])?)),
        row(inputs, move |x| {
            let options = CrossEntropyOptions { ignore_index: 1, label_smoothing: 0.2, weight: Some(&x[1]) };
            x[0].cross_entropy_with(&places(&target, classes, &x[0])?, options)
        }),
    ]
}

/// The keys and the values are shared by the first axis.
fn attentions([batch, heads, queries, keys, width]: [usize; 5]) -> Vec<Row> {
    let inputs = &[
        normal(&[batch, heads, queries, width]),
        normal(&[heads, keys, width]),
        normal(&[heads, keys, 3]),
        normal(&[queries, keys]),
    ];
    vec![
        row(&inputs[..3], |x| {
            x[0].attention(&x[1], &x[2], AttentionOptions { causal: true, ..Default::default() })
        }),
        row(inputs, |x| {
            x[0].attention(
                &x[1],
                &x[2],
                AttentionOptions { mask: Some(&x[3]), scale: Some(0.3), ..Default::default() },
            )
        }),
        row(&inputs[..3], move |x| {
            // With the causal mask too, some queries see no key.
            let (mask, rng) = (places(&[batch, 1, 1, keys], 2, &x[0])?.eq(1.0)?, &mut Rng::new(3));
            x[0].attention(
                &x[1],
                &x[2],
                AttentionOptions { mask: Some(&mask), causal: true, scale: None, dropout: Some((0.25, rng)) },
            )
        }),
    ]
}

pub fn small() -> Vec<Row> {
    let shapes = [
        (&[1][..], 0),
        (&[37], 0),
        (&[9, 3], 1),
        (&[2, 5, 3, 4], 1),
        (&[6, 2, 3], 0),
        (&[2, 1100], -1),
        (&[0, 3], 1),
        (&[3, 0], 1),
    ];
    let softmaxes = shapes.into_iter().flat_map(|(shape, axis)| softmaxes(shape, axis));
    let entropies = [&[7, 5][..], &[2, 3, 4, 2]].into_iter().flat_map(cross_entropies);
    let sizes = [[2, 2, 5, 7, 4], [1, 1, 6, 3, 2], [1, 1, 130, 3, 2], [2, 1, 0, 3, 2], [2, 1, 3, 0, 2]];
    softmaxes.chain(entropies).chain(sizes.into_iter().flat_map(attentions)).collect()
}

pub fn large() -> Vec<Row> {
    let rows = [
        softmaxes(&[3, 50_003], 1),
        softmaxes(&[9001, 5], 1),
        softmaxes(&[2, 19, 40, 31], 1),
        cross_entropies(&[300, 301]),
        attentions([2, 2, 270, 290, 16]),
    ];
    rows.into_iter().flatten().collect()
}
