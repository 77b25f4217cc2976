//! Adam.

use oculograd::nn::{Module, Param, Weights};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::{DType, Device, Result, Rng, Tensor, TensorOptions};

use super::harness::{View, assert_close, assert_refused, bits, tensor, values};

const CONFIG: AdamConfig =
    AdamConfig { learning_rate: 0.05, betas: [0.8, 0.9], eps: 1e-3, weight_decay: 0.1 };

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
fn step(adam: &mut Adam, params: &[Param], number: u64) -> Result<()> {
    let (rng, mut terms) = (&mut Rng::new(number), Vec::new());
    for weight in params.iter().map(Param::tensor) {
        terms.push(weight.mul(Tensor::randn(weight.shape(), weight.options(), rng)?)?.sum()?);
    }
    adam.step(&Tensor::stack(&terms, 0)?.sum()?.backward()?)
}

fn trained(options: TensorOptions, steps: u64) -> Result<(Vec<Param>, Adam)> {
    let params = parameters(options)?;
    let mut adam = Adam::new(params.clone(), CONFIG)?;
    (1..=steps).try_for_each(|number| step(&mut adam, &params, number))?;
    Ok((params, adam))
}

pub fn adam_agrees_with_its_reference(device: Device) -> Result<()> {
    let (expected, expected_adam) = trained(DType::F64.into(), 3)?;
    let (got, got_adam) = trained(device.into(), 3)?;
    let pairs = got
        .state()
        .into_iter()
        .zip(expected.state())
        .chain(got_adam.state().into_iter().zip(expected_adam.state()));
    pairs.for_each(|((key, got), (_, expected))| assert_close(key, &got.tensor(), &expected.tensor(), 1e-5));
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
    let folder = tempfile::tempdir().unwrap();
    let ((params, mut adam), (resumed, mut resumed_adam)) =
        (trained(device.into(), 2)?, trained(device.into(), 0)?);
    for (saved, loaded) in [(&params as &dyn Module, &resumed as &dyn Module), (&adam, &resumed_adam)] {
        let path = folder.path().join("state.safetensors");
        saved.weights().write(&path)?;
        loaded.load(&Weights::read(&path)?)?;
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
    Ok(())
}
