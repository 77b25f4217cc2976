//! Gradients of gradients.

use oculograd::nn::Mamba;
use oculograd::{DType, Device, Result, Rng, Tensor};

use super::harness::{Row, Target, assert_refused, gradient, tensor, values};
use super::tables;

pub fn second_derivatives_agree_with_their_reference(device: Device) -> Result<()> {
    let tables = [
        tables::conv::small(),
        tables::loss::small(),
        tables::norm::small(),
        tables::pool::small(),
        tables::softmax::small(),
    ];
    let rows = Vec::from_iter(
        tables.into_iter().flat_map(|rows| rows.into_iter().step_by(11)).map(Row::differentiated),
    );
    Target { tolerance: 1e-4, thorough: false, ..Target::new(device, DType::F32) }.check(&rows)
}

pub fn derivatives_go_to_any_order_and_leave_the_graph_whole(device: Device) -> Result<()> {
    let x = tensor(device, &[2.0], &[])?.with_grad()?;
    let (y, mut found) = (x.pow(4.0)?, Vec::new());
    let mut derivative = y.clone();
    for _ in 0..3 {
        [derivative] = derivative.grad([&x])?;
        found.push(derivative.item()?);
    }
    assert_eq!(found, [32.0, 48.0, 48.0]);
    assert_eq!(gradient(&y, &x)?.item()?, 32.0);
    Ok(())
}

pub fn grad_takes_results_on_the_way_and_operands_that_come_twice(device: Device) -> Result<()> {
    let x = tensor(device, &[1.0, 2.0], &[2])?.with_grad()?;
    let doubled = x.mul(2.0)?;
    let [for_x, for_doubled] = doubled.mse_loss(&x)?.grad([&x, &doubled])?;
    assert_eq!([values(&for_x), values(&for_doubled)], [[1.0, 2.0]; 2]);
    let [twice] = x.rms_norm(&x, 0.0)?.sum()?.grad([&x])?;
    let expected = gradient(&x.rms_norm(&x, 0.0)?, &x)?;
    assert!(twice.l1_loss(&expected)?.item()? < 1e-6);
    Ok(())
}

pub fn grad_says_what_it_cannot_do(device: Device) -> Result<()> {
    let rng = &mut Rng::new(0);
    let mamba = Mamba::new(2, Default::default(), rng)?;
    let x = Tensor::randn(&[1, 3, 2], DType::F32, rng)?.with_grad()?;
    assert_refused(mamba.forward(&x)?.sum()?.grad([&x]), &["selective_scan has no second derivative"]);
    // An op that lies before the input is no obstacle.
    let features = mamba.forward(&x)?.to_device(device)?;
    features.square()?.sum()?.grad([&features])?[0].sum()?.backward()?;
    assert_refused(x.sum()?.grad([&x.with_grad()?]), &["does not depend on input 0"]);
    assert_refused(x.sum()?.grad([&x.detach()]), &["an input depends on no variable"]);
    assert_refused(x.grad([&x]), &["[1, 3, 2]", "sum it"]);
    Ok(())
}
