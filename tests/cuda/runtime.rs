//! What the host asks of the driver during training, which the simulator counts.

use oculograd::nn::CapturedStep;
use oculograd_simulator::observe;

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
fn eager_steps_live_on_the_pool() {
    in_own_simulator(&[], |device| {
        let mut training = small_tracker(device)?;
        (0..2).try_for_each(|step| take_step(&mut *training, None, step, device)?[0].item().map(drop))?;
        let (losses, activity) = observe(|| take_step(&mut *training, None, 2, device));
        assert_eq!((activity.synchronisations, activity.allocations), (0, 0));
        losses.map(drop)
    });
}
