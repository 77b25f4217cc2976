//! The layers, and what all modules can do.

use std::rc::Rc;

use oculograd::nn::{AttentionMasks, Embedding, GroupNorm, InstanceNorm, LayerNorm, Lstm, LstmState};
use oculograd::nn::{BatchNorm, BatchNormConfig, Conv1d, Conv2d, ConvConfig, ConvTranspose2d, Dropout, Gru};
use oculograd::nn::{Linear, Mamba, MambaConfig, Mode, Module, Param, RmsNorm, RnnConfig, SelectiveSsm};
use oculograd::nn::{MultiheadAttention, Sequential};
use oculograd::{Activation, DType, Device, PaddingMode, Result, Rng, Tensor, TensorOptions};

use super::harness::{assert_close, assert_refused, bits, joined, values};

type Forward = dyn Fn(&Tensor) -> Result<Tensor>;

/// A small layer, with the way to call it. PyTorch's version in the fixtures has the same name.
pub struct Layer {
    pub name: &'static str,
    pub module: Rc<dyn Module>,
    pub forward: Box<Forward>,
    input: Vec<usize>,
}

impl Layer {
    fn new<M: Module + 'static>(
        name: &'static str,
        input: &[usize],
        module: M,
        forward: fn(&M, &Tensor) -> Result<Tensor>,
    ) -> Self {
        let module = Rc::new(module);
        Self {
            name,
            module: module.clone(),
            forward: Box::new(move |x| forward(&module, x)),
            input: input.into(),
        }
    }

    /// An input and an upstream gradient.
    pub fn operands(&self, options: TensorOptions) -> Result<(Tensor, Tensor)> {
        let rng = &mut Rng::new(1);
        let x = Tensor::randn(&self.input, options, rng)?;
        let upstream = Tensor::randn((self.forward)(&x)?.shape(), options, rng)?;
        Ok((x, upstream))
    }

    /// The output, the gradients, and the weights and buffers afterwards.
    fn run(&self, options: TensorOptions) -> Result<Vec<Tensor>> {
        self.module.to_dtype(options.dtype)?;
        self.module.to_device(options.device)?;
        let (x, upstream) = self.operands(options)?;
        let x = x.with_grad()?;
        let y = (self.forward)(&x)?;
        let gradients = y.backward_with(&upstream)?;
        let variables = self.module.parameters().iter().map(Param::tensor).chain([x]).collect::<Vec<_>>();
        let gradients = variables.iter().map(|variable| gradients.get(variable).unwrap().clone());
        Ok(gradients.chain([y]).chain(self.module.weights().tensors.into_values()).collect())
    }
}

fn training() -> Mode {
    Mode::Train(Rng::new(0))
}

pub fn all() -> Result<Vec<Layer>> {
    let (rng, image, sequence) = (&mut Rng::new(0), &[2, 4, 5, 6], &[2, 5, 4]);
    let reflecting =
        ConvConfig::kernel(3).padding(2).stride(2).padding_mode(PaddingMode::Reflect).without_bias();
    let doubling = ConvConfig::kernel(3).stride(2).padding(1).output_padding(1).groups(2);
    let norm = |activation, per_sample| {
        BatchNorm::new(4, BatchNormConfig { activation, per_sample, ..Default::default() })
    };
    let stacked = RnnConfig { layers: 2, bidirectional: true };
    Ok(vec![
        Layer::new("linear", sequence, Linear::new(4, 3, rng)?, Linear::forward),
        Layer::new(
            "conv1d",
            &[2, 4, 9],
            Conv1d::new(4, 6, ConvConfig::kernel(3).dilation(2).padding(1).groups(2), rng)?,
            Conv1d::forward,
        ),
        Layer::new("conv2d", image, Conv2d::new(4, 3, reflecting, rng)?, Conv2d::forward),
        Layer::new(
            "conv_transpose2d",
            &[1, 4, 3, 2],
            ConvTranspose2d::new(4, 6, doubling, rng)?,
            ConvTranspose2d::forward,
        ),
        Layer::new("batch_norm_train", image, norm(Activation::Relu, false)?, |norm, x| {
            norm.forward(x, &training())
        }),
        Layer::new("batch_norm_eval", &[2, 4, 3], norm(Activation::Identity, false)?, |norm, x| {
            norm.forward(x, &Mode::Eval)
        }),
        Layer::new("batch_norm_per_sample", image, norm(Activation::LeakyRelu(0.2), true)?, |norm, x| {
            norm.forward(x, &training())
        }),
        Layer::new("rms_norm", sequence, RmsNorm::new(4, 1e-2)?, RmsNorm::forward),
        Layer::new("gru", sequence, Gru::new(4, 3, RnnConfig::default(), rng)?, |gru, x| {
            Ok(gru.forward(x, None)?.0)
        }),
        // The input serves as the first state too, which puts that under the same checks.
        Layer::new("gru_stacked", sequence, Gru::new(4, 3, stacked, rng)?, |gru, x| {
            let (outputs, last) =
                gru.forward(x, Some(&x.transpose(0, 1)?.narrow(0, 0, 4)?.narrow(2, 0, 3)?))?;
            joined(&[outputs, last])
        }),
        Layer::new(
            "mamba",
            sequence,
            Mamba::new(4, MambaConfig { states: 3, ..Default::default() }, rng)?,
            Mamba::forward,
        ),
        Layer::new("selective_ssm", sequence, SelectiveSsm::new(4, 3, 2, rng)?, |ssm, x| {
            let (y, state) = ssm.forward(x, None)?;
            joined(&[y, state])
        }),
        Layer::new("layer_norm", sequence, LayerNorm::new(4)?, LayerNorm::forward),
        Layer::new("group_norm", image, GroupNorm::new(2, 4)?, GroupNorm::forward),
        Layer::new("instance_norm", image, InstanceNorm::new(), InstanceNorm::forward),
        Layer::new("instance_norm_affine", &[2, 4, 7], InstanceNorm::affine(4)?, InstanceNorm::forward),
        Layer::new("embedding", &[2, 3, 4], Embedding::new(5, 4, rng)?, |table, x| {
            table
                .forward(&Tensor::from_slice(&[4i64, 0, 4, 1, 1, 4], &[2, 3])?.to_device(x.device())?)?
                .mul(x)
        }),
        Layer::new("lstm", sequence, Lstm::new(4, 3, RnnConfig::default(), rng)?, |lstm, x| {
            Ok(lstm.forward(x, None)?.0)
        }),
        Layer::new("lstm_stacked", sequence, Lstm::new(4, 3, stacked, rng)?, |lstm, x| {
            let part = |first| x.transpose(0, 1)?.narrow(0, first, 4)?.narrow(2, 0, 3);
            let (outputs, last) = lstm.forward(x, Some(&LstmState { hidden: part(0)?, cell: part(1)? }))?;
            joined(&[outputs, last.hidden, last.cell])
        }),
        Layer::new("self_attention", sequence, MultiheadAttention::new(4, 2, rng)?, |attention, x| {
            attention.forward(x, AttentionMasks::CAUSAL, &mut Mode::Eval)
        }),
        Layer::new("cross_attention", sequence, MultiheadAttention::new(4, 2, rng)?, |attention, x| {
            let mask = |hidden: &[bool], shape| Tensor::from_slice(hidden, shape)?.to_device(x.device());
            let padding = mask(&[false, false, true, false, false, false], &[2, 3])?;
            let hidden = mask(&[false, true, false], &[3])?.expand(&[5, 3])?;
            let masks = AttentionMasks { causal: false, padding: Some(&padding), hidden: Some(&hidden) };
            attention.attend([x, &x.narrow(1, 0, 3)?, &x.narrow(1, 2, 3)?], masks, &mut Mode::Eval)
        }),
        Layer::new(
            "sequential",
            &[5, 4],
            Sequential::new()
                .then(Linear::new(4, 3, rng)?)
                .then_fn(Tensor::gelu)
                .then(BatchNorm::new(3, Default::default())?),
            |layers, x| layers.forward(x, &mut training()),
        ),
        Layer::new("dropout", sequence, None::<Param>, |_, x| Dropout(0.4).forward(x, &mut training())),
    ])
}

pub fn every_layer_agrees_with_its_reference(device: Device) -> Result<()> {
    for (fast, reference) in all()?.into_iter().zip(all()?) {
        for (got, expected) in fast.run(device.into())?.iter().zip(reference.run(DType::F64.into())?) {
            assert_close(fast.name, got, &expected, 1e-5);
        }
    }
    Ok(())
}

pub fn every_layer_keeps_a_narrow_dtype(device: Device) -> Result<()> {
    for layer in all()? {
        let results = layer.run((DType::BF16, device).into())?;
        let statistics = layer.module.state().into_iter().filter(|(key, _)| key.contains("running_")).count();
        let count = |dtype| results.iter().filter(|x| x.options() == (dtype, device).into()).count();
        assert_eq!(count(DType::F32), statistics, "{}", layer.name);
        assert_eq!(count(DType::BF16) + count(DType::I64) + statistics, results.len(), "{}", layer.name);
        assert!(results.iter().flat_map(values).all(f64::is_finite), "{}", layer.name);
    }
    Ok(())
}

pub fn evaluation_and_empty_batches_leave_running_statistics_alone(device: Device) -> Result<()> {
    for per_sample in [false, true] {
        let norm = BatchNorm::new(2, BatchNormConfig { per_sample, ..Default::default() })?;
        norm.to_device(device)?;
        norm.forward(&Tensor::randn(&[3, 2, 4], device, &mut Rng::new(0))?, &Mode::Eval)?;
        assert_eq!(norm.num_batches_tracked.tensor().item()?, 0.0);
        norm.forward(&Tensor::zeros(&[0, 2, 4], device)?, &training())?;
        assert_eq!(
            [values(&norm.running_mean.tensor()), values(&norm.running_var.tensor())],
            [[0.0; 2], [1.0; 2]]
        );
    }
    Ok(())
}

pub fn a_shared_parameter_counts_once_and_gets_both_gradients(device: Device) -> Result<()> {
    let first = Linear::without_bias(1, 1, &mut Rng::new(0))?;
    let tied = [Linear { weight: first.weight.clone(), bias: None }, first];
    tied.to_device(device)?;
    assert_eq!((tied.state().len(), tied.parameter_count()), (2, 1));
    assert!(
        tied.summary().contains("weight [1, 1] shared\nTotal           1  1 trainable"),
        "{}",
        tied.summary()
    );
    let (weight, y) =
        (tied[0].weight.tensor(), tied[1].forward(&tied[0].forward(&Tensor::ones(&[1], device)?)?)?);
    assert_eq!(bits(y.backward()?.get(&weight).unwrap()), bits(&weight.mul(2.0)?));
    Ok(())
}

pub fn recurrent_layers_go_on_from_their_state(device: Device) -> Result<()> {
    let rng = &mut Rng::new(0);
    let (mamba, lstm) = (
        Mamba::new(4, MambaConfig::default(), rng)?,
        Lstm::new(4, 3, RnnConfig { layers: 2, bidirectional: false }, rng)?,
    );
    [&mamba as &dyn Module, &lstm].to_device(device)?;
    let (x, mut state) = (Tensor::randn(&[2, 7, 4], device, rng)?, None);
    let steps = x.unbind(1)?.iter().map(|x| mamba.step(x, &mut state)).collect::<Result<Vec<_>>>()?;
    assert_close("mamba", &Tensor::stack(&steps, 1)?, &mamba.forward(&x)?, 1e-5);

    let (mut state, mut outputs) = (None, Vec::new());
    for part in x.split(&[3, 0, 4], 1)? {
        let (y, next) = lstm.forward(&part, state.as_ref())?;
        outputs.push(y);
        state = Some(next);
    }
    assert_close("lstm", &Tensor::cat(&outputs, 1)?, &lstm.forward(&x, None)?.0, 1e-5);
    assert_refused(lstm.forward(&x.narrow(0, 0, 1)?, state.as_ref()), &["lstm", "[2, 1, 3]", "[2, 2, 3]"]);
    Ok(())
}
