//! What a case asks of a GPU at full size, counted by the simulator without running any kernel.

use oculograd::{Device, KernelLaunch, Precision, Result, trace_kernels};
use oculograd_simulator::{Activity, dry_run};

use crate::catalogue::{Case, Setup};

/// The first iteration loads the kernels and fills the pool, and the second is the one that is captured.
const WARM_UP: usize = 2;

/// One warm iteration.
pub struct Counts {
    pub eager: Activity,
    /// As it is timed: replayed, if the case is a whole step.
    pub timed: Activity,
    pub kernels: Vec<KernelLaunch>,
    /// All that the pool took from the driver for the eager iterations and their data.
    pub pooled_bytes: u64,
}

/// Needs the simulator to be installed.
pub fn count((_, set_up): &Case, precision: Precision, device: Device) -> Result<Counts> {
    let warm_work = |replays: bool| {
        device.empty_cache();
        let mut work = set_up(&mut Setup { replays, ..Setup::new(device) })?;
        (0..WARM_UP).try_for_each(|_| work())?;
        Result::Ok(work)
    };
    precision.scope(|| {
        let (work, warm_up) = dry_run(0, || warm_work(false));
        let mut work = work?;
        let (outcome, eager) = dry_run(0, &mut work);
        outcome?;
        let ((), kernels) = dry_run(0, || trace_kernels(work)).0?;

        let work = &mut dry_run(0, || warm_work(true)).0?;
        let (outcome, timed) = dry_run(0, work);
        outcome?;
        // The replay's index checks are read here, while a download still gives zeros.
        dry_run(0, || device.synchronize()).0?;
        Ok(Counts { eager, timed, kernels, pooled_bytes: warm_up.allocated_bytes })
    })
}
