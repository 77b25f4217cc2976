//! Random tensors and dropout.

use approx::abs_diff_eq;
use oculograd::nn::{Dropout, Mode};
use oculograd::{DType, Device, Result, Rng, Tensor};

use super::harness::{View, assert_close, bits, difference, float_dtypes, gradient, values};

/// Odd, and more than one task's worth.
const COUNT: usize = 40_001;

/// `numbers` must average to `expected`, within four standard errors.
#[track_caller]
fn assert_mean(numbers: impl Iterator<Item = f64>, expected: f64, deviation: f64) {
    let mean = numbers.sum::<f64>() / COUNT as f64;
    assert!(
        abs_diff_eq!(mean, expected, epsilon = 4.0 * deviation / (COUNT as f64).sqrt()),
        "{mean}, expected {expected}"
    );
}

pub fn draws_have_the_right_moments_and_no_correlation(device: Device) -> Result<()> {
    let rng = &mut Rng::new(0);
    let uniform = values(&Tensor::rand(&[COUNT], device, rng)?);
    assert_mean(uniform.iter().copied(), 0.5, 0.29);
    assert_mean(uniform.iter().map(|x| x * x), 1.0 / 3.0, 0.3);

    let (normal, next) =
        (values(&Tensor::randn(&[COUNT], device, rng)?), values(&Tensor::randn(&[COUNT], device, rng)?));
    for (power, moment, deviation) in [(1, 0.0, 1.0), (2, 1.0, 1.42), (3, 0.0, 3.9), (4, 3.0, 9.8)] {
        assert_mean(normal.iter().map(|x| x.powi(power)), moment, deviation);
    }
    for other in [&next[..], &normal[1..], &normal[4..], &normal[256..], &normal[1 << 14..]] {
        assert_mean(normal.iter().zip(other).map(|(a, b)| a * b), 0.0, 1.0);
    }
    Ok(())
}

pub fn all_dtypes_and_devices_draw_the_same_stream(device: Device) -> Result<()> {
    let shape = &[3, 1001];
    let uniform = Tensor::rand(shape, DType::F64, &mut Rng::new(1))?;
    let normal = Tensor::randn(shape, DType::F64, &mut Rng::new(1))?;
    for dtype in float_dtypes(device) {
        let rounding = if dtype.size() == 2 { 1.0 / 256.0 } else { 0.0 };
        let own = Tensor::rand(shape, (dtype, device), &mut Rng::new(1))?;
        assert!(difference(&own, &uniform) <= rounding, "{dtype}");
        assert!(values(&own).iter().all(|value| (0.0..1.0).contains(value)), "{dtype}");
        assert_close(
            dtype,
            &Tensor::randn(shape, (dtype, device), &mut Rng::new(1))?,
            &normal,
            rounding + 1e-6,
        );
    }
    assert_ne!(bits(&Tensor::rand(shape, device, &mut Rng::new(2))?), bits(&uniform));
    Ok(())
}

pub fn dropout_keeps_the_mean_and_masks_the_gradient_alike(device: Device) -> Result<()> {
    let (x, rng) = (Tensor::ones(&[COUNT], device)?.with_grad()?, &mut Rng::new(2));
    let y = x.dropout(0.75, rng)?;
    assert!(values(&y).iter().all(|value| [0.0, 4.0].contains(value)));
    assert_mean(values(&y).into_iter(), 1.0, 1.74);
    assert_eq!(bits(&gradient(&y, &x)?), bits(&y));
    assert_ne!(bits(&x.dropout(0.75, rng)?), bits(&y));
    Ok(())
}

pub fn dropout_can_keep_all_or_nothing(device: Device) -> Result<()> {
    for dtype in float_dtypes(device) {
        let x = View::Sliced.of(&Tensor::ones(&[3, 7], (dtype, device))?)?;
        assert_eq!(values(&x.dropout(0.0, &mut Rng::new(0))?), [1.0; 21]);
        assert_eq!(values(&x.dropout(1.0, &mut Rng::new(0))?), [0.0; 21]);
        assert_eq!(values(&Dropout(1.0).forward(&x, &mut Mode::Eval)?), [1.0; 21]);
        assert_eq!(values(&Dropout(1.0).forward(&x, &mut Mode::Train(Rng::new(0)))?), [0.0; 21]);
    }
    Ok(())
}

pub fn random_integers_fill_any_range_alike_on_all_devices(device: Device) -> Result<()> {
    for (low, high) in [(-3, 4), (0, 1 << 26), (i64::MIN, i64::MAX)] {
        let draw = |device| Tensor::randint(low, high, &[7001], device, &mut Rng::new(3))?.to_vec::<i64>();
        let values = draw(device)?;
        assert_eq!(values, draw(Device::Cpu)?);
        assert!(values.iter().all(|value| (low..high).contains(value)));
        // The remainders show the lowest bits, and the sevenths the highest.
        let mut by_remainder = [0; 7];
        let mut by_seventh = [0; 7];
        for &value in &values {
            by_remainder[value.rem_euclid(7) as usize] += 1;
            by_seventh[(7 * u128::from(value.abs_diff(low)) / u128::from(high.abs_diff(low))) as usize] += 1;
        }
        assert!(by_remainder.iter().chain(&by_seventh).all(|count| (880..1120).contains(count)));
        assert!((3300..4200).contains(&values.iter().filter(|&value| value % 2 != 0).count()));
    }
    super::harness::assert_refused(
        Tensor::randint(2, 2, &[1], device, &mut Rng::new(0)),
        &["randint", "empty"],
    );
    assert_eq!(Tensor::randint(0, 2, &[0], device, &mut Rng::new(0))?.numel(), 0);
    Ok(())
}
