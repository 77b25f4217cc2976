//! Choosing the driver that the tests run on.

use std::process::Command;
use std::sync::LazyLock;

use oculograd::{Device, Error, Result};
use oculograd_simulator::{InstallError, install, take_faults};

use crate::suite::Case;

/// Set, it makes this process use the simulator even where there is a GPU.
const SIMULATE: &str = "OCULOGRAD_TEST_SIMULATOR";
/// Set in a process that runs one test alone.
const ALONE: &str = "OCULOGRAD_TEST_ALONE";
const POOL: &str = "OCULOGRAD_CUDA_POOL";

#[derive(Clone, Copy, PartialEq)]
enum Driver {
    Real,
    Simulated,
    Missing,
}

static DRIVER: LazyLock<Driver> = LazyLock::new(|| {
    if std::env::var_os(POOL).is_none() {
        // Exact allocations, so that the simulator and compute-sanitizer see each tensor's bounds.
        // SAFETY: only a driver would read the environment without Rust's lock, and none is loaded yet.
        #[allow(unsafe_code)]
        unsafe {
            std::env::set_var(POOL, "off");
        }
    }
    let installed =
        || !matches!(Device::cuda(0), Err(Error::Cuda(reason)) if reason.contains("no NVIDIA driver"));
    if std::env::var_os(SIMULATE).is_none() && installed() {
        // A driver that is loaded cannot make way for the simulator.
        let usable =
            Device::cuda(0).unwrap_or_else(|error| panic!("{error}; set {SIMULATE}=1 to use the simulator"));
        eprintln!("testing on {}", usable.describe());
        return Driver::Real;
    }
    match install() {
        Ok(()) => Driver::Simulated,
        Err(InstallError::Unsupported) => Driver::Missing,
        Err(error) => panic!("{error}"),
    }
});

pub fn on_gpu(case: Case) {
    if *DRIVER == Driver::Missing {
        return eprintln!("skipped: there is no GPU, and the simulator needs Linux");
    }
    let outcome = case(Device::Cuda(0));
    if *DRIVER == Driver::Simulated {
        // A refused allocation is the driver's answer, and no fault of ours.
        let faults: Vec<_> =
            take_faults().into_iter().filter(|fault| !fault.starts_with("cuMemAlloc")).collect();
        assert_eq!(faults, Vec::<String>::new());
    }
    outcome.unwrap();
}

/// Runs the calling test in a process of its own with these settings, on the simulator.
pub fn in_own_simulator(settings: &[(&str, &str)], case: Case) {
    in_own_process(&[&[(SIMULATE, "1")], settings].concat(), &|| {
        on_gpu(case);
        Ok(())
    });
}

/// Runs the calling test in a process of its own, in which the pool is on unless `settings` turn it off.
pub fn in_own_process(settings: &[(&str, &str)], body: &dyn Fn() -> Result<()>) {
    if std::env::var_os(ALONE).is_some() {
        return body().unwrap();
    }
    let thread = std::thread::current();
    let test = thread.name().expect("the runner names a thread after its test");
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["--exact", test, "--nocapture"])
        .env(ALONE, "1")
        .env(POOL, "on")
        .envs(settings.iter().copied());
    let output = child.output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
    report
        .lines()
        .filter(|line| line.starts_with("skipped") || line.starts_with("measured"))
        .for_each(|line| eprintln!("{line}"));
}
