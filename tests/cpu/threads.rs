//! Threads change neither results nor modes.

use std::sync::atomic::{AtomicUsize, Ordering};

use oculograd::nn::{Param, Weights};
use oculograd::optim::Adam;
use oculograd::{DType, Device, Gradients, Result, Rng, Tensor, no_grad};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::suite::harness::{Row, Target, bits};
use crate::suite::tables;

pub fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

pub fn assert_same_bits_on_any_threads(
    what: &str,
    work: &(dyn Fn() -> Result<Vec<Tensor>> + Sync),
) -> Result<()> {
    let on = |threads| {
        pool(threads).install(|| work().map(|results| results.iter().map(bits).collect::<Vec<_>>()))
    };
    let alone = on(1)?;
    for threads in [2, 7] {
        assert!(on(threads)? == alone, "{what} differs on {threads} threads");
    }
    Ok(())
}

fn check(rows: &[Row]) -> Result<()> {
    rows.iter().try_for_each(|row| {
        let operands = Target::new(Device::Cpu, DType::F32).operands(row)?;
        let (upstream, inputs) = operands.split_last().unwrap();
        assert_same_bits_on_any_threads(&row.to_string(), &|| {
            row.run(inputs, upstream, &Vec::from_iter(0..inputs.len()))
        })
    })
}

mod same_bits {
    use super::*;

    macro_rules! table_test {
        (() $family:ident) => {
            #[test]
            fn $family() -> Result<()> {
                check(&tables::$family::large())
            }
        };
    }
    for_each_table!(table_test!());

    #[test]
    fn random_tensors() -> Result<()> {
        let (shape, rng) = (&[100_003], || Rng::new(4));
        let draw = || {
            Ok(vec![
                Tensor::rand(shape, DType::F32, &mut rng())?,
                Tensor::randn(shape, DType::F32, &mut rng())?,
            ])
        };
        assert_same_bits_on_any_threads("a draw", &draw)
    }
}

#[test]
fn no_grad_does_not_reach_other_jobs_of_a_pool() -> Result<()> {
    let (x, wrong) = (Tensor::ones(&[300, 300], DType::F32)?.with_grad()?, AtomicUsize::new(0));
    // Each op is large enough to wait for other threads, which is when rayon would slip another job in.
    let job = |number: usize| {
        let (records, work) = (number.is_multiple_of(2), || x.exp()?.tanh());
        let result = if records { work() } else { no_grad(work) }?;
        wrong.fetch_add(usize::from(result.requires_grad() != records), Ordering::Relaxed);
        Result::<()>::Ok(())
    };
    pool(4).install(|| (0..300).into_par_iter().with_max_len(1).try_for_each(job))?;
    assert_eq!(wrong.into_inner(), 0);
    Ok(())
}

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Tensor, Gradients, Param, Weights, Adam, oculograd::Error)>();
};
