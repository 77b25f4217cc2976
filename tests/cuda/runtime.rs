//! What the host asks of the driver during training, which the simulator counts.

use oculograd::Tensor;
use oculograd::nn::CapturedStep;
use oculograd_simulator::{dry_run, observe};

use crate::driver::in_own_simulator;
use crate::networks::{small_tracker, small_translator, take_step};

#[test]
fn a_warm_step_never_waits_allocates_or_copies_back() {
    in_own_simulator(&[], |device| {
        for mut training in [small_tracker(device)?, small_translator(device)?] {
            let mut captured = CapturedStep::new();
            for step in 0..4 {
                // Eager, captured, replayed, and eager again.
                let captured = (step < 3).then_some(&mut captured);
                let (losses, activity) = observe(|| take_step(&mut *training, captured, step, device));
                assert!(losses?[0].item()?.is_finite());
                assert_eq!((activity.downloads, activity.uploads), (0, 2), "step {step}");
                assert_eq!(activity.graph_launches, u64::from(step == 1 || step == 2), "step {step}");
                if step == 2 {
                    assert_eq!((activity.synchronisations, activity.allocations), (0, 0));
                }
            }
        }
        Ok(())
    });
}

#[test]
fn work_of_very_many_sizes_settles_too() {
    in_own_simulator(&[], |device| {
        // Together these take 20 times what the largest does, which is past the pool's bound.
        let round =
            || dry_run(0, || (16..80).try_for_each(|size| Tensor::zeros(&[size << 20], device).map(drop)));
        let [first, _, third] = [(); 3].map(|()| round());
        assert!(first.1.frees > 0, "sizes that keep growing must not pile up");
        assert_eq!([third.1.allocations, third.1.frees, third.1.synchronisations], [0; 3]);
        first.0.and(third.0)
    });
}

#[test]
fn an_idle_pool_gives_its_memory_back() {
    in_own_simulator(&[], |device| {
        let allocations = || observe(|| Tensor::zeros(&[1000], device)).1.allocations;
        assert_eq!([allocations(), allocations()], [1, 0]);
        // Each try ends the idle time, so wait longer each time in case this machine is busy.
        let is_freed = [2, 5, 20].into_iter().any(|seconds| {
            std::thread::sleep(std::time::Duration::from_secs(seconds));
            allocations() == 1
        });
        assert!(is_freed);
        Ok(())
    });
}
