use crate::suite::harness::{Row, normal, row, uniform};

fn losses(shape: &[usize]) -> [Row; 5] {
    let pair = &[normal(shape), normal(shape)];
    [
        row(pair, |x| x[0].mse_loss(&x[1])),
        row(pair, |x| x[0].l1_loss(&x[1])),
        row(pair, |x| x[0].distance_loss(&x[1])),
        row(&pair[..1], |x| x[0].lsgan_loss(0.9)),
        row(&[normal(shape), uniform(shape, 0.0, 1.0)], |x| x[0].bce_with_logits(&x[1])),
    ]
}

pub fn small() -> Vec<Row> {
    [&[][..], &[1], &[37], &[2, 9, 2], &[2, 3, 4, 5], &[17, 1], &[3, 700]]
        .into_iter()
        .flat_map(losses)
        .collect()
}

pub fn large() -> Vec<Row> {
    [&[2, 3, 81, 77][..], &[20_001, 2], &[3, 17_001]].into_iter().flat_map(losses).collect()
}
