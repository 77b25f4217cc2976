//! A mode never reaches rayon jobs other than its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use oculograd::nn::{BatchNorm, Mode, recompute};
use oculograd::{CustomOp, DType, Precision, Result, Rng, Tensor, detect_nan, no_grad};
use rayon::prelude::*;

use crate::threads::pool;

/// A `join` whose second half is stolen if any thread is idle, and outlasts the first. So the caller has to wait.
fn wait_for_a_thief() {
    let is_stolen = AtomicBool::new(false);
    let wait_a_little = || {
        for _ in (0..20).take_while(|_| !is_stolen.load(Ordering::Relaxed)) {
            std::thread::sleep(Duration::from_micros(50));
        }
    };
    rayon::join(wait_a_little, || {
        is_stolen.store(true, Ordering::Relaxed);
        std::thread::sleep(Duration::from_millis(2));
    });
}

/// Runs `in_mode` on one worker of a pool, while unrelated jobs keep arriving. Those must be in no mode.
fn assert_keeps_to_itself(in_mode: impl Fn() -> Result<()> + Sync) -> Result<()> {
    let x = Tensor::full(&[2, 1], -1.0, DType::F32)?.with_grad()?;
    let leaks = AtomicUsize::new(0);
    let check = || {
        let norm = BatchNorm::new(1, Default::default()).unwrap();
        norm.forward(&x, &Mode::Train(Rng::new(0))).unwrap();
        let is_plain = Precision::current() == Precision::F32
            && x.sqrt().is_ok_and(|nan| nan.requires_grad())
            && norm.num_batches_tracked.tensor().item().unwrap() == 1.0;
        leaks.fetch_add(usize::from(!is_plain), Ordering::Relaxed);
    };
    let pool = pool(2);
    let is_done = AtomicBool::new(false);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                pool.install(check);
            }
        });
        // Here the unrelated jobs also lie in the worker's own queue.
        let job = |number: usize| {
            if number.is_multiple_of(2) {
                in_mode()
            } else {
                check();
                Ok(())
            }
        };
        let outcome = pool.install(|| {
            (0..10).try_for_each(|_| in_mode())?;
            (0..32).into_par_iter().with_max_len(1).try_for_each(job)
        });
        is_done.store(true, Ordering::Relaxed);
        outcome
    })?;
    assert_eq!(leaks.into_inner(), 0);
    Ok(())
}

#[test]
fn no_grad_precision_and_the_nan_check_keep_to_themselves() -> Result<()> {
    let other_pool = pool(1);
    let wait_for_another_pool = || other_pool.install(|| std::thread::sleep(Duration::from_millis(1)));
    for wait in [&wait_for_a_thief as &(dyn Fn() + Sync), &wait_for_another_pool] {
        let work = || {
            wait();
            Ok(())
        };
        assert_keeps_to_itself(|| no_grad(work))?;
        assert_keeps_to_itself(|| Precision::Bf16.scope(work))?;
        assert_keeps_to_itself(|| detect_nan(work))?;
    }
    Ok(())
}

struct Waiting;

impl CustomOp<1> for Waiting {
    const NAME: &str = "waiting";

    fn forward(&self, [x]: [&Tensor; 1]) -> Result<Tensor> {
        wait_for_a_thief();
        Ok(x.clone())
    }

    fn backward(&self, _: [&Tensor; 1], _: &Tensor, upstream: &Tensor) -> Result<[Option<Tensor>; 1]> {
        wait_for_a_thief();
        Ok([Some(upstream.clone())])
    }
}

#[test]
fn custom_ops_and_recomputed_blocks_keep_to_themselves() -> Result<()> {
    let variable = || Tensor::ones(&[], DType::F32)?.with_grad();
    assert_keeps_to_itself(|| Waiting.apply([&variable()?])?.backward().map(drop))?;
    assert_keeps_to_itself(|| {
        let x = variable()?;
        let block = move |_: &mut Mode| {
            wait_for_a_thief();
            x.exp()
        };
        recompute(&mut Mode::Eval, block)?.backward().map(drop)
    })
}

#[test]
fn branches_of_a_recomputed_block_track_statistics_once() -> Result<()> {
    let new_norm = || BatchNorm::new(1, Default::default());
    let norms = Arc::new([new_norm()?, new_norm()?]);
    let own = norms.clone();
    let x = Tensor::from_slice(&[1f32, 5.0], &[2, 1])?;
    let y = recompute(&mut Mode::Train(Rng::new(0)), move |mode| {
        let Mode::Train(rng) = &*mode else { unreachable!() };
        let forked = Mode::Train(rng.fork(1));
        let (first, second) = rayon::join(|| own[0].forward(&x, mode), || own[1].forward(&x, &forked));
        first?.mul(second?)
    })?;
    y.sum()?.backward()?;
    for norm in norms.iter() {
        assert_eq!(norm.num_batches_tracked.tensor().item()?, 1.0);
    }
    Ok(())
}
