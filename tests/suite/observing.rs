//! What an observer and the profiler see.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use oculograd::nn::{BatchNorm, Embedding, Linear, Mode, Module, recompute};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::{
    Activation, AttentionOptions, BatchNormOptions, ConvOptions, CrossEntropyOptions, CustomOp, DType,
    Device, Interpolation, Observer, OpCall, Pad, PaddingMode, Phase, PoolOptions, Result, Rng, RnnWeights,
    ScanParameters, Tensor, detect_nan, no_grad, observe, profile,
};

use super::harness::assert_refused;

/// Each call as `name attribute=value`, with its phase and id.
#[derive(Default)]
struct Log {
    started: usize,
    calls: Vec<(String, Phase, u64)>,
}

impl Observer for Log {
    fn before(&mut self, _: &OpCall) {
        self.started += 1;
    }

    fn after(&mut self, call: &OpCall, results: &[Tensor]) {
        // An observer's own ops are not observed.
        results.iter().for_each(|result| drop(result.unsqueeze(0)));
        let attributes: String =
            call.attributes.iter().map(|(name, value)| format!(" {name}={value}")).collect();
        self.calls.push((format!("{}{attributes}", call.name), call.phase, call.id));
    }
}

fn log_of<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Log)> {
    let (result, log) = observe(Log::default(), work);
    assert_eq!(log.started, log.calls.len());
    Ok((result?, log))
}

fn lines(log: &Log, phase: Phase) -> Vec<&str> {
    log.calls.iter().filter(|call| call.1 == phase).map(|call| call.0.as_str()).collect()
}

/// The methods that compute nothing, and those that are no op on tensors in memory.
const NOT_OPS: &str =
    "shape dims size rank numel dtype device options requires_grad with_grad detach read_npy write_npy";

/// The names of the public methods of `Tensor`, from the source.
pub fn public_methods() -> BTreeSet<String> {
    let root =
        Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().find(|folder| folder.join("src/tensor").exists());
    let folder = root.unwrap().join("src/tensor");
    let files = [folder.join("ops"), folder].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut names = BTreeSet::new();
    for text in files.flat_map(|file| fs::read_to_string(file.unwrap().path())) {
        for block in text.split("\nimpl Tensor {").skip(1).flat_map(|rest| rest.split("\n}").next()) {
            let methods = block.split("\n    pub fn ").skip(1);
            names.extend(methods.flat_map(|rest| rest.split(['(', '<']).next()).map(String::from));
        }
    }
    names.retain(|name| !NOT_OPS.split(' ').any(|other| other == name));
    names
}

/// A method of `Tensor`, a call of it, and what an observer must see of that.
type Case<'a> = (&'static str, Box<dyn Fn() -> Result<Tensor> + 'a>, &'static str);

fn with_cases(device: Device, check: impl FnOnce(Vec<Case>) -> Result<()>) -> Result<()> {
    let variable = |shape: &[usize]| Tensor::full(shape, 0.5, device)?.with_grad();
    let [x, row, sequence, image] =
        &[variable(&[2, 2])?, variable(&[2])?, variable(&[2, 2, 2])?, variable(&[2; 4])?];
    let [index, classes] =
        &[Tensor::zeros(&[2, 2], (DType::I64, device))?, Tensor::zeros(&[2], (DType::I64, device))?];
    let mask = &x.gt(0.0)?;
    let scalar = &variable(&[])?;
    let rnn = |gates: usize| {
        let [weight, bias] = [variable(&[2 * gates, 2])?, variable(&[2 * gates])?];
        Result::Ok([RnnWeights {
            weight_ih: weight.clone(),
            weight_hh: weight,
            bias_ih: bias.clone(),
            bias_hh: bias,
        }])
    };
    let [gru, lstm] = &[rnn(3)?, rnn(4)?];
    let scan = ScanParameters { delta: sequence, a: x, b: sequence, c: sequence, d: row };
    let norm = BatchNormOptions { activation: Activation::Relu, eps: 0.5, ..Default::default() };
    let smoothed = CrossEntropyOptions { label_smoothing: 0.5, weight: Some(row), ignore_index: 1 };
    let pool = PoolOptions { kernel: [2, 1], stride: [1, 2], padding: [1, 0] };
    let reflected = ConvOptions::default().padding(1).padding_mode(PaddingMode::Reflect);
    let causal = || AttentionOptions { causal: true, scale: Some(0.5), mask: Some(mask), dropout: None };
    let first = |parts: Vec<Tensor>| parts[0].clone();

    macro_rules! cases {
        ($($method:ident: $call:expr => $seen:expr;)+) => {
            vec![$((stringify!($method), Box::new(|| $call) as Box<dyn Fn() -> _>, $seen)),+]
        };
    }
    macro_rules! plain {
        ($arguments:tt: $($method:ident)+) => {
            cases! { $($method: x.$method $arguments => stringify!($method);)+ }
        };
    }
    let mut all = cases! {
        from_slice: Tensor::from_slice(&[1u8], &[1]) => "constant";
        from_writer: Tensor::from_writer(&[1], |_: &mut [u8]| Ok(())) => "constant";
        full: Tensor::full(&[2], 3.0, DType::U8) => "full shape=[2] value=3.0 dtype=u8 device=cpu";
        zeros: Tensor::zeros(&[], DType::F32) => "full shape=[] value=0.0 dtype=f32 device=cpu";
        ones: Tensor::ones(&[1], DType::F32) => "full shape=[1] value=1.0 dtype=f32 device=cpu";
        arange: Tensor::arange(3, DType::F32) => "arange end=3 dtype=f32 device=cpu";
        rand: Tensor::rand(&[2], DType::F32, &mut Rng::new(0)) => "rand shape=[2] dtype=f32 device=cpu";
        randint: Tensor::randint(1, 7, &[2], Device::Cpu, &mut Rng::new(0)) => "randint low=1 high=7 shape=[2] device=cpu";
        randn: Tensor::randn(&[2], DType::F16, &mut Rng::new(0)) => "randn shape=[2] dtype=f16 device=cpu";
        to_vec: x.to_vec::<f32>().map(|_| x.detach()) => "to_vec";
        item: scalar.item().map(|_| x.detach()) => "item";
        to_dtype: x.to_dtype(DType::BF16) => "to_dtype dtype=bf16";
        to_dtype: mask.to_dtype(DType::Bool) => "to_dtype dtype=bool";
        to_device: mask.to_device(Device::Cpu) => "to_device device=cpu";
        square: x.square() => "pow exponent=2.0";
        pow: x.pow(3.0) => "pow exponent=3.0";
        leaky_relu: x.leaky_relu(0.25) => "leaky_relu slope=0.25";
        add: x.add(2) => "add other=2.0";
        sub: x.sub(2) => "sub other=2.0";
        sub: 2.0 - x => "sub minuend=2.0";
        mul: 2.0 * x => "mul other=2.0";
        div: x / 2.0 => "div other=2.0";
        div: 2.0 / x => "div dividend=2.0";
        ge: x.ge(1) => "ge other=1.0";
        logical_and: mask.logical_and(x) => "logical_and";
        logical_or: mask.logical_or(x) => "logical_or";
        where_cond: mask.where_cond(x, row) => "where_cond";
        masked_fill: x.masked_fill(mask, 7.0) => "masked_fill value=7.0";
        clamp: x.clamp(0.0, 1.0) => "clamp min=0.0 max=1.0";
        sum: x.sum() => "sum axes=[0, 1] keep=false";
        sum_over: x.sum_over(&[-1], true) => "sum axes=[-1] keep=true";
        mean: x.mean() => "mean axes=[0, 1] keep=false";
        mean_over: x.mean_over(&[0], false) => "mean axes=[0] keep=false";
        var: x.var() => "var axes=[0, 1] correction=1 keep=false";
        var_over: x.var_over(&[1], 0, true) => "var axes=[1] correction=0 keep=true";
        cumsum: x.cumsum(-1) => "cumsum axis=-1";
        max: x.max() => "max axes=[0, 1] keep=false";
        min: x.min() => "min axes=[0, 1] keep=false";
        max_over: x.max_over(&[1], true) => "max axes=[1] keep=true";
        min_over: x.min_over(&[0], false) => "min axes=[0] keep=false";
        argmax: x.argmax(1, false) => "argmax axis=1 keep=false";
        argmin: x.argmin(0, true) => "argmin axis=0 keep=true";
        reshape: x.reshape(&[4]) => "reshape shape=[4]";
        flatten: image.flatten(1, -1) => "flatten first=1 last=-1";
        unsqueeze: x.unsqueeze(1) => "unsqueeze axis=1";
        squeeze: mask.squeeze(0) => "squeeze axis=0";
        permute: sequence.permute(&[2, 0, 1]) => "permute axes=[2, 0, 1]";
        transpose: sequence.transpose(0, 2) => "transpose axes=[0, 2]";
        t: x.t() => "transpose axes=[-2, -1]";
        flip: x.flip(&[1]) => "flip axes=[1]";
        expand: row.expand(&[3, 2]) => "expand shape=[3, 2]";
        narrow: x.narrow(0, 1, 1) => "narrow axis=0 start=1 len=1";
        select: x.select(1, -1) => "select axis=1 index=-1";
        split: x.split(&[1, 1], 1).map(first) => "split lens=[1, 1] axis=1";
        chunk: x.chunk(2, 0).map(first) => "chunk count=2 axis=0";
        unbind: x.unbind(1).map(first) => "unbind axis=1";
        cat: Tensor::cat(&[x, x], 1) => "cat axis=1";
        stack: Tensor::stack(&[x, x], 2) => "stack axis=2";
        pad: x.pad(&[1, 0], Pad::Reflect) => "pad widths=[1, 0] mode=Reflect";
        pad: x.pad(&[0, 1], Pad::Constant(4.0)) => "pad widths=[0, 1] mode=Constant value=4.0";
        gather: x.gather(1, index) => "gather axis=1";
        index_select: x.index_select(0, index) => "index_select axis=0";
        scatter_add: x.scatter_add(1, index, x) => "scatter_add axis=1";
        linear: sequence.linear(x, Some(row)) => "linear";
        softmax: x.softmax(-1) => "softmax axis=-1";
        log_softmax: x.log_softmax(0) => "log_softmax axis=0";
        dropout: x.dropout(0.5, &mut Rng::new(0)) => "dropout probability=0.5";
        lsgan_loss: x.lsgan_loss(1.0) => "lsgan_loss label=1.0";
        cross_entropy: x.cross_entropy(classes) => "cross_entropy ignore_index=-100 label_smoothing=0.0";
        cross_entropy_with: x.cross_entropy_with(classes, smoothed) => "cross_entropy ignore_index=1 label_smoothing=0.5";
        conv1d: sequence.conv1d(sequence, Some(row), ConvOptions::default().stride(2))
            => "conv1d stride=[2] padding=[0] dilation=[1] output_padding=[0] groups=1 padding_mode=Zeros";
        conv2d: image.conv2d(image, None, reflected)
            => "conv2d stride=[1, 1] padding=[1, 1] dilation=[1, 1] output_padding=[0, 0] groups=1 padding_mode=Reflect";
        conv_transpose1d: sequence.conv_transpose1d(sequence, None, ConvOptions::default().groups(2))
            => "conv_transpose1d stride=[1] padding=[0] dilation=[1] output_padding=[0] groups=2 padding_mode=Zeros";
        conv_transpose2d: image.conv_transpose2d(image, None, ConvOptions::default().dilation(2).output_padding(1))
            => "conv_transpose2d stride=[1, 1] padding=[0, 0] dilation=[2, 2] output_padding=[1, 1] groups=1 padding_mode=Zeros";
        avg_pool2d: image.avg_pool2d(pool) => "avg_pool2d kernel=[2, 1] stride=[1, 2] padding=[1, 0]";
        max_pool2d: image.max_pool2d(2) => "max_pool2d kernel=[2, 2] stride=[2, 2] padding=[0, 0]";
        adaptive_avg_pool2d: image.adaptive_avg_pool2d([1, 2]) => "adaptive_avg_pool2d size=[1, 2]";
        interpolate: image.interpolate([3, 4], Interpolation::Bilinear) => "interpolate size=[3, 4] interpolation=Bilinear";
        batch_norm: image.batch_norm(row, row, norm).map(|normalized| normalized.output)
            => "batch_norm statistics=Batch eps=0.5 slope=0.0 avg_pool=1";
        rms_norm: x.rms_norm(row, 0.5) => "rms_norm eps=0.5";
        layer_norm: sequence.layer_norm(x, x, 0.5) => "layer_norm eps=0.5";
        group_norm: image.group_norm(2, row, row, 0.5) => "group_norm groups=2 eps=0.5";
        instance_norm: image.instance_norm(None, 0.5) => "instance_norm eps=0.5";
        attention: x.attention(x, x, causal()) => "attention causal=true scale=0.5";
        gru: sequence.gru(gru, None).map(|results| results.0) => "gru directions=1";
        lstm: sequence.lstm(lstm, None).map(|results| results.0) => "lstm directions=1";
        selective_scan: sequence.selective_scan(scan, None).map(|results| results.0) => "selective_scan";
    };
    all.extend(plain!((): neg abs sign exp log sqrt reciprocal sin cos tanh sigmoid silu gelu gelu_tanh softplus relu));
    all.extend(plain!((): contiguous channels_last logical_not));
    all.extend(plain!((x): add sub mul div eq ne lt le gt ge maximum minimum matmul));
    all.extend(plain!((x): mse_loss l1_loss distance_loss bce_with_logits));
    check(all)
}

pub fn an_observer_sees_each_public_op_once_with_its_attributes(device: Device) -> Result<()> {
    with_cases(device, |cases| {
        for (method, call, expected) in cases {
            let (_, without_gradients) = log_of(|| no_grad(&call))?;
            let (result, forward) = log_of(&call)?;
            for log in [&without_gradients, &forward] {
                assert_eq!((lines(log, Phase::Forward), log.calls.len()), (vec![expected], 1), "{method}");
            }
            if !result.requires_grad() {
                continue;
            }
            let upstream = Tensor::ones(result.shape(), result.options())?;
            let (_, mut backward) = log_of(|| result.backward_with(&upstream))?;
            backward.calls.retain(|(name, ..)| name != "accumulate");
            let name = expected.split(' ').next().unwrap();
            let own = (name.to_string(), Phase::Backward, forward.calls[0].2);
            assert_eq!(BTreeSet::from_iter(backward.calls), [own].into(), "{method}");
        }
        Ok(())
    })
}

/// It reads the source, so it is for the CPU's tests alone.
pub fn no_public_op_is_missing_from_those_cases() -> Result<()> {
    with_cases(Device::Cpu, |cases| {
        assert_eq!(BTreeSet::from_iter(cases.iter().map(|case| case.0.to_string())), public_methods());
        Ok(())
    })
}

struct Doubled;

impl CustomOp<1> for Doubled {
    const NAME: &str = "doubled";

    fn forward(&self, [x]: [&Tensor; 1]) -> Result<Tensor> {
        x.add(x)
    }

    fn backward(&self, _: [&Tensor; 1], _: &Tensor, upstream: &Tensor) -> Result<[Option<Tensor>; 1]> {
        Ok([Some(upstream.add(upstream)?)])
    }
}

pub fn observers_nest_and_see_custom_ops_and_into_recomputed_blocks(device: Device) -> Result<()> {
    let x = Tensor::ones(&[2], device)?.with_grad()?;
    let upstream = x.detach();
    let step = || {
        let x = x.clone();
        recompute(&mut Mode::Eval, move |_| Doubled.apply([&x.exp()?]))?.backward_with(&upstream)
    };
    let ((_, inner), outer) = log_of(|| log_of(step))?;
    assert_eq!(lines(&inner, Phase::Forward), ["exp", "doubled", "exp", "doubled"]);
    assert_eq!(lines(&inner, Phase::Backward), ["recompute", "doubled", "exp"]);
    assert_eq!(outer.calls, inner.calls);

    let (_, log) = observe(Log::default(), || x.matmul(&x.unsqueeze(0)?).or_else(|_| x.relu()));
    assert_eq!((log.started, lines(&log, Phase::Forward)), (3, vec!["unsqueeze axis=0", "relu"]));
    Ok(())
}

pub fn a_composite_op_fails_under_its_own_name(device: Device) -> Result<()> {
    let x = Tensor::ones(&[1, 2, 1], device)?;
    let channels = Tensor::ones(&[2], device)?;
    let integers = x.to_dtype(DType::I64)?;
    let embedding = Embedding::new(2, 2, &mut Rng::new(0))?;
    embedding.to_device(device)?;
    for (op, result) in [
        ("instance_norm", x.instance_norm(None, 1e-5)),
        ("instance_norm", x.expand(&[1, 2, 3])?.instance_norm(Some([&x, &channels]), 1e-5)),
        ("stack", Tensor::stack(&[&x, &x], 4)),
        ("stack", Tensor::stack(&[&x, &integers], 0)),
        ("unsqueeze", Tensor::ones(&[1; 8], device)?.unsqueeze(0)),
        ("logical_and", x.logical_and(&Tensor::ones(&[3, 1], device)?)),
        ("sub", 0.5 - &integers),
        ("cross_entropy", x.cross_entropy(&integers.select(1, 0)?.add(1)?)),
        ("embedding", embedding.forward(&integers.add(1)?)),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(&format!("{op}: ")), "{op}: {message}");
    }
    let infinite = Tensor::full(&[2], f64::INFINITY, device)?;
    assert_refused(detect_nan(|| infinite.var()), &["var made a NaN from an infinite operand 0"]);
    let zeros = Tensor::zeros(&[2], device)?.with_grad()?;
    assert_refused(detect_nan(|| zeros.var()?.sqrt()?.backward()), &["the gradient of var made a NaN"]);
    Ok(())
}

pub fn a_profile_has_each_ops_calls_shapes_and_bytes_and_a_trace(device: Device) -> Result<()> {
    let linear = Linear::new(8, 4, &mut Rng::new(0))?;
    let norm = BatchNorm::new(4, Default::default())?;
    let model: [&dyn Module; 2] = [&linear, &norm];
    model.to_device(device)?;
    let mut adam = Adam::new(model.parameters(), AdamConfig::default())?;
    let x = Tensor::randn(&[16, 8], device, &mut Rng::new(1))?;
    let step = |_| {
        let y = norm.forward(&linear.forward(&x)?, &Mode::Train(Rng::new(0)))?;
        adam.step(&y.mul(&y)?.flatten(0, 1)?.mean()?.backward()?)
    };
    let (outcome, profile) = profile(|| (0..3).try_for_each(step));
    outcome?;

    let rows = profile.by_op();
    let row = |op: &str, phase| {
        let row = rows
            .iter()
            .find(|row| row.op == op && row.phase == phase)
            .unwrap_or_else(|| panic!("{op} {profile}"));
        (row.calls, row.bytes / 4 / 3, row.shapes.as_str())
    };
    assert_eq!(row("linear", Phase::Forward), (3, 128 + 32 + 4 + 64, "f32[16, 8], f32[4, 8], f32[4]"));
    assert_eq!(row("linear", Phase::Backward).0, 3, "its three nodes are one call");
    assert_eq!(row("mul", Phase::Forward), (3, 3 * 64, "f32[16, 4], f32[16, 4]"));
    assert_eq!(row("flatten", Phase::Forward).1, 0, "a view moves nothing");
    assert_eq!([row("accumulate", Phase::Backward).0, row("adam", Phase::Update).0], [3, 3]);
    assert_eq!(row("running_statistics", Phase::Update).0, 3);
    assert!(rows.is_sorted_by(|a, b| a.time >= b.time) && !profile.time_in_ops().is_zero());
    assert_eq!(rows.iter().map(|row| row.time).sum::<std::time::Duration>(), profile.time_in_ops());
    let table = profile.to_string();
    assert_eq!(table.lines().count(), rows.len() + 3, "{table}");

    let trace: serde_json::Value = serde_json::from_str(&profile.chrome_trace()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let named = |name: &str| Vec::from_iter(events.iter().filter(|event| event["name"] == name));
    assert_eq!(named("thread_name")[0]["args"]["name"], device.to_string());
    assert_eq!(named("mean")[0]["args"]["axes"], "[0]");
    let starts = Vec::from_iter(named("mul backward").iter().map(|event| event["ts"].as_f64().unwrap()));
    assert!(starts.len() == 3 && starts.is_sorted());
    Ok(())
}
