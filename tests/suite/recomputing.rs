//! Blocks that run again in the backward pass.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use oculograd::nn::{BatchNorm, Dropout, Linear, Mode, Module, Param, Sequential, recompute};
use oculograd::{DType, Device, Result, Rng, Tensor};

use super::harness::{assert_close, assert_refused, bits, tensor};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Plain,
    Recomputed,
    Nested,
}

type Forward = dyn Fn(&Tensor, &mut Mode) -> Result<Tensor> + Send + Sync;

/// The result, the gradients, the buffers afterwards, and the generator's next numbers.
fn run(
    device: Device,
    way: Way,
    penalised: bool,
    meddle: fn(&Sequential) -> Result<()>,
) -> Result<Vec<Tensor>> {
    let rng = &mut Rng::new(0);
    let model = Sequential::new().then(Linear::new(6, 6, rng)?).then(BatchNorm::new(6, Default::default())?);
    let model = Arc::new(model.then_fn(Tensor::tanh).then(Dropout(0.3)));
    model.to_device(device)?;
    let (input, mut mode, own) =
        (Tensor::randn(&[5, 6], device, rng)?.with_grad()?, Mode::Train(Rng::new(1)), model.clone());
    let mut block: Arc<Forward> = Arc::new(move |x, mode| own.forward(x, mode)?.add(x));
    for _ in 0..way as usize {
        block = Arc::new(move |x, mode| {
            let (inner, x) = (block.clone(), x.clone());
            recompute(mode, move |mode| inner(&x, mode))
        });
    }
    let variables = Vec::from_iter(model.parameters().iter().map(Param::tensor).chain([input.clone()]));
    let output = block(&block(&input, &mut mode)?, &mut mode)?;
    meddle(&model)?;
    let mut loss = output.square()?.sum()?;
    if penalised {
        loss = loss.grad([&input])?[0].square()?.sum()?;
    }
    let gradients = loss.backward()?;
    let gradients = variables.iter().map(|variable| gradients.get(variable).unwrap().flatten(0, -1));
    let next = Dropout(0.5).forward(&Tensor::ones(&[64], device)?, &mut mode)?;
    let gradients = Tensor::cat(&gradients.collect::<Result<Vec<_>>>()?, 0)?;
    Ok([gradients, output, next].into_iter().chain(model.weights().tensors.into_values()).collect())
}

fn assert_like_the_plain_block(
    device: Device,
    penalised: bool,
    meddle: fn(&Sequential) -> Result<()>,
) -> Result<()> {
    let expected = run(device, Way::Plain, penalised, meddle)?;
    for way in [Way::Recomputed, Way::Nested] {
        let got = run(device, way, penalised, meddle)?;
        assert_close("the gradients", &got[0], &expected[0], 1e-5);
        assert!(got[1..].iter().map(bits).eq(expected[1..].iter().map(bits)));
    }
    Ok(())
}

pub fn a_recomputed_block_draws_the_same_numbers_and_tracks_statistics_once(device: Device) -> Result<()> {
    [false, true]
        .into_iter()
        .try_for_each(|penalised| assert_like_the_plain_block(device, penalised, |_| Ok(())))
}

pub fn a_recomputed_block_sees_parameters_as_they_were(device: Device) -> Result<()> {
    assert_like_the_plain_block(device, false, |model| {
        model.set_requires_grad(false);
        model.parameters().iter().try_for_each(|param| param.set(&param.tensor().mul(3.0)?))
    })?;
    // A buffer that the block itself moves on does so once, and the second run sees the same of it.
    let (count, x) = (Param::buffer(tensor(device, &[1.0], &[])?), tensor(device, &[1.0], &[])?.with_grad()?);
    let (own, input) = (count.clone(), x.clone());
    let y = recompute(&mut Mode::Eval, move |_| {
        own.set(&own.tensor().add(1.0)?)?;
        input.mul(own.tensor())
    })?;
    assert_eq!((y.backward()?.get(&x).unwrap().item()?, count.tensor().item()?), (2.0, 2.0));
    Ok(())
}

pub fn a_block_that_changes_its_mind_is_refused(device: Device) -> Result<()> {
    let variable = || Tensor::ones(&[], (DType::F32, device))?.with_grad();
    let (x, y, has_run) = (variable()?, variable()?, AtomicBool::new(false));
    let fickle =
        recompute(
            &mut Mode::Eval,
            move |_| if has_run.swap(true, Ordering::Relaxed) { x.mul(&y) } else { x.exp() },
        )?;
    assert_refused(fickle.backward(), &["recompute", "the second time"]);
    Ok(())
}

pub fn a_block_with_a_generator_of_its_own_is_refused(device: Device) -> Result<()> {
    let x = Tensor::ones(&[64], device)?.with_grad()?;
    let (input, rng) = (x.clone(), Mutex::new(Rng::new(0)));
    let y = recompute(&mut Mode::Eval, move |_| input.dropout(0.5, &mut rng.lock().unwrap()))?;
    assert_refused(y.sum()?.backward(), &["recompute", "differ the second time", "random"]);

    // Results that are not finite repeat too.
    let odd = tensor(device, &[f32::NAN, f32::INFINITY], &[2, 1])?;
    recompute(&mut Mode::Eval, move |_| x.add(&odd))?.sum()?.backward().map(drop)
}
