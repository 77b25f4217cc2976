//! Whole steps at the papers' sizes, launched but not executed.
//!
//! The library checks every size and offset of a launch against 32 bits, and the simulator checks the launch
//! against the hardware's limits. It also starts the first and the last block of each, with bounds checked.

use oculograd::models::cyclegan::CycleGanConfig;
use oculograd::models::mambapupil::MambaPupilConfig;
use oculograd::{Device, Precision, Result, Rng, Tensor};
use oculograd_simulator::{Launch, dry_run};

use crate::driver::in_own_simulator;
use crate::networks::{Tracking, Training, Translating};

/// The instructions that each warp of those blocks runs.
const BUDGET: u64 = 3000;

fn launches(training: &mut dyn Training, precision: Precision, device: Device) -> Result<Vec<Launch>> {
    let (losses, activity) = dry_run(BUDGET, || {
        let [first, second] = training.batch_shapes().map(|shape| Tensor::zeros(&shape, device));
        let batch = [first?, second?];
        precision.scope(|| training.step(&batch, Rng::new(0)))
    });
    assert!(activity.launches.len() > 100 && activity.downloads == 0);
    losses.map(|_| activity.launches)
}

#[test]
fn mambapupil_at_batch_32_and_128() {
    in_own_simulator(&[], |device| {
        for batch in [32, 128] {
            let mut training =
                dry_run(0, || Tracking::new(MambaPupilConfig::default(), [batch, 45, 2, 60, 80], device)).0?;
            for precision in [Precision::F32, Precision::Tf32, Precision::Bf16] {
                let launches = launches(&mut training, precision, device)?;
                let count = |kernel: &str| launches.iter().filter(|launch| launch.kernel == kernel).count();
                assert_eq!(["gru", "gru_backward", "selective_scan", "adam_update"].map(count), [1; 4]);
                eprintln!("measured: {} launches at batch {batch} in {precision}", launches.len());
            }
        }
        Ok(())
    });
}

#[test]
fn cyclegan_at_256() {
    in_own_simulator(&[], |device| {
        let mut training = dry_run(0, || Translating::new(CycleGanConfig::default(), 256, device)).0?;
        for precision in [Precision::F32, Precision::Tf32, Precision::Bf16] {
            eprintln!(
                "measured: {} launches in {precision}",
                launches(&mut training, precision, device)?.len()
            );
        }
        Ok(())
    });
}

#[test]
fn a_residual_convolution_at_batch_1_fills_the_gpu() {
    in_own_simulator(&[], |device| {
        let (outcome, activity) = dry_run(0, || {
            let [x, weight] =
                [[1, 256, 16, 16], [256, 256, 3, 3]].map(|shape| Tensor::zeros(&shape, device)?.with_grad());
            let options = oculograd::ConvOptions::default().padding(1);
            Precision::Tf32.scope(|| x?.conv2d(&weight?, None, options))?.sum()?.backward()
        });
        let products: Vec<_> =
            activity.launches.iter().filter(|launch| launch.kernel.starts_with("tf32")).collect();
        assert!(products.len() == 3 && products.iter().all(|launch| launch.grid[0] >= 132), "{products:?}");
        outcome.map(drop)
    });
}
