//! Ops from outside the crate, and the search for a NaN.

use oculograd::{CustomOp, DType, Device, Error, GradientCheck, Result, Rng, Tensor, detect_nan};

use super::harness::{assert_refused, gradient, tensor, values};

/// `a · e^b`, with its gradient in terms of its own result.
struct Growth<const SECOND: bool>;

impl<const SECOND: bool> CustomOp<2> for Growth<SECOND> {
    const NAME: &str = "growth";
    const HAS_SECOND_DERIVATIVE: bool = SECOND;

    fn forward(&self, [a, b]: [&Tensor; 2]) -> Result<Tensor> {
        a.mul(b.exp()?)
    }

    fn backward(&self, [a, b]: [&Tensor; 2], y: &Tensor, upstream: &Tensor) -> Result<[Option<Tensor>; 2]> {
        Ok([a.requires_grad().then(|| upstream.mul(b.exp()?)).transpose()?, Some(upstream.mul(y)?)])
    }
}

/// The identity, with any gradient at all.
struct Claims(Option<Tensor>);

impl CustomOp<1> for Claims {
    const NAME: &str = "claims";

    fn forward(&self, [x]: [&Tensor; 1]) -> Result<Tensor> {
        Ok(x.clone())
    }

    fn backward(&self, _: [&Tensor; 1], _: &Tensor, _: &Tensor) -> Result<[Option<Tensor>; 1]> {
        Ok([self.0.clone()])
    }
}

pub fn a_custom_op_has_its_gradient_and_if_it_says_so_a_second(device: Device) -> Result<()> {
    let (a, b) = (tensor(device, &[3.0], &[])?, tensor(device, &[0.0], &[])?.with_grad()?);
    assert_eq!(gradient(&Growth::<false>.apply([&a, &b])?, &b)?.item()?, 3.0);
    assert_refused(Growth::<false>.apply([&a, &b])?.grad([&b]), &["growth has no second derivative"]);
    let slopes =
        |x: &[Tensor]| Tensor::cat(&Growth::<true>.apply([&x[0], &x[1]])?.sum()?.grad([&x[0], &x[1]])?, 0);
    GradientCheck::default().run(slopes, &Tensor::randn(&[2, 3], DType::F64, &mut Rng::new(0))?.unbind(0)?)
}

pub fn a_wrong_or_missing_custom_gradient_is_refused(device: Device) -> Result<()> {
    let x = Tensor::ones(&[2], device)?.with_grad()?;
    let backward = |claimed| Claims(claimed).apply([&x])?.sum()?.backward();
    assert_refused(backward(None), &["claims has no gradient"]);
    assert_refused(backward(Some(Tensor::ones(&[3], device)?)), &["claims", "[2]", "[3]"]);
    assert_refused(backward(Some(Tensor::ones(&[2], (DType::F16, device))?)), &["claims", "f16"]);
    Ok(())
}

pub fn the_first_nan_is_traced_to_its_op(device: Device) -> Result<()> {
    let x = tensor(device, &[0.0, -1.0], &[2])?.with_grad()?;
    let forward = detect_nan(|| x.exp()?.sub(0.5)?.sqrt()?.tanh());
    assert!(matches!(forward, Err(Error::NotANumber { op: "sqrt", backward: false, .. })), "{forward:?}");
    assert_refused(detect_nan(|| x.abs()?.log()?.mul(&x)), &["mul made a NaN from an infinite operand 0"]);

    let spoilt = x.log()?;
    assert!(values(&spoilt)[1].is_nan(), "outside the mode, NaN is a value");
    assert_refused(detect_nan(|| x.add(spoilt.flip(&[0])?)), &["add was given a NaN in operand 1"]);
    let poison = Claims(Some(spoilt.detach()));
    assert_refused(
        detect_nan(|| poison.apply([&x.exp()?])?.sum()?.backward()),
        &["the gradient of claims made a NaN"],
    );
    // Infinities that an op handles are no fault.
    detect_nan(|| x.masked_fill(&x.lt(0.0)?, f64::NEG_INFINITY)?.softmax(0)?.square()?.sum()?.backward())
        .map(drop)
}
