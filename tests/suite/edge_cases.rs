//! Kinds of fault that other libraries have had. The op tables cover two more: views and empty shapes.

use approx::{abs_diff_eq, assert_abs_diff_eq};
use oculograd::nn::{BatchNorm, BatchNormConfig, Mode, Module};
use oculograd::{Activation, Statistics, Tensor};
use oculograd::{BatchNormOptions, ConvOptions, DType, Device, Pad, PoolOptions, Result, Rng, RnnWeights};

use super::harness::{Row, Target, normal};
use super::harness::{assert_close, assert_refused, float_dtypes, gradient, joined, row, tensor, values};
use super::tables::scan;

fn variable_of_ones(shape: &[usize], device: Device) -> Result<Tensor> {
    Tensor::ones(shape, device)?.with_grad()
}

pub fn strided_conv_gives_the_input_a_gradient_of_its_own_size(device: Device) -> Result<()> {
    let (kernel, options) =
        (Tensor::ones(&[1, 1, 3, 3], device)?, ConvOptions::default().stride(2).padding(1));
    // The windows that cover a position: those centred on it or next to it.
    let windows =
        |at: usize, len: usize| (0..len).step_by(2).filter(|centre| centre.abs_diff(at) <= 1).count();
    for [height, width] in [[8, 7], [7, 8], [8, 8], [1, 2]] {
        let x = variable_of_ones(&[1, 1, height, width], device)?;
        let got = gradient(&x.conv2d(&kernel, None, options)?, &x)?;
        let expected =
            (0..height * width).map(|at| (windows(at / width, height) * windows(at % width, width)) as f64);
        assert_eq!((got.shape(), values(&got)), (x.shape(), expected.collect()));
    }
    Ok(())
}

pub fn input_that_no_window_reaches_has_gradient_zero(device: Device) -> Result<()> {
    let x = variable_of_ones(&[1, 1, 1603], device)?;
    let y = x.conv1d(&Tensor::ones(&[1, 1, 4], device)?, None, ConvOptions::default().stride(4))?;
    assert_eq!(values(&gradient(&y, &x)?), [vec![1.0; 1600], vec![0.0; 3]].concat());

    let x = variable_of_ones(&[1, 1, 3, 3], device)?;
    assert_eq!(values(&gradient(&x.avg_pool2d(2)?, &x)?), [0.25, 0.25, 0.0, 0.25, 0.25, 0.0, 0.0, 0.0, 0.0]);
    Ok(())
}

pub fn strided_transposed_conv_has_both_gradients(device: Device) -> Result<()> {
    let (x, kernel) = (variable_of_ones(&[1, 1, 2, 2], device)?, variable_of_ones(&[1, 1, 3, 3], device)?);
    let gradients = x.conv_transpose2d(&kernel, None, ConvOptions::default().stride(2))?.sum()?.backward()?;
    assert_eq!(values(gradients.get(&x).unwrap()), [9.0; 4]);
    assert_eq!(values(gradients.get(&kernel).unwrap()), [4.0; 9]);
    Ok(())
}

pub fn max_pool_gives_the_whole_gradient_to_one_maximum(device: Device) -> Result<()> {
    let windows = [
        ([1.0, 2.0, 7.0, 3.0], 2),
        ([1.0, 5.0, 5.0, 5.0], 1),
        ([f32::NEG_INFINITY; 4], 0),
        ([1.0, f32::NAN, 9.0, 0.0], 1),
    ];
    for (window, winner) in windows {
        let x = tensor(device, &window, &[1, 1, 2, 2])?.with_grad()?;
        let y = x.max_pool2d(2)?;
        assert_eq!(y.item()?.to_string(), f64::from(window[winner]).to_string());
        assert_eq!(values(&gradient(&y, &x)?), [0, 1, 2, 3].map(|at| f64::from(at == winner)), "{window:?}");
    }
    let padded = PoolOptions { padding: [1, 1], ..2.into() };
    assert_eq!(values(&Tensor::full(&[1, 1, 2, 2], -3.0, device)?.max_pool2d(padded)?), [-3.0; 4]);
    Ok(())
}

pub fn batch_norm_is_not_drowned_by_a_large_mean(device: Device) -> Result<()> {
    let (weight, bias) = (Tensor::ones(&[3], device)?, Tensor::zeros(&[3], device)?);
    for shape in [[2, 3, 3, 3], [3, 3, 50, 47]] {
        for statistics in [Statistics::Batch, Statistics::PerSample] {
            let norm = |x: &Tensor| {
                x.batch_norm(&weight, &bias, BatchNormOptions { statistics, ..Default::default() })
            };
            let constant = tensor(device, &[1e10, -1.234_567e10, 9.999_999e9], &[3, 1, 1])?.expand(&shape)?;
            assert!(values(&norm(&constant)?.output).iter().all(|&value| value == 0.0));

            let far = Tensor::randn(&shape, device, &mut Rng::new(0))?.add(1e5)?;
            assert_close("the variance", &norm(&far)?.variance, &norm(&far.sub(1e5)?)?.variance, 1e-5);
        }
    }
    Ok(())
}

pub fn batch_norm_is_not_misled_by_an_outlier_in_the_first_pixel(device: Device) -> Result<()> {
    for channels in [1, 3, 32, 512] {
        let others = Tensor::randn(&[40_000 / channels, channels], device, &mut Rng::new(0))?;
        let x = others.pad(&[0, 0, 1, 0], Pad::Constant(1234.5))?;
        let variance = |x: &Tensor| {
            let ones = Tensor::ones(&[channels], x.options())?;
            x.batch_norm(&ones, &ones, Default::default()).map(|normalized| normalized.variance)
        };
        let expected = variance(&x.to_device(Device::Cpu)?.to_dtype(DType::F64)?)?;
        assert_close("the variance", &variance(&x)?, &expected, 1e-5);
    }
    Ok(())
}

pub fn running_variance_is_unbiased(device: Device) -> Result<()> {
    let norm = BatchNorm::new(1, BatchNormConfig::default())?;
    norm.to_device(device)?;
    norm.forward(
        &tensor(device, &[1.0, 2.0, 3.0, 4.0].repeat(36), &[4, 1, 6, 6])?,
        &Mode::Train(Rng::new(0)),
    )?;
    assert_abs_diff_eq!(norm.running_var.tensor().item()?, 0.9 + 0.125 * 144.0 / 143.0, epsilon = 1e-6);
    assert_abs_diff_eq!(norm.running_mean.tensor().item()?, 0.25, epsilon = 1e-6);
    Ok(())
}

pub fn gru_carries_its_state_and_resets_after_the_hidden_projection(device: Device) -> Result<()> {
    let gates = [[0.5, -0.25, 1.0], [-1.0, 0.75, 1.5], [0.125, 0.25, -0.5], [-0.25, 0.5, 2.0]];
    let weights = RnnWeights {
        weight_ih: tensor(device, &gates[0], &[3, 1])?,
        weight_hh: tensor(device, &gates[1], &[3, 1])?,
        bias_ih: tensor(device, &gates[2], &[3])?,
        bias_hh: tensor(device, &gates[3], &[3])?,
    };
    let step = |x: f32, state: f32| {
        let (input, hidden) = (
            |gate: usize| gates[0][gate] * x + gates[2][gate],
            |gate: usize| gates[1][gate] * state + gates[3][gate],
        );
        let [reset, update] = [0, 1].map(|gate| 1.0 / (1.0 + (-input(gate) - hidden(gate)).exp()));
        (1.0 - update) * (input(2) + reset * hidden(2)).tanh() + update * state
    };
    let expected = [step(1.0, 0.0), step(-2.0, step(1.0, 0.0))];
    let (outputs, last) = tensor(device, &[1.0, -2.0], &[1, 2, 1])?.gru(&[weights], None)?;
    assert_close("the outputs", &outputs, &tensor(device, &expected, &[1, 2, 1])?, 1e-5);
    assert_eq!(values(&last), values(&outputs)[1..]);
    Ok(())
}

/// `equivalent` must give the values and gradients of `op`.
fn assert_equivalent(device: Device, op: Row, equivalent: Row) -> Result<()> {
    let operands = Target::new(device, DType::F32).operands(&op)?;
    let (upstream, inputs) = operands.split_last().unwrap();
    let all = Vec::from_iter(0..inputs.len());
    for (got, expected) in equivalent.run(inputs, upstream, &all)?.iter().zip(op.run(inputs, upstream, &all)?)
    {
        assert_close(&equivalent, got, &expected, 1e-5);
    }
    Ok(())
}

pub fn a_scan_cut_in_two_is_the_whole_scan(device: Device) -> Result<()> {
    const TIME: usize = 71;
    let inputs = &scan::inputs([2, TIME, 5], 4);
    for cut in [0, 1, 32, 37, TIME - 1] {
        let in_two = move |x: &[Tensor]| {
            let part = |start: usize, end: usize, state: &Tensor| {
                let mut x = [&x[..6], std::slice::from_ref(state)].concat();
                for over_time in [0, 1, 3, 4] {
                    x[over_time] = x[over_time].narrow(1, start, end - start)?;
                }
                scan::run(&x)
            };
            let [early, state] = part(0, cut, &x[6])?;
            let [late, last] = part(cut, TIME, &state)?;
            joined(&[Tensor::cat(&[early, late], 1)?, last])
        };
        assert_equivalent(device, row(inputs, |x| joined(&scan::run(x)?)), row(inputs, in_two).with(&cut))?;
    }
    Ok(())
}

pub fn a_fused_norm_has_the_gradient_of_the_composed_one(device: Device) -> Result<()> {
    let inputs = &[normal(&[6, 5]), normal(&[5]), normal(&[5])];
    let unit_scale = |x: Tensor, axis| x.div(x.square()?.mean_over(&[axis], true)?.add(1e-5)?.sqrt()?);
    assert_equivalent(
        device,
        row(&inputs[..2], move |x| unit_scale(x[0].tanh()?, 1)?.mul(&x[1])),
        row(&inputs[..2], |x| x[0].tanh()?.rms_norm(&x[1], 1e-5)),
    )?;
    let centred = |x: Tensor| x.sub(x.mean_over(&[0], true)?);
    assert_equivalent(
        device,
        row(inputs, move |x| unit_scale(centred(x[0].tanh()?)?, 0)?.mul(&x[1])?.add(&x[2])),
        row(inputs, |x| Ok(x[0].tanh()?.batch_norm(&x[1], &x[2], Default::default())?.output)),
    )
}

pub fn saturated_activations_stay_finite(device: Device) -> Result<()> {
    for dtype in float_dtypes(device) {
        let high = tensor(device, &[20.0, 50.0, 90.0, 100.0, 1e4], &[5])?.to_dtype(dtype)?.with_grad()?;
        let low = high.detach().neg()?.with_grad()?;
        let (zeros, ones) = (&[0.0; 5], &[1.0; 5]);
        let expect = |op: fn(&Tensor) -> Result<Tensor>, x: &Tensor, value: &[f64], slope: &[f64]| {
            let got = [values(&op(x)?), values(&gradient(&op(x)?, x)?)].concat();
            let close = got
                .iter()
                .zip([value, slope].concat())
                .all(|(got, expected)| abs_diff_eq!(*got, expected, epsilon = 1e-6));
            assert!(close, "{dtype}: {got:?}, expected {value:?} with slopes {slope:?}");
            Result::<()>::Ok(())
        };
        expect(Tensor::softplus, &high, &values(&high), ones)?;
        expect(Tensor::softplus, &low, zeros, zeros)?;
        expect(Tensor::silu, &high, &values(&high), ones)?;
        expect(Tensor::silu, &low, zeros, zeros)?;
        expect(Tensor::sigmoid, &high, ones, zeros)?;
        expect(Tensor::sigmoid, &low, zeros, zeros)?;
        expect(Tensor::tanh, &high, ones, zeros)?;
        expect(Tensor::tanh, &low, &[-1.0; 5], zeros)?;
    }
    Ok(())
}

pub fn a_prediction_on_its_target_has_gradient_zero(device: Device) -> Result<()> {
    for dtype in float_dtypes(device) {
        let target = tensor(device, &[1.0, 2.0, 0.0, 0.0], &[2, 2])?.to_dtype(dtype)?;
        let x = target.with_grad()?;
        for loss in [
            x.mse_loss(&target)?,
            x.l1_loss(&target)?,
            x.distance_loss(&target)?,
            x.sub(&target)?.square()?.sum()?,
        ] {
            assert_eq!((loss.item()?, values(&gradient(&loss, &x)?)), (0.0, vec![0.0; 4]));
        }
        let one_off = tensor(device, &[1.0, 2.0, 0.0, 4.0], &[2, 2])?.to_dtype(dtype)?;
        assert_eq!(values(&gradient(&x.distance_loss(&one_off)?, &x)?), [0.0, 0.0, 0.0, -0.5]);
    }
    Ok(())
}

pub fn nan_is_passed_on_by_ops_that_compare(device: Device) -> Result<()> {
    let x = tensor(device, &[1.0, f32::NAN], &[2, 1])?;
    let relu = BatchNormOptions { activation: Activation::Relu, ..Default::default() };
    let (one, ones) = (Tensor::ones(&[1], device)?, Tensor::ones(&[2, 1], device)?);
    for y in [
        x.relu()?,
        x.leaky_relu(0.2)?,
        x.softplus()?,
        x.l1_loss(&ones)?,
        x.batch_norm(&one, &one, relu)?.output,
    ] {
        assert!(y.sum()?.item()?.is_nan(), "{y}");
    }
    Ok(())
}

pub fn a_variable_joined_with_constants_gets_its_own_part(device: Device) -> Result<()> {
    let (constant, x) = (Tensor::ones(&[2], device)?, variable_of_ones(&[2], device)?);
    let joins = [
        (Tensor::cat(&[&constant, &x], 0)?, [3.0, 4.0]),
        (Tensor::cat(&[&x, &constant], 0)?, [1.0, 2.0]),
        (Tensor::stack(&[&constant, &x], 1)?, [2.0, 4.0]),
        (x.pad(&[1, 1], Pad::Constant(0.0))?, [2.0, 3.0]),
    ];
    for (whole, expected) in joins {
        let gradients = whole.backward_with(&tensor(device, &[1.0, 2.0, 3.0, 4.0], whole.shape())?)?;
        assert_eq!(values(gradients.get(&x).unwrap()), expected);
    }
    Ok(())
}

pub fn empty_tensors_have_pytorchs_shapes_and_values(device: Device) -> Result<()> {
    let (x, kernel) = (variable_of_ones(&[0, 3, 6, 6], device)?, variable_of_ones(&[4, 3, 3, 3], device)?);
    let y = x.conv2d(&kernel, None, ConvOptions::default())?.max_pool2d(2)?;
    assert_eq!(y.shape(), [0, 4, 2, 2]);
    assert_eq!(values(&gradient(&y, &kernel)?), [0.0; 108]);

    let no_columns = variable_of_ones(&[2, 0], device)?;
    assert_eq!(values(&no_columns.matmul(&no_columns.t()?)?), [0.0; 4]);
    assert_eq!(values(&no_columns.sum_over(&[1], false)?), [0.0; 2]);
    let losses = [Tensor::mse_loss, Tensor::l1_loss, Tensor::distance_loss].map(|loss| loss(&x, &x.detach()));
    for mean in losses.into_iter().chain([x.mean(), x.lsgan_loss(1.0)]) {
        let mean = mean?;
        assert!(mean.item()?.is_nan());
        assert_eq!(gradient(&mean, &x)?.shape(), x.shape());
    }
    Ok(())
}

pub fn views_of_more_than_four_billion_elements_index_correctly(device: Device) -> Result<()> {
    let huge = tensor(device, &[1.0, 2.0, 3.0], &[3, 1, 1])?.expand(&[3, 1 << 20, 1 << 13])?;
    let last = huge.flatten(1, 2)?.flip(&[0])?.narrow(1, (1 << 33) - 2, 2)?;
    assert_eq!((huge.numel(), values(&last)), (3 << 33, vec![3.0, 3.0, 2.0, 2.0, 1.0, 1.0]));
    assert!(huge.to_string().contains("3.0000]]]"));
    Ok(())
}

pub fn impossible_sizes_are_errors(device: Device) -> Result<()> {
    const HUGE: usize = 1 << 40;
    let one = Tensor::ones(&[1, 1, 1, 1], device)?;
    let (tall, wide) = (one.expand(&[1, 1, HUGE, 1])?, one.expand(&[1, 1, 1, HUGE])?);
    let overflowing = [
        Tensor::zeros(&[HUGE, HUGE], device),
        Tensor::zeros(&[0, HUGE, HUGE], device),
        Tensor::randn(&[usize::MAX, 2], device, &mut Rng::new(0)),
        Tensor::from_slice(&[0f32; 0], &[1 << 32, 1 << 32]),
        Tensor::arange(usize::MAX, device),
        one.expand(&[HUGE, 1, 1, HUGE]),
        one.reshape(&[usize::MAX, usize::MAX]),
        one.pad(&[usize::MAX, 2], Pad::Constant(0.0)),
        one.adaptive_avg_pool2d([HUGE, HUGE]),
        tall.add(&wide),
        tall.matmul(&wide),
    ];
    overflowing.into_iter().for_each(|result| assert_refused(result, &["too many elements"]));

    // These fit in a `usize`, but not in any address space.
    let (column, vast) = (one.expand(&[1 << 28, 1, 1, 1])?, one.expand(&[1, 1, 1 << 28, 1 << 28])?);
    let too_large = [
        Tensor::zeros(&[1 << 56], device),
        vast.contiguous(),
        vast.exp(),
        vast.conv2d(&one, None, ConvOptions::default()),
        vast.avg_pool2d(1),
        vast.max_pool2d(1),
        one.expand(&[1 << 56, 1, 1, 1])?.matmul(&one),
        column.matmul(&column.transpose(0, 1)?),
        one.conv2d(&one.expand(&[1 << 8, 1, 1, 1])?, None, ConvOptions::default().padding(1 << 23)),
        one.adaptive_avg_pool2d([1 << 56, 1]),
    ];
    for result in too_large {
        let message = result.expect_err("the call should be refused").to_string();
        let past_a_gpus_limit = device != Device::Cpu && message.contains("past the kernels' limit");
        assert!(message.contains("out of memory") || past_a_gpus_limit, "{message}");
    }
    Ok(())
}
