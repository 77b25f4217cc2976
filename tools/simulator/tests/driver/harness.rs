//! A stream with the test kernels, and the assertions that all tests share.

use std::process::Command;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DeviceRepr, DriverError, LaunchConfig,
};
use cudarc::nvrtc::Ptx;

pub const FAULTS: &str = include_str!("kernels/faults.ptx");
pub const PLAIN: &str = include_str!("kernels/plain.ptx");
pub const TENSOR_CORES: &str = include_str!("kernels/tensor_cores.ptx");

pub type Outcome<T = ()> = Result<T, DriverError>;

/// A stream of its own, without the events by which cudarc would hide the planted races.
pub fn stream() -> Arc<CudaStream> {
    oculograd_simulator::install().unwrap();
    let context = CudaContext::new(0).unwrap();
    // SAFETY: the tests order their streams themselves, and the simulator survives it when they do not.
    unsafe { context.disable_event_tracking() };
    context.new_stream().unwrap()
}

pub fn kernel(stream: &CudaStream, ptx: &str, name: &str) -> Outcome<CudaFunction> {
    stream.context().load_module(Ptx::from_src(ptx))?.load_function(name)
}

pub fn unwritten<T: DeviceRepr>(stream: &Arc<CudaStream>, length: usize) -> Outcome<CudaSlice<T>> {
    // SAFETY: the simulator refuses to read what was never written.
    unsafe { stream.alloc(length) }
}

pub fn shape(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

macro_rules! launch {
    ($stream:expr, $kernel:expr, $shape:expr $(, $argument:expr)*) => {{
        use cudarc::driver::PushKernelArg;
        let shape = $shape;
        // SAFETY: the arguments match the kernel's parameters, and the simulator checks every access.
        unsafe { $stream.launch_builder(&$kernel)$(.arg($argument))*.launch(shape) }.map(drop)
    }};
}
pub(crate) use launch;

/// Asserts that a call failed, and that the simulator's first message since the last check says why.
#[track_caller]
pub fn assert_fault<T>(outcome: Outcome<T>, expected: &str) {
    let faults = oculograd_simulator::take_faults();
    assert!(outcome.is_err(), "no fault, where `{expected}` was expected");
    assert!(
        faults.first().is_some_and(|fault| fault.contains(expected)),
        "`{expected}` is not in {faults:?}"
    );
}

/// Runs the calling test again in a process of its own, and returns whether this is that process.
pub fn is_own_process(environment: &[(&str, &str)]) -> bool {
    const MARK: &str = "SIMULATOR_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]).env(MARK, "1");
    let printed =
        String::from_utf8(child.envs(environment.iter().copied()).output().unwrap().stdout).unwrap();
    assert!(printed.contains("1 passed"), "{printed}");
    false
}

/// Runs `work`, and returns the seconds that this thread spent on a processor.
pub fn processor_seconds(work: impl FnOnce() -> Outcome) -> Outcome<f64> {
    let nanoseconds = || {
        // Yielding makes the kernel bring the figure up to date.
        std::thread::yield_now();
        let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
        statistics.split(' ').next().and_then(|field| field.parse().ok()).unwrap_or(f64::NAN)
    };
    let start = nanoseconds();
    work().map(|()| (nanoseconds() - start) * 1e-9)
}

/// Numbers with no pattern that an index error could hide behind.
pub fn scrambled(count: usize) -> impl Iterator<Item = u64> {
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (1..=count as u64).map(move |index| mix(mix(mix(index))))
}

/// Two square matrices of small integers, whose product is exact in every format, and that product.
pub fn matrices(n: usize) -> [Vec<f32>; 3] {
    let mut a: Vec<f32> = scrambled(2 * n * n).map(|bits| (bits >> 60) as f32 - 8.0).collect();
    let b = a.split_off(n * n);
    let product = (0..n * n).map(|at| (0..n).map(|k| a[at / n * n + k] * b[k * n + at % n]).sum()).collect();
    [a, b, product]
}
