//! What takes many small steps is kept in `f32`, whatever the model's dtype.

use oculograd::nn::{BatchNorm, Mode, Module, Param};
use oculograd::optim::{Adam, AdamConfig, Optimizer, OptimizerConfig, SgdConfig};
use oculograd::{DType, Device, Gradients, Result, Rng, Tensor};

use super::harness::{assert_close, bits, tensor, values};

const HALVES: [DType; 2] = [DType::BF16, DType::F16];

/// The result must be `expected`, rounded about once.
#[track_caller]
fn assert_near(what: &str, got: &Tensor, expected: f64) {
    assert_close(what, got, &Tensor::full(got.shape(), expected, DType::F64).unwrap(), 0.005);
}

/// Steps whose gradient is 1.
fn descend(optimizer: &mut Optimizer<impl OptimizerConfig>, weight: &Param, steps: usize) -> Result<()> {
    (0..steps).try_for_each(|_| optimizer.step(&weight.tensor().sum()?.backward()?))
}

pub fn small_steps_add_up_in_a_half_precision_weight(device: Device) -> Result<()> {
    fn check(device: Device, config: impl OptimizerConfig) -> Result<()> {
        for dtype in HALVES {
            let weight = Param::new(Tensor::ones(&[3], (dtype, device))?)?;
            let mut optimizer = Optimizer::new(vec![weight.clone()], config)?;
            descend(&mut optimizer, &weight, 200)?;
            assert_eq!(weight.tensor().dtype(), dtype);
            assert_near("the weight", &weight.tensor(), 0.8);

            weight.set(&Tensor::zeros(&[3], device)?)?;
            descend(&mut optimizer, &weight, 2)?;
            assert_near("a weight that was set", &weight.tensor(), -0.002);
        }
        Ok(())
    }
    check(device, AdamConfig::default())?;
    check(device, SgdConfig::default())
}

pub fn half_precision_training_resumes_with_or_without_its_master_weights(device: Device) -> Result<()> {
    let start = || {
        let weight = Param::new(Tensor::ones(&[3], (DType::BF16, device))?)?;
        Result::Ok((Adam::new(vec![weight.clone()], AdamConfig::default())?, weight))
    };
    let (mut adam, weight) = start()?;
    descend(&mut adam, &weight, 21)?;
    let (saved_weight, mut saved_state) = (weight.weights(), adam.weights());
    descend(&mut adam, &weight, 20)?;

    let (mut resumed, resumed_weight) = start()?;
    resumed_weight.load(&saved_weight)?;
    resumed.load(&saved_state)?;
    descend(&mut resumed, &resumed_weight, 20)?;
    assert!(resumed.weights().tensors.values().map(bits).eq(adam.weights().tensors.values().map(bits)));

    // Release 0.1.0 and PyTorch store none.
    saved_state.tensors.remove("0.master_weight").unwrap();
    let (mut resumed, resumed_weight) = start()?;
    resumed_weight.load(&saved_weight)?;
    resumed.load(&saved_state)?;
    descend(&mut resumed, &resumed_weight, 20)?;
    assert_near("the weight", &resumed_weight.tensor(), 0.959);
    Ok(())
}

pub fn many_small_gradients_add_up(device: Device) -> Result<()> {
    for dtype in HALVES {
        let weight = Param::new(Tensor::ones(&[], (dtype, device))?)?;
        let part = || weight.tensor().mul(0.001);
        let mut total = Gradients::default();
        for number in 0..1000 {
            total.accumulate(part()?.backward()?)?;
            if number % 2 == 0 {
                total = Gradients::from_weights(&weight, &total.to_weights(&weight))?;
            }
        }
        let parts = (0..1000).map(|_| part()).collect::<Result<Vec<_>>>()?;
        let of_one_graph = Tensor::stack(&parts, 0)?.sum()?.backward()?;
        for gradients in [total, of_one_graph] {
            let gradient = gradients.get(&weight.tensor()).unwrap();
            assert_eq!(gradient.dtype(), dtype);
            assert_near("the gradient", gradient, 1.0);
        }
    }
    Ok(())
}

pub fn running_statistics_reach_their_target(device: Device) -> Result<()> {
    for dtype in HALVES {
        let norm = BatchNorm::new(1, Default::default())?;
        norm.to_dtype(dtype)?;
        norm.to_device(device)?;
        let x = tensor(device, &[99.0, 101.0], &[2, 1])?.to_dtype(dtype)?;
        for _ in 0..120 {
            norm.forward(&x, &Mode::Train(Rng::new(0)))?;
        }
        approx::assert_abs_diff_eq!(norm.running_mean.tensor().item()?, 100.0, epsilon = 0.001);
        let y = norm.forward(&x, &Mode::Eval)?;
        assert_eq!(y.dtype(), dtype);
        approx::assert_abs_diff_eq!(values(&y)[1], 0.5f64.sqrt(), epsilon = 0.004);
    }
    Ok(())
}
