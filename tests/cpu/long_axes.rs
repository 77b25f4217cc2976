//! Every public op, with operands that are long along each axis in turn: memory and work grow with the operands.

use std::collections::BTreeSet;

use oculograd::{
    AttentionOptions, ConvOptions, CrossEntropyOptions, DType, Device, Interpolation, Pad, PaddingMode,
    PoolOptions, Result, Rng, RnnWeights, ScanParameters, Tensor,
};

use crate::own_process::is_alone;
use crate::suite::harness::{assert_close, assert_refused, values};
use crate::suite::observing::public_methods;

const MEGABYTES: usize = 700;
const SHORT: usize = 3;
const LONG: usize = 4000;

/// A seeded, positive variable.
fn x(shape: &[usize]) -> Result<Tensor> {
    Tensor::rand(shape, DType::F32, &mut Rng::new(shape.len() as u64))?.add(0.5)?.with_grad()
}

fn mask(shape: &[usize]) -> Result<Tensor> {
    x(shape)?.gt(1.0)
}

fn index(shape: &[usize], len: usize) -> Result<Tensor> {
    Tensor::randint(0, len as i64, shape, Device::Cpu, &mut Rng::new(0))
}

fn rnn(gates: usize, inputs: usize) -> Result<[RnnWeights; 1]> {
    let rows = gates * SHORT;
    let [weight_ih, weight_hh] = [x(&[rows, inputs])?, x(&[rows, SHORT])?];
    Ok([RnnWeights { weight_ih, weight_hh, bias_ih: x(&[rows])?, bias_hh: x(&[rows])? }])
}

/// A method of `Tensor`, how many lengths its call has, and the call.
type Case = (&'static str, usize, fn(&[usize]) -> Result<Tensor>);

macro_rules! cases {
    ($($method:ident[$($len:ident),+]: $call:expr;)+) => {
        vec![$((stringify!($method), [$(stringify!($len)),+].len(), |lens| {
            let &[$($len),+] = lens else { unreachable!() };
            $call
        })),+]
    };
}

/// Methods that are called on a matrix, with the same arguments.
macro_rules! on_matrices {
    ([$m:ident, $n:ident] $arguments:tt: $($method:ident)+) => {
        cases! { $($method[$m, $n]: x(&[$m, $n])?.$method $arguments;)+ }
    };
}

fn all_cases() -> Vec<Case> {
    let lists: Vec<Vec<Case>> = vec![
        on_matrices!([m, n] (): neg abs sign exp log sqrt reciprocal square sin cos tanh sigmoid silu gelu),
        on_matrices!([m, n] (): gelu_tanh softplus relu contiguous logical_not t sum mean var max min),
        on_matrices!([m, n] (&x(&[n])?): add sub mul div eq ne lt le gt ge maximum minimum logical_and logical_or),
        on_matrices!([m, n] (&x(&[m, n])?): mse_loss l1_loss distance_loss bce_with_logits),
        on_matrices!([m, n] (0.7): pow leaky_relu lsgan_loss),
        on_matrices!([m, n] (0): cumsum softmax log_softmax unsqueeze squeeze),
        on_matrices!([m, n] (1): cumsum softmax log_softmax),
        on_matrices!([m, n] (&[0], true): sum_over mean_over max_over min_over),
        on_matrices!([m, n] (&[1], false): sum_over mean_over max_over min_over),
        on_matrices!([m, n] (0, false): argmax argmin),
        on_matrices!([m, n] (&[1, 0]): permute flip),
        cases! {
            from_slice[m, n]: Tensor::from_slice(&vec![1f32; m * n], &[m, n]);
            from_writer[m, n]: Tensor::from_writer(&[m, n], |_: &mut [u8]| Ok(()));
            full[m, n]: Tensor::full(&[m, n], 2.0, DType::F32);
            zeros[m, n]: Tensor::zeros(&[m, n], DType::I64);
            ones[m, n]: Tensor::ones(&[m, n], DType::BF16);
            arange[n]: Tensor::arange(n, DType::F32);
            rand[m, n]: x(&[m, n]);
            randn[m, n]: Tensor::randn(&[m, n], DType::F32, &mut Rng::new(0));
            randint[m, n, high]: index(&[m, n], high);
            to_vec[m, n]: Tensor::from_slice(&x(&[m, n])?.t()?.to_vec::<f32>()?, &[n, m]);
            item[m, n]: Tensor::full(&[], x(&[m, n])?.mean()?.item()?, DType::F32);
            to_dtype[m, n]: x(&[m, n])?.t()?.to_dtype(DType::F16);
            to_device[m, n]: x(&[m, n])?.to_device(Device::Cpu);
            where_cond[m, n]: mask(&[m, 1])?.where_cond(&x(&[m, n])?, &x(&[n])?);
            masked_fill[m, n]: x(&[m, n])?.masked_fill(&mask(&[n])?, 0.0);
            clamp[m, n]: x(&[m, n])?.clamp(0.7, 1.2);
            var_over[m, n]: x(&[m, n])?.var_over(&[0], 1, false);
            reshape[m, n]: x(&[m, n])?.t()?.reshape(&[m, n]);
            flatten[m, n]: x(&[m, n])?.t()?.flatten(0, 1);
            transpose[m, n]: x(&[m, n])?.transpose(0, 1);
            channels_last[n, c, h, w]: x(&[n, c, h, w])?.channels_last();
            expand[m, n]: x(&[n])?.expand(&[m, n]);
            narrow[m, n]: x(&[m, n])?.narrow(1, 1, n - 1);
            select[m, n]: x(&[m, n])?.select(0, 1);
            split[m, n]: Tensor::cat(&x(&[m, n])?.split(&vec![1; n], 1)?, 0);
            chunk[m, n]: Tensor::cat(&x(&[m, n])?.chunk(m, 0)?, 1);
            unbind[m, n]: Tensor::stack(&x(&[m, n])?.unbind(0)?, 1);
            cat[count, m, n]: Tensor::cat(&vec![x(&[m, n])?; count], 1);
            stack[count, m, n]: Tensor::stack(&vec![x(&[m, n])?; count], 0);
            pad[m, n, left, below]: x(&[m, n])?.pad(&[left, 1, 1, below], Pad::Constant(0.0));
            pad[m, n]: x(&[m, n])?.pad(&[n - 1, n - 1], Pad::Reflect);
            gather[m, n, count]: x(&[m, n])?.gather(1, &index(&[m, count], n)?);
            index_select[m, n, count]: x(&[m, n])?.index_select(0, &index(&[count], m)?);
            scatter_add[m, n, count]: x(&[m, n])?.scatter_add(1, &index(&[m, count], n)?, &x(&[m, count])?);
            matmul[batch, m, k, n]: x(&[batch, m, k])?.matmul(&x(&[batch, k, n])?);
            linear[m, k, n]: x(&[m, k])?.linear(&x(&[n, k])?, Some(&x(&[n])?));
            dropout[m, n]: x(&[m, n])?.dropout(0.5, &mut Rng::new(0));
            cross_entropy[m, n]: x(&[m, n])?.cross_entropy(&index(&[m], n)?);
            cross_entropy_with[m, n]: {
                let options = CrossEntropyOptions { label_smoothing: 0.1, weight: Some(&x(&[n])?), ignore_index: 0 };
                x(&[m, n])?.cross_entropy_with(&index(&[m], n)?, options)
            };
            conv1d[n, ins, outs, len, taps]: x(&[n, ins, len + taps])?.conv1d(&x(&[outs, ins, taps])?, None, Default::default());
            conv1d[len, stride, dilation, padding]: {
                let options = ConvOptions::default().stride(stride).dilation(dilation).padding(padding);
                x(&[1, 2, len + 2 * dilation])?.conv1d(&x(&[2, 2, 3])?, None, options)
            };
            conv1d[n, groups, len, taps]: {
                x(&[n, groups, len + taps])?.conv1d(&x(&[groups, 1, taps])?, None, ConvOptions::default().groups(groups))
            };
            conv2d[n, ins, outs, h, w]: {
                let options = ConvOptions::default().padding(1).padding_mode(PaddingMode::Reflect);
                x(&[n, ins, h, w])?.conv2d(&x(&[outs, ins, 3, 3])?, Some(&x(&[outs])?), options)
            };
            conv2d[h, w]: {
                // Enough channels for Winograd's algorithm.
                let options = ConvOptions::default().padding(1).padding_mode(PaddingMode::Reflect);
                x(&[1, 32, h + 1, w + 1])?.conv2d(&x(&[32, 32, 3, 3])?, None, options)
            };
            conv2d[n, h, w, taps]: {
                let sparse = x(&[n, 1, h + taps, w])?.sub(1.45)?.relu()?;
                sparse.conv2d(&x(&[16, 1, taps, 2])?, None, Default::default())
            };
            conv_transpose1d[n, ins, outs, len, taps, stride]: {
                x(&[n, ins, len])?.conv_transpose1d(&x(&[ins, outs, taps])?, None, ConvOptions::default().stride(stride))
            };
            conv_transpose2d[n, h, w, taps]: {
                x(&[n, 2, h, w])?.conv_transpose2d(&x(&[2, 2, taps, 2])?, None, ConvOptions::default().stride(2))
            };
            avg_pool2d[n, c, h, w, window]: x(&[n, c, h, w + window])?.avg_pool2d(sliding(window));
            max_pool2d[n, c, h, w, window]: x(&[n, c, h, w + window])?.max_pool2d(sliding(window));
            adaptive_avg_pool2d[h, w, rows, columns]: x(&[1, 2, h, w])?.adaptive_avg_pool2d([rows, columns]);
            interpolate[n, c, h, w, rows, columns]: x(&[n, c, h, w])?.interpolate([rows, columns], Interpolation::Bilinear);
            batch_norm[n, c, h, w]: Ok(x(&[n, c, h, w])?.batch_norm(&x(&[c])?, &x(&[c])?, Default::default())?.output);
            rms_norm[m, n]: x(&[m, n])?.rms_norm(&x(&[n])?, 1e-5);
            layer_norm[m, n]: x(&[m, n])?.layer_norm(&x(&[n])?, &x(&[n])?, 1e-5);
            group_norm[n, groups, c, len]: {
                x(&[n, groups * c, len])?.group_norm(groups, &x(&[groups * c])?, &x(&[groups * c])?, 1e-5)
            };
            instance_norm[n, c, h, w]: x(&[n, c, h, w])?.instance_norm(None, 1e-5);
            attention[n, queries, keys, width]: {
                let options = AttentionOptions { causal: true, ..Default::default() };
                x(&[n, queries, width])?.attention(&x(&[n, keys, width])?, &x(&[n, keys, width])?, options)
            };
            gru[n, steps, inputs]: Ok(x(&[n, steps, inputs])?.gru(&rnn(3, inputs)?, None)?.0);
            lstm[n, steps, inputs]: Ok(x(&[n, steps, inputs])?.lstm(&rnn(4, inputs)?, None)?.0);
            selective_scan[n, steps, c, states]: {
                let [u, b] = [&x(&[n, steps, c])?, &x(&[n, steps, states])?];
                let model = ScanParameters { delta: u, a: &x(&[c, states])?.neg()?, b, c: b, d: &x(&[c])? };
                Ok(u.selective_scan(model, None)?.0)
            };
        },
    ];
    lists.concat()
}

fn sliding(window: usize) -> PoolOptions {
    PoolOptions { kernel: [1, window], stride: [1, 1], padding: [0, 0] }
}

/// The nanoseconds for which this thread has had a core. Unlike the time of day, other programs add little to it.
fn processor_time() -> f64 {
    // The count is brought up to date when the thread gives way.
    std::thread::yield_now();
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    counts.split(' ').next().unwrap().parse().unwrap()
}

/// The processor time of a call and its backward pass.
fn cost((_, count, call): Case, axis: usize, len: usize) -> Result<f64> {
    let lens = Vec::from_iter((0..count).map(|other| if other == axis { len } else { SHORT }));
    let start = processor_time();
    let result = call(&lens)?;
    if result.requires_grad() {
        result.sum()?.backward()?;
    }
    Ok(processor_time() - start)
}

#[test]
fn ten_times_the_length_is_no_more_than_linear_work() -> Result<()> {
    /// Linear work takes 10 times as long and quadratic work 100 times. Caches account for the rest.
    const MAX_GROWTH: f64 = 35.0;
    /// Nanoseconds that are too few to compare. Quadratic work would take seconds.
    const NOISE: f64 = 3e7;
    if !is_alone(MEGABYTES) {
        return Ok(());
    }
    let cases = all_cases();
    assert_eq!(BTreeSet::from_iter(cases.iter().map(|case| case.0.to_string())), public_methods());
    let mut failures = Vec::new();
    let check_all = || {
        for (case, axis) in cases.iter().flat_map(|&case| (0..case.1).map(move |axis| (case, axis))) {
            // Another length each time, so that no plan is cached.
            let is_linear = |extra: usize| {
                let short = cost(case, axis, LONG + extra)?;
                Result::<_>::Ok(cost(case, axis, 10 * (LONG + extra))? < MAX_GROWTH * short + NOISE)
            };
            match (0..3).map(is_linear).find(|outcome| !matches!(outcome, Ok(false))) {
                Some(Ok(_)) => {}
                other => failures.push(format!("{} along its length {axis}: {other:?}", case.0)),
            }
        }
    };
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(check_all);
    assert_eq!(failures, Vec::<String>::new());
    Ok(())
}

/// For ones under a window of ones: how many windows each of `len` inputs is in.
fn window_counts(len: usize, window: usize) -> Result<Tensor> {
    let counts = (0..len).map(|at| (at + 1).min(len - at).min(window).min(len + 1 - window) as f32);
    Tensor::from_slice(&Vec::from_iter(counts), &[len])
}

#[test]
fn a_long_kernel_on_a_long_input_fits_in_memory() -> Result<()> {
    if !is_alone(MEGABYTES) {
        return Ok(());
    }
    for (len, taps, channels, groups) in [(1_000_000, 401, 1, 1), (20_000, 6000, 1, 1), (100_000, 401, 2, 2)]
    {
        let x = Tensor::ones(&[1, channels, len], DType::F32)?.with_grad()?;
        let weight = Tensor::ones(&[channels, 1, taps], DType::F32)?.with_grad()?;
        let y = x.conv1d(&weight, None, ConvOptions::default().groups(groups))?;
        assert!(values(&y).iter().all(|&sum| sum == taps as f64));
        let gradients = y.sum()?.backward()?;
        let expected = window_counts(len, taps)?.expand(x.shape())?;
        assert_close("the input's gradient", gradients.get(&x).unwrap(), &expected, 0.0);
        assert!(values(gradients.get(&weight).unwrap()).iter().all(|&sum| sum == (len + 1 - taps) as f64));
    }
    Ok(())
}

#[test]
fn long_windows_and_huge_results_fit_in_memory_or_are_refused() -> Result<()> {
    if !is_alone(MEGABYTES) {
        return Ok(());
    }
    let x = Tensor::ones(&[1, 1, 1, 200_000], DType::F32)?.with_grad()?;
    let gradients = x.avg_pool2d(sliding(2000))?.sum()?.backward()?;
    let expected = window_counts(200_000, 2000)?.div(2000)?.reshape(x.shape())?;
    assert_close("the gradient", gradients.get(&x).unwrap(), &expected, 1e-4);

    let ends = Tensor::from_slice(&[0f32, 1.0], &[1, 1, 1, 2])?;
    let ramp = ends.interpolate([1, 30_000_001], Interpolation::BilinearAlignCorners)?;
    assert_eq!([ramp.select(3, 7_500_000)?.item()?, ramp.select(3, -1)?.item()?], [0.25, 1.0]);
    assert_refused(ends.interpolate([1, 1 << 32], Interpolation::Nearest), &["memory"]);
    assert_refused(ramp.unbind(3), &["unbind", "30000001 parts", "limit"]);
    Ok(())
}
