//! What the benchmarks' steps ask of a GPU at full size, from a dry run.

use oculograd::data::synthetic;
use oculograd::models::mambapupil::{TrackingRecipe, TrackingTask};
use oculograd::train::Task;
use oculograd::{ConvOptions, Device, KernelLaunch, Precision, Result, Rng, Tensor, trace_kernels};
use oculograd_simulator::dry_run;

use crate::catalogue::{CUDA_GROUPS, cases};
use crate::driver::in_own_simulator;
use crate::dry_run::{Counts, count};

fn total(launches: &[KernelLaunch], part: fn(&KernelLaunch) -> u64) -> u64 {
    launches.iter().map(part).sum()
}

/// The most that a step may take in TF32 and in bf16.
struct Budget {
    launches: [usize; 2],
    gigabytes: [f64; 2],
    /// An eager step waits twice for each: to copy the index's range, and for the copy.
    index_checks: u64,
}

fn check_step(name: &str, budget: Budget, device: Device) -> Result<()> {
    let case = cases().find(|case| case.0 == name).unwrap();
    for (number, (group, precision)) in CUDA_GROUPS.into_iter().enumerate() {
        let Counts { eager, timed, kernels, pooled_bytes } = count(&case, precision, device)?;
        assert!(pooled_bytes > 100 << 20, "{group}: the step is not at its full size");
        assert_eq!([eager.allocations, eager.frees, timed.allocations, timed.frees], [0; 4], "{group}");
        assert_eq!([eager.synchronisations, timed.synchronisations], [2 * budget.index_checks, 0], "{group}");
        assert_eq!([eager.graph_launches, timed.graph_launches], [0, 1], "{group}");
        assert_eq!(kernels.len(), eager.launches.len(), "{group}: the trace misses launches");
        assert!(kernels.len() <= budget.launches[number], "{group}: {} launches", kernels.len());
        let gigabytes = total(&kernels, |launch| launch.bytes) as f64 / 1e9;
        assert!(gigabytes <= budget.gigabytes[number], "{group}: {gigabytes} GB");
    }
    Ok(())
}

#[test]
fn mambapupil_step() {
    const BUDGET: Budget = Budget { launches: [219, 285], gigabytes: [24.1, 26.6], index_checks: 0 };
    in_own_simulator(&[], |device| check_step("mambapupil_step", BUDGET, device));
}

#[test]
fn cyclegan_step() {
    const BUDGET: Budget = Budget { launches: [1670, 2196], gigabytes: [4.0, 3.2], index_checks: 0 };
    in_own_simulator(&[], |device| check_step("cyclegan_step", BUDGET, device));
}

#[test]
fn transformer_step() {
    const BUDGET: Budget = Budget { launches: [364, 514], gigabytes: [13.8, 17.2], index_checks: 2 };
    in_own_simulator(&[], |device| check_step("transformer_step", BUDGET, device));
}

#[test]
fn no_other_case_allocates_once_it_is_warm() {
    in_own_simulator(&[], |device| {
        for case in cases().filter(|case| !case.0.ends_with("_step")) {
            let Counts { eager, timed, .. } = count(&case, Precision::Tf32, device)?;
            let calls = [eager, timed].map(|activity| activity.allocations + activity.synchronisations);
            assert_eq!(calls, [0; 2], "{}", case.0);
        }
        Ok(())
    });
}

#[test]
fn a_trace_counts_each_operand_once_and_products_with_and_without_padding() {
    in_own_simulator(&[], |device| {
        let counted = |work: &dyn Fn() -> Result<Tensor>| {
            let (_, launches) = trace_kernels(work)?;
            Result::Ok(
                [|x: &KernelLaunch| x.bytes, |x: &KernelLaunch| x.flops, |x: &KernelLaunch| x.padded_flops]
                    .map(|part| total(&launches, part)),
            )
        };
        let x = Tensor::ones(&[10, 8], device)?;
        let row = Tensor::ones(&[8], device)?;
        assert_eq!(counted(&|| x.add(&row))?, [4 * (80 + 8 + 80), 0, 0]);
        // One tile of 64 x 64, 16 deep.
        assert_eq!(counted(&|| x.matmul(&x.t()?))?, [4 * (80 + 80 + 100), 2 * 10 * 10 * 8, 2 * 64 * 64 * 16]);

        let images = Tensor::ones(&[2, 3, 9, 9], device)?.with_grad()?;
        let weight = Tensor::ones(&[5, 3, 3, 3], device)?.with_grad()?;
        let step = || {
            let loss = images.conv2d(&weight, None, ConvOptions::default().stride(2))?.sum()?;
            loss.backward().map(|_| loss)
        };
        assert_eq!(counted(&step)?[1], 3 * 2 * (2 * 5 * 4 * 4) * 27);
        Ok(())
    });
}

#[test]
fn a_batch_of_the_papers_recipe_is_uploaded_as_bytes() {
    in_own_simulator(&[], |device| {
        let data = synthetic::event_dataset(1, 1, 2500, &mut Rng::new(0))?;
        let task = dry_run(0, || TrackingTask::new(&data, &TrackingRecipe::paper(), device)).0?;
        let batch = task.dataset().batch(&[0; 32], &mut Rng::new(0))?;
        let (outcome, activity) =
            dry_run(0, || batch.iter().try_for_each(|part| part.to_device(device).map(drop)));
        assert_eq!(activity.uploaded_bytes, 32 * 45 * (2 * 60 * 80 + 3 * 4));
        outcome
    });
}
