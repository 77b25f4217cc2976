//! The rules of the backward pass.

use std::panic::catch_unwind;

use oculograd::{Device, Result, Tensor, no_grad};

use super::harness::{assert_refused, gradient, tensor, values};

fn variable(device: Device) -> Result<Tensor> {
    tensor(device, &[1.0, 2.0], &[2])?.with_grad()
}

pub fn a_graph_serves_one_backward_pass(device: Device) -> Result<()> {
    let x = variable(device)?;
    let shared = x.square()?;
    let loss = shared.sum()?;
    loss.backward()?;
    assert_refused(loss.backward(), &["earlier backward pass"]);
    assert_refused(shared.mean()?.backward(), &["earlier backward pass", "pow"]);
    assert_eq!(values(&gradient(&x.square()?, &x)?), [2.0, 4.0]);
    Ok(())
}

pub fn only_variables_that_were_used_get_a_gradient(device: Device) -> Result<()> {
    let (x, unused, detached) = (variable(device)?, variable(device)?, variable(device)?);
    let product = x.mul(detached.detach())?;
    let gradients = product.sum()?.backward()?;
    assert_eq!(values(gradients.get(&x).unwrap()), [1.0, 2.0]);
    assert!([&unused, &detached, &product, &x.detach()].iter().all(|other| gradients.get(other).is_none()));
    Ok(())
}

pub fn no_grad_nests_and_ends_even_in_a_panic(device: Device) -> Result<()> {
    let x = variable(device)?;
    let (inner, outer) = no_grad(|| (no_grad(|| x.exp()), x.exp()));
    assert!(!inner?.requires_grad());
    assert_refused(outer?.sum()?.backward(), &["no_grad"]);
    assert!(catch_unwind(|| no_grad(|| panic!("on purpose"))).is_err());
    assert!(x.exp()?.requires_grad());
    Ok(())
}

pub fn summing_gradients_changes_no_other_tensor(device: Device) -> Result<()> {
    let (x, y, upstream) = (variable(device)?, variable(device)?, tensor(device, &[1.0, 10.0], &[2])?);
    let gradients = x.add(&y)?.add(&x)?.add(&x)?.backward_with(&upstream)?;
    assert_eq!(values(gradients.get(&x).unwrap()), [3.0, 30.0]);
    assert_eq!(values(gradients.get(&y).unwrap()), [1.0, 10.0]);
    assert_eq!(values(&upstream), [1.0, 10.0]);
    Ok(())
}

pub fn gradients_follow_a_tensor_between_devices(device: Device) -> Result<()> {
    let x = variable(Device::Cpu)?;
    let got = gradient(&x.to_device(device)?.square()?, &x)?;
    assert_eq!((got.device(), values(&got)), (Device::Cpu, vec![2.0, 4.0]));
    Ok(())
}

pub fn with_grad_keeps_an_activation_in_its_graph(device: Device) -> Result<()> {
    let x = Tensor::full(&[1], 3.0, device)?.with_grad()?;
    let hidden = x.square()?.with_grad()?;
    let gradients = hidden.mul(5.0)?.backward()?;
    assert_eq!(gradients.get(&hidden).unwrap().item()?, 5.0);
    assert_eq!(gradients.get(&x).unwrap().item()?, 30.0);

    // A parameter starts a graph of its own, whatever its first value was computed from.
    let param = oculograd::nn::Param::new(x.square()?)?;
    for _ in 0..2 {
        assert!(param.tensor().mul(5.0)?.backward()?.get(&x).is_none());
    }
    Ok(())
}
