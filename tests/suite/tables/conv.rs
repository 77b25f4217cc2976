use oculograd::{ConvOptions, PaddingMode::Reflect, Rng, Tensor};

use super::pick;
use crate::suite::harness::{Row, normal, row};

/// The bound for the CPU's 5x5 Winograd kernel in `docs/architecture.md`.
const WINOGRAD_5X5_ERROR: f64 = 2e-5;

fn plain<const N: usize>() -> ConvOptions<N> {
    ConvOptions::default()
}

#[track_caller]
fn conv1d(x: [usize; 3], weight: [usize; 3], options: ConvOptions<1>) -> Row {
    let inputs = &[normal(&x), normal(&weight), normal(&weight[..1])];
    row(inputs, move |x| x[0].conv1d(&x[1], x.get(2), options)).with(&options)
}

#[track_caller]
fn conv2d(x: [usize; 4], weight: [usize; 4], options: ConvOptions<2>) -> Row {
    let inputs = &[normal(&x), normal(&weight), normal(&weight[..1])];
    row(inputs, move |x| x[0].conv2d(&x[1], x.get(2), options)).with(&options)
}

#[track_caller]
fn transposed1d(x: [usize; 3], weight: [usize; 3], options: ConvOptions<1>) -> Row {
    let inputs = &[normal(&x), normal(&weight), normal(&[weight[1] * options.groups])];
    row(inputs, move |x| x[0].conv_transpose1d(&x[1], x.get(2), options)).with(&options)
}

#[track_caller]
fn transposed2d(x: [usize; 4], weight: [usize; 4], options: ConvOptions<2>) -> Row {
    let inputs = &[normal(&x), normal(&weight), normal(&[weight[1] * options.groups])];
    row(inputs, move |x| x[0].conv_transpose2d(&x[1], x.get(2), options)).with(&options)
}

/// Of an input that is about 5% non-zero.
#[track_caller]
fn sparse(x: [usize; 4], weight: [usize; 4], options: ConvOptions<2>) -> Row {
    let inputs = &[normal(&x), normal(&weight), normal(&weight[..1])];
    row(inputs, move |x| x[0].dropout(0.95, &mut Rng::new(5))?.conv2d(&x[1], x.get(2), options))
        .with(&options)
}

/// One that the CPU takes through Winograd's transforms, at any size of its last tiles and blocks.
fn random_winograd(rng: &mut Rng) -> Row {
    let ([ins, outs], kernel) = ([(); 2].map(|()| pick(rng, &[16, 32, 48, 80])), pick(rng, &[3, 5]));
    let options = ConvOptions { padding: [(); 2].map(|()| rng.integer(0..=kernel - 1)), ..plain() };
    let x = [rng.integer(1..=2), ins, rng.integer(15..=21), rng.integer(15..=21)];
    let row = match rng.integer(0..=2) {
        0 => conv2d(x, [outs, ins, kernel, kernel], options),
        1 => conv2d(x, [outs, ins, kernel, kernel], options.padding_mode(Reflect)),
        _ => transposed2d(x, [ins, outs, kernel, kernel], options),
    };
    if kernel == 5 { row.stating(WINOGRAD_5X5_ERROR) } else { row }
}

/// A valid convolution of any kind, of at most `most_products` multiplications.
fn random(rng: &mut Rng, channels: &[usize], longest_side: usize, most_products: usize) -> Row {
    loop {
        let (transposed, groups) = (rng.chance(0.3), pick(rng, &[1, 1, 1, 2, 3]));
        let [groups, ins, outs] = match rng.chance(0.15) {
            true => [pick(rng, channels), 1, 1],
            false => [groups, pick(rng, channels), pick(rng, channels)],
        };
        let mut pair = |choices: &[usize]| [(); 2].map(|()| pick(rng, choices));
        let (kernel, stride, dilation) =
            (pair(&[1, 2, 3, 3, 4, 5]), pair(&[1, 1, 2, 3]), pair(&[1, 1, 1, 2, 3]));
        let (padding, extra) = (pair(&[0, 1, 1, 2, 4]), pair(&[0, 0, 1, 2]));
        let mut options = ConvOptions { stride, dilation, padding, groups, ..plain() };
        if transposed {
            options.output_padding = extra;
        } else if rng.chance(0.4) {
            options.padding_mode = Reflect;
        }
        let x =
            [rng.integer(1..=3), groups * ins, rng.integer(1..=longest_side), rng.integer(1..=longest_side)];
        let row = match transposed {
            true => transposed2d(x, [groups * ins, outs, kernel[0], kernel[1]], options),
            false => conv2d(x, [groups * outs, ins, kernel[0], kernel[1]], options),
        };
        let fits = |axis: usize| {
            let (len, span, padding) = (x[2 + axis], (kernel[axis] - 1) * dilation[axis] + 1, padding[axis]);
            match transposed {
                true => {
                    extra[axis] < stride[axis].max(dilation[axis])
                        && (len - 1) * stride[axis] + span + extra[axis] > 2 * padding
                }
                false => span <= len + 2 * padding && (options.padding_mode != Reflect || padding < len),
            }
        };
        if fits(0) && fits(1) && x.iter().chain(&kernel).product::<usize>() * outs <= most_products {
            return row;
        }
    }
}

pub fn small() -> Vec<Row> {
    let without_bias = |x: &[Tensor]| x[0].conv2d(&x[1], None, plain().padding(1));
    let mut rows = vec![
        row(&[normal(&[2, 3, 5, 4]), normal(&[4, 3, 3, 3])], without_bias),
        // The layers of the two networks.
        conv2d([2, 2, 9, 8], [8, 2, 7, 7], plain().padding(3)),
        conv2d([1, 3, 8, 8], [16, 3, 7, 7], plain().padding(3).padding_mode(Reflect)),
        conv2d([1, 16, 8, 8], [3, 16, 7, 7], plain().padding(3).padding_mode(Reflect)),
        conv2d([1, 32, 4, 4], [32, 32, 3, 3], plain().padding(1).padding_mode(Reflect)),
        conv2d([2, 8, 8, 8], [16, 8, 4, 4], plain().stride(2).padding(1)),
        conv2d([2, 64, 4, 4], [1, 64, 4, 4], plain().padding(1)),
        transposed2d([1, 32, 4, 4], [32, 16, 3, 3], plain().stride(2).padding(1).output_padding(1)),
        conv1d([2, 20, 12], [20, 1, 4], plain().groups(20)),
        sparse([2, 2, 9, 11], [16, 2, 7, 7], plain().padding(3)),
        sparse([1, 3, 13, 12], [32, 3, 3, 4], plain().stride(2).padding(2).dilation(2).padding_mode(Reflect)),
        // A kernel larger than the image, and outputs that see nothing but padding.
        conv2d([2, 7, 2, 3], [5, 7, 5, 7], plain().padding(3)),
        conv2d([1, 2, 2, 2], [3, 2, 1, 1], plain().padding(2)),
        conv2d([1, 2, 1, 1], [3, 2, 1, 1], plain().padding(1).stride(2)),
        conv2d([1, 6, 1, 1], [6, 1, 1, 1], plain().padding(1).stride(2).groups(6)),
        conv2d([2, 3, 5, 5], [6, 1, 3, 3], plain().groups(3)),
        conv2d([1, 4, 3, 3], [4, 1, 5, 5], plain().padding(2).groups(4).padding_mode(Reflect)),
        conv1d([2, 4, 17], [6, 2, 3], plain().stride(2).padding(3).dilation(2).groups(2)),
        conv1d([1, 3, 9], [2, 3, 4], plain().padding(2).padding_mode(Reflect)),
        transposed1d([2, 4, 5], [4, 3, 3], plain().stride(3).padding(1).output_padding(2).groups(2)),
        transposed1d([1, 5, 6], [5, 1, 2], plain().dilation(3).output_padding(2).groups(5)),
        conv1d([1, 2, 0], [3, 2, 1], plain().padding(1)),
        conv2d([0, 3, 5, 5], [4, 3, 3, 3], plain()),
        conv2d([2, 0, 5, 5], [4, 0, 3, 3], plain()),
        transposed2d([0, 3, 5, 5], [3, 4, 3, 3], plain().stride(2)),
    ];
    let rng = &mut Rng::new(13);
    rows.extend((0..50).map(|_| random(rng, &[1, 2, 3, 4, 5, 7, 8], 9, 30_000)));
    rows.extend((0..30).map(|_| random(rng, &[1, 2, 3, 15, 16, 17, 32, 33, 64, 65, 128], 6, 300_000)));
    rows
}

pub fn large() -> Vec<Row> {
    let mut rows = vec![
        conv2d([3, 2, 40, 30], [32, 2, 7, 7], plain().padding(3)),
        conv2d([15, 17, 4, 3], [131, 17, 5, 5], plain().padding(2)),
        conv2d([1, 33, 30, 28], [3, 33, 7, 7], plain().padding(3).padding_mode(Reflect)),
        transposed2d([2, 33, 14, 13], [33, 17, 3, 3], plain().stride(2).padding(1).output_padding(1)),
        // Long sums, over channels and over pixels.
        conv2d([1, 520, 5, 5], [1, 520, 4, 4], plain().padding(1)),
        conv2d([1, 1000, 3, 3], [14, 500, 5, 5], plain().padding(2).groups(2)),
        conv2d([3, 3, 70, 61], [7, 3, 3, 3], plain().padding(1)),
        conv2d([3, 7, 70, 61], [2, 7, 3, 3], plain().padding(1).padding_mode(Reflect)),
        conv2d([3, 1, 70, 61], [1, 1, 3, 3], plain()),
        conv2d([2, 37, 23, 21], [37, 1, 3, 3], plain().padding(1).groups(37)),
        conv1d([2, 130, 300], [130, 1, 4], plain().groups(130)),
        sparse([5, 2, 40, 30], [32, 2, 7, 7], plain().padding(3)),
        // So many tiles that the weight's gradient is cut into slices.
        conv2d([5, 16, 26, 23], [32, 16, 5, 5], plain().padding(2)).stating(WINOGRAD_5X5_ERROR),
        conv2d([7, 32, 8, 6], [64, 32, 5, 5], plain().padding(2)).stating(WINOGRAD_5X5_ERROR),
        // Elements that no tap reaches must still be written.
        conv2d([2, 8, 41, 38], [9, 8, 2, 2], plain().stride(3)),
        conv2d([2, 8, 41, 38], [8, 1, 2, 2], plain().stride(3).groups(8)),
        conv2d([1, 40, 1, 2], [40, 40, 5, 5], plain().padding(2)),
        transposed2d([2, 9, 14, 13], [9, 8, 2, 2], plain().stride(3).output_padding(2)),
    ];
    let (rng, channels) = (&mut Rng::new(14), &[1, 2, 3, 6, 16, 17, 31, 32, 47, 63, 64, 65, 127, 128, 129]);
    rows.extend((0..12).map(|_| random_winograd(rng)));
    rows.extend((0..40).map(|_| random(rng, channels, 28, 4_000_000)));
    rows
}
