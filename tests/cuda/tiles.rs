//! Rows that cross the CUDA kernels' tile, slice and chunk sizes, yet are small enough to simulate.

use oculograd::{
    Activation, BatchNormOptions, ConvOptions, PaddingMode, Precision, RnnWeights, ScanParameters,
    Statistics, Tensor,
};

use crate::driver::on_gpu;
use crate::suite::harness::{Row, check_at, joined, normal, row, uniform};

#[track_caller]
fn conv(x: [usize; 4], weight: [usize; 4], options: ConvOptions<2>) -> Row {
    row(&[normal(&x), normal(&weight), normal(&weight[..1])], move |x| x[0].conv2d(&x[1], x.get(2), options))
}

pub fn products() -> Vec<Row> {
    let plain = ConvOptions::default();
    // Enough matrices to fill the GPU with the largest tiles, each of them ragged.
    let many = |m, k, n| [normal(&[132, m, k]), normal(&[132, k, n])];
    vec![
        row(&many(65, 66, 67), |x| x[0].matmul(&x[1])),
        // Cut into slices along the sum.
        row(&[normal(&[20, 1100]), normal(&[1100, 40])], |x| x[0].matmul(&x[1])),
        conv([3, 5, 15, 14], [40, 5, 3, 3], plain.padding(1).padding_mode(PaddingMode::Reflect)),
        conv([1, 72, 6, 5], [136, 72, 3, 3], plain.padding(1).stride(2)),
        // More phases than one launch takes, and some that no tap reaches.
        conv([2, 36, 11, 10], [12, 18, 2, 4], plain.stride(3).dilation(2).groups(2)),
    ]
}

fn batch_norm(shape: &[usize], statistics: Statistics<'static>) -> Row {
    let options =
        BatchNormOptions { statistics, activation: Activation::LeakyRelu(0.2), ..Default::default() };
    row(&[normal(shape), normal(&shape[1..2]), normal(&shape[1..2])], move |x| {
        Ok(x[0].batch_norm(&x[1], &x[2], options)?.output)
    })
}

fn scan([batch, time, channels, states]: [usize; 4]) -> Row {
    let sequences = &[batch, time, channels];
    let shared = &[batch, time, states];
    let operands = [normal(sequences), uniform(sequences, 0.0, 0.5), uniform(&[channels, states], -2.0, 0.0)];
    let others = [normal(shared), normal(shared), normal(&[channels]), normal(&[batch, channels, states])];
    row(&[&operands[..], &others].concat(), |x| {
        let parameters = ScanParameters { delta: &x[1], a: &x[2], b: &x[3], c: &x[4], d: &x[5] };
        let (y, last) = x[0].selective_scan(parameters, Some(&x[6]))?;
        joined(&[y, last])
    })
}

/// A GRU for 3 gates, and an LSTM for 4.
fn recurrent(gates: usize, hidden: usize) -> Row {
    let layer = if gates == 3 { Tensor::gru } else { Tensor::lstm };
    let weights = [&[gates * hidden, 3][..], &[gates * hidden, hidden], &[gates * hidden], &[gates * hidden]]
        .map(|shape| uniform(shape, -0.1, 0.1));
    row(&[&weights[..], &[normal(&[2, 3, 3]), normal(&[1, 2, (gates - 2) * hidden])]].concat(), move |x| {
        let [weight_ih, weight_hh, bias_ih, bias_hh] = std::array::from_fn(|which| x[which].clone());
        let (y, last) = layer(&x[4], &[RnnWeights { weight_ih, weight_hh, bias_ih, bias_hh }], Some(&x[5]))?;
        joined(&[y, last])
    })
}

pub fn others() -> Vec<Row> {
    let depthwise = ConvOptions::default().padding(1).groups(40);
    vec![
        batch_norm(&[2, 36, 50, 45], Statistics::Batch),
        batch_norm(&[3, 35, 31, 9], Statistics::PerSample),
        scan([2, 35, 70, 16]),
        scan([1, 17, 9, 37]),
        recurrent(3, 131),
        recurrent(4, 131),
        conv([2, 40, 9, 11], [40, 1, 3, 3], depthwise),
        row(&[normal(&[3, 5000])], |x| x[0].sum_over(&[1], false)),
        row(&[normal(&[4200, 3])], |x| x[0].mean_over(&[0], false)),
        row(&[normal(&[9000]), normal(&[9000])], |x| {
            Tensor::stack(&[x[0].l1_loss(&x[1])?, x[0].lsgan_loss(1.0)?], 0)
        }),
        row(&[normal(&[70, 100]), normal(&[100])], |x| x[0].rms_norm(&x[1], 1e-5)),
    ]
}

#[test]
fn products_in_f32() {
    on_gpu(|device| check_at(device, Precision::F32, &products()));
}

#[test]
fn products_in_tf32() {
    on_gpu(|device| check_at(device, Precision::Tf32, &products()));
}

#[test]
fn products_in_bf16() {
    on_gpu(|device| check_at(device, Precision::Bf16, &products()));
}

#[test]
fn other_kernels() {
    on_gpu(|device| check_at(device, Precision::F32, &others()));
}
