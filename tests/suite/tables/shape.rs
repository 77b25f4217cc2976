//! Views, joins and pads.

use oculograd::{Pad, Tensor};

use crate::suite::harness::{Row, joined, normal, row};

/// For an image of at least `[1, 3, 4, 4]`.
fn rows(shape: [usize; 4]) -> Vec<Row> {
    let ([batch, channels, height, width], image) = (shape, &[normal(&shape)]);
    let pair = &[normal(&shape), normal(&shape)];
    let mut rows = vec![
        row(image, move |x| x[0].reshape(&[width, batch * channels, height])),
        row(image, |x| x[0].flatten(1, -1)),
        row(image, |x| x[0].unsqueeze(2)?.unsqueeze(-1)?.squeeze(2)),
        row(image, |x| x[0].permute(&[2, 0, -1, 1])),
        row(image, |x| x[0].transpose(0, 2)?.t()),
        row(image, |x| x[0].flip(&[1, -1])),
        row(image, move |x| x[0].unsqueeze(1)?.expand(&[2, batch, 3, channels, height, width])),
        row(image, |x| x[0].narrow(2, 1, 2)),
        row(image, |x| x[0].narrow(1, 3, 0)),
        row(image, |x| x[0].select(-1, -2)),
        row(image, move |x| joined(&[x[0].unbind(1)?.remove(2), x[0].chunk(height, 2)?.remove(1)])),
        row(image, |x| x[0].contiguous()),
        row(image, |x| x[0].channels_last()),
        row(image, move |x| {
            let parts = x[0].split(&[1, 0, channels - 2, 1], 1)?;
            joined(&[parts[3].clone(), parts[0].clone(), parts[3].neg()?])
        }),
        row(pair, |x| Tensor::cat(&[&x[0], &x[1].narrow(1, 0, 0)?, &x[1].narrow(1, 1, 1)?, &x[0]], 1)),
    ];
    for axis in [0, 2, -1] {
        rows.push(row(pair, move |x| Tensor::cat(x, axis)).with(&axis));
        rows.push(row(pair, move |x| Tensor::stack(x, axis)).with(&axis));
    }
    for mode in [Pad::Constant(0.5), Pad::Reflect, Pad::Replicate, Pad::Circular] {
        rows.push(row(image, move |x| x[0].pad(&[3, 1, 0, 2], mode)).with(&mode));
    }
    rows
}

pub fn small() -> Vec<Row> {
    [[2, 3, 4, 5], [1, 4, 4, 4], [0, 3, 4, 5]].into_iter().flat_map(rows).collect()
}

pub fn large() -> Vec<Row> {
    rows([2, 5, 41, 47])
}
