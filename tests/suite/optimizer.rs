//! The optimizers.

use oculograd::nn::{Linear, Mode, Module, Param, Sequential, Weights};
use oculograd::optim::{Adam, AdamConfig, Optimizer, OptimizerConfig, ParamGroup, Sgd, SgdConfig};
use oculograd::{DType, Device, Gradients, Result, Rng, Tensor, TensorOptions};

use super::harness::{View, assert_close, assert_refused, bits, tensor, values};

const CONFIG: AdamConfig = AdamConfig {
    learning_rate: 0.05,
    betas: [0.8, 0.9],
    eps: 1e-3,
    weight_decay: 0.1,
    decoupled_weight_decay: false,
};
const SGD: SgdConfig = SgdConfig { learning_rate: 0.05, momentum: 0.8, nesterov: false, weight_decay: 0.1 };

/// Parameters of several sizes and layouts, one of them longer than a task.
fn parameters(options: TensorOptions) -> Result<Vec<Param>> {
    let kinds = [
        (&[][..], View::Dense),
        (&[0, 3], View::Dense),
        (&[5, 7], View::Transposed),
        (&[3, 6], View::Sliced),
        (&[2, 3, 2, 5], View::ChannelsLast),
        (&[66_001], View::Dense),
    ];
    let rng = &mut Rng::new(0);
    kinds.iter().map(|(shape, view)| Param::new(view.of(&Tensor::randn(shape, options, rng)?)?)).collect()
}

/// A step whose gradients are random numbers that depend on `number` alone.
fn step(optimizer: &mut Optimizer<impl OptimizerConfig>, params: &[Param], number: u64) -> Result<()> {
    optimizer.step(&gradients(params, number)?)
}

fn gradients(params: &[Param], number: u64) -> Result<Gradients> {
    let (rng, mut terms) = (&mut Rng::new(number), Vec::new());
    for weight in params.iter().map(Param::tensor) {
        terms.push(weight.mul(Tensor::randn(weight.shape(), weight.options(), rng)?)?.sum()?);
    }
    Tensor::stack(&terms, 0)?.sum()?.backward()
}

fn trained<C: OptimizerConfig>(
    options: TensorOptions,
    config: C,
    steps: u64,
) -> Result<(Vec<Param>, Optimizer<C>)> {
    let params = parameters(options)?;
    let mut optimizer = Optimizer::new(params.clone(), config)?;
    (1..=steps).try_for_each(|number| step(&mut optimizer, &params, number))?;
    Ok((params, optimizer))
}

fn assert_agrees_with_reference(device: Device, config: impl OptimizerConfig) -> Result<()> {
    let state = |options| {
        trained(options, config, 3).map(|(params, optimizer)| [params.state(), optimizer.state()].concat())
    };
    let pairs = state(device.into())?.into_iter().zip(state(DType::F64.into())?);
    pairs.for_each(|((key, got), (_, expected))| assert_close(key, &got.tensor(), &expected.tensor(), 1e-5));
    Ok(())
}

pub fn adam_agrees_with_its_reference(device: Device) -> Result<()> {
    assert_agrees_with_reference(device, CONFIG)?;
    assert_agrees_with_reference(device, AdamConfig { decoupled_weight_decay: true, ..CONFIG })
}

pub fn sgd_agrees_with_its_reference(device: Device) -> Result<()> {
    let configs = [SGD, SgdConfig { nesterov: true, ..SGD }, SgdConfig { momentum: 0.0, ..SGD }];
    configs.into_iter().try_for_each(|config| assert_agrees_with_reference(device, config))
}

pub fn a_group_follows_the_rate_by_its_factor_and_has_its_own_decay(device: Device) -> Result<()> {
    let one = || Param::new(Tensor::ones(&[], (DType::BF16, device))?);
    let params = [one()?, one()?];
    let [first, second] = params.clone().map(|param| ParamGroup::new(vec![param]));
    let groups = [first.clone(), second.rate_factor(0.5).weight_decay(0.0)];
    let mut sgd = Sgd::with_groups(groups, SgdConfig { weight_decay: 1.0, ..Default::default() })?;
    sgd.set_learning_rate(0.25)?;
    sgd.step(&params[0].tensor().add(params[1].tensor())?.backward()?)?;
    assert_eq!(params.map(|param| values(&param.tensor())[0]), [0.5, 0.875]);
    assert_refused(Sgd::with_groups([first.clone(), first.clone()], SGD), &["sgd", "two groups"]);
    assert_refused(Sgd::with_groups([first.rate_factor(-1.0)], SGD), &["-1", "rate factor"]);
    Ok(())
}

pub fn gradients_add_up_across_a_checkpoint(device: Device) -> Result<()> {
    let (file, params, resumed) =
        (tempfile::NamedTempFile::new().unwrap(), parameters(device.into())?, parameters(device.into())?);
    let mut total = gradients(&params[..4], 1)?;
    let (first, second) = (total.to_weights(&params), gradients(&params, 2)?);
    first.write(&file)?;
    total.accumulate(second.clone())?;
    let mut restored = Gradients::from_weights(&resumed, &Weights::read(&file)?)?;
    restored.accumulate(gradients(&resumed, 2)?)?;
    for (key, more) in second.to_weights(&params).tensors {
        let expected = first.tensors.get(&key).map_or(Ok(more.clone()), |first| first.add(&more))?;
        for sums in [total.to_weights(&params), restored.to_weights(&resumed)] {
            assert_eq!(bits(&sums.tensors[&key]), bits(&expected));
        }
    }
    assert_refused(total.insert(&params[0].tensor(), Tensor::ones(&[2], device)?), &["[2]", "does not fit"]);
    Ok(())
}

pub fn the_first_step_moves_each_weight_by_the_rate_in_any_dtype(device: Device) -> Result<()> {
    for dtype in [DType::F32, DType::BF16, DType::F16] {
        // A broadcast view, which cannot be updated where it lies.
        let param = Param::new(Tensor::ones(&[1], (dtype, device))?.expand(&[3])?)?;
        let mut adam =
            Adam::new(vec![param.clone()], AdamConfig { learning_rate: 0.25, ..Default::default() })?;
        adam.step(
            &param.tensor().backward_with(&tensor(device, &[3.0, -0.5, 0.0], &[3])?.to_dtype(dtype)?)?,
        )?;
        assert_eq!(param.tensor().dtype(), dtype);
        assert_close(dtype, &param.tensor(), &tensor(device, &[0.75, 1.25, 1.0], &[3])?, 1e-6);
    }
    Ok(())
}

pub fn a_step_changes_nothing_that_was_handed_out(device: Device) -> Result<()> {
    let param = Param::new(tensor(device, &[1.0, 2.0], &[2])?)?;
    let (params, mut adam) = ([param.clone()], Adam::new(vec![param.clone()], CONFIG)?);
    let (older_graph, older_state) = (param.tensor().square()?.sum()?, adam.weights());
    step(&mut adam, &params, 1)?;
    assert_ne!(values(&param.tensor()), [1.0, 2.0]);
    assert_eq!(values(older_graph.backward()?.get(&param.tensor()).unwrap()), [2.0, 4.0]);
    assert!(older_state.tensors.values().flat_map(values).all(|value| value == 0.0));

    let view = param.tensor().detach().flip(&[0])?;
    let before = bits(&view);
    step(&mut adam, &params, 2)?;
    assert_eq!(bits(&view), before);
    Ok(())
}

pub fn frozen_and_unused_weights_keep_their_values_and_state(device: Device) -> Result<()> {
    let params = (0..3).map(|_| Param::new(Tensor::ones(&[2], device)?)).collect::<Result<Vec<_>>>()?;
    let mut adam = Adam::new(params.clone(), CONFIG)?;
    let steps_taken =
        |adam: &Adam| [0, 1, 2].map(|number| values(&adam.weights().tensors[&format!("{number}.step")])[0]);
    params[1].set_requires_grad(false);
    step(&mut adam, &params[..2], 1)?;
    assert_eq!(
        params.iter().map(|param| values(&param.tensor()) == [1.0; 2]).collect::<Vec<_>>(),
        [false, true, true]
    );
    params[1].set_requires_grad(true);
    step(&mut adam, &params[..2], 2)?;
    assert_eq!(steps_taken(&adam), [2.0, 1.0, 0.0]);
    Ok(())
}

pub fn training_resumes_from_files_to_the_same_bits(device: Device) -> Result<()> {
    assert_resumes(device, AdamConfig::adamw()).and_then(|()| assert_resumes(device, SGD))
}

fn assert_resumes(device: Device, config: impl OptimizerConfig) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let ((params, mut adam), (resumed, mut resumed_adam)) =
        (trained(device.into(), config, 2)?, trained(device.into(), config, 0)?);
    for (saved, loaded) in [(&params as &dyn Module, &resumed as &dyn Module), (&adam, &resumed_adam)] {
        let path = folder.path().join("state.safetensors");
        saved.weights().write(&path)?;
        (&loaded).load_file(&path)?;
    }
    step(&mut adam, &params, 3)?;
    step(&mut resumed_adam, &resumed, 3)?;
    assert!(params.iter().zip(&resumed).all(|(a, b)| bits(&a.tensor()) == bits(&b.tensor())));
    Ok(())
}

pub fn bad_settings_are_refused(device: Device) -> Result<()> {
    let new = |config| Adam::new(vec![Param::new(Tensor::ones(&[1], device)?)?], config);
    assert_refused(new(AdamConfig { betas: [0.9, 1.0], ..CONFIG }), &["adam", "betas"]);
    assert_refused(new(AdamConfig { learning_rate: f64::NAN, ..CONFIG }), &["adam", "learning rate"]);
    assert_refused(new(CONFIG)?.set_learning_rate(-1.0), &["-1"]);
    assert_refused(
        Sgd::new(Vec::new(), SgdConfig { momentum: 0.0, nesterov: true, ..SGD }),
        &["sgd", "Nesterov"],
    );
    assert_refused(Sgd::new(Vec::new(), SGD), &["sgd", "empty"]);
    assert_refused(
        step(&mut new(CONFIG)?, &parameters(device.into())?, 1),
        &["adam", "none of its parameters"],
    );
    Ok(())
}

pub fn a_layer_that_would_never_train_is_refused(device: Device) -> Result<()> {
    let layer = || {
        let layer = Linear::new(2, 2, &mut Rng::new(0))?;
        layer.to_device(device).map(|()| layer)
    };
    let x = Tensor::ones(&[2], device)?;

    let captured = layer()?;
    let its_parameters = captured.parameters();
    let chain = Sequential::new().then(layer()?).then_fn(move |x| captured.forward(x));
    assert_refused(chain.forward(&x, &mut Mode::Eval), &["then_fn", "neither train nor save"]);
    its_parameters.set_requires_grad(false);
    chain.forward(&x, &mut Mode::Eval)?;

    let mut model = [layer()?, layer()?];
    let mut adam = Adam::new(model.parameters(), CONFIG)?;
    let gradients = |model: &[Linear; 2]| model[1].forward(&model[0].forward(&x)?)?.sum()?.backward();
    adam.step(&gradients(&model)?)?;
    model[1] = layer()?;
    assert_refused(adam.step(&gradients(&model)?), &["adam", "in no model", "replacing a layer"]);
    assert_refused(adam.step(&gradients(&[layer()?, layer()?])?), &["adam", "none of its parameters"]);
    Ok(())
}
