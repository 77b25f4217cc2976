//! Planted faults, which the table helper must catch.

use oculograd::{DType, Device, Result, Tensor};

use crate::suite::harness::{Target, assert_close, assert_refused, normal, row};

/// Checks an op that is the identity on the reference, and `fault` elsewhere.
fn check_planted(fault: fn(&Tensor) -> Result<Tensor>) -> Result<()> {
    let op = move |x: &[Tensor]| if x[0].dtype() == DType::F64 { Ok(x[0].clone()) } else { fault(&x[0]) };
    Target::new(Device::Cpu, DType::F32).check_row(&row(&[normal(&[4, 4])], op))
}

#[test]
fn a_wrong_value_is_caught() {
    check_planted(|x| x.mul(1.0)).unwrap();
    assert_refused(check_planted(|x| x.mul(1.00002)), &["result"]);
    assert_refused(
        check_planted(|x| x.narrow(0, 0, 3)?.pad(&[0, 0, 0, 1], oculograd::Pad::Constant(f64::NAN))),
        &["result"],
    );
}

#[test]
fn a_wrong_or_missing_gradient_is_caught() {
    assert_refused(check_planted(|x| x.add(x.sub(x.detach())?.mul(1e-4)?)), &["gradient 0"]);
    assert_refused(check_planted(|x| Ok(x.detach())), &["gradient 0"]);
}

#[test]
fn a_wrong_reference_gradient_is_caught_at_any_size() {
    for len in [5, 5000] {
        let hidden_path = row(&[normal(&[len])], |x| x[0].add(x[0].detach().mul(1e-3)?));
        assert_refused(hidden_path.check_reference(), &["finite differences"]);
    }
}

#[test]
#[should_panic(expected = "is off by")]
fn an_infinity_does_not_excuse_other_values() {
    let with_infinity = |value| Tensor::from_slice(&[f32::INFINITY, value], &[2]).unwrap();
    assert_close("the second value", &with_infinity(1.0), &with_infinity(2.0), 0.01);
}
