//! A stand-in for the CUDA driver that runs PTX on the CPU and checks what a GPU would hide.
//!
//! Call [`install`] before the first use of cudarc, in a test binary of its own. A fault makes the driver
//! call fail, and [`take_faults`] says why. `docs/simulator.md` is the manual.

mod control;
mod driver;
mod machine;
mod memory;
mod ops;
mod ptx;
mod report;

use std::path::PathBuf;
use std::sync::OnceLock;

use control::{Controls, fetch};
use libloading::Library;
pub use machine::Traffic;
use report::Mode;
pub use report::{Access, Activity, Launch};

/// The name that the simulated device gives.
pub const DEVICE_NAME: &str = "oculograd PTX simulator (not a GPU)";

/// Why the simulator could not be installed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstallError {
    /// Only Linux lets a loaded library answer to another name.
    Unsupported,
    /// The library is missing or does not load, or a real driver was loaded first.
    Failed(String),
}

impl std::fmt::Display for InstallError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unsupported => write!(formatter, "the PTX simulator runs on Linux only"),
            Self::Failed(reason) => write!(formatter, "cannot install the PTX simulator: {reason}"),
        }
    }
}

impl std::error::Error for InstallError {}

static INSTALLED: OnceLock<Result<&Controls, InstallError>> = OnceLock::new();

/// Makes the simulator this process's `libcuda.so`. Later calls return the result of the first.
pub fn install() -> Result<(), InstallError> {
    INSTALLED.get_or_init(open).clone().map(drop)
}

/// Where the library is, for `LD_PRELOAD`: beside the running program, or in Cargo's `deps` folder near it.
pub fn library_path() -> Result<PathBuf, InstallError> {
    const FILE: &str = "liboculograd_simulator.so";
    let program = std::env::current_exe().map_err(|error| InstallError::Failed(error.to_string()))?;
    let candidates = ["deps", ".", "../deps"].map(|folder| program.with_file_name(folder).join(FILE));
    let found = candidates.into_iter().find(|path| path.exists());
    found.ok_or_else(|| InstallError::Failed(format!("there is no {FILE} near {}", program.display())))
}

fn open() -> Result<&'static Controls, InstallError> {
    if !cfg!(target_os = "linux") {
        return Err(InstallError::Unsupported);
    }
    let path = library_path()?;
    // SAFETY: the first library is this crate, and the second is the same one or a CUDA driver. Neither has
    // initialisers with preconditions.
    let opened = unsafe { Library::new(&path).and_then(|own| Ok([own, Library::new("libcuda.so")?])) };
    let libraries = opened.map_err(|error| InstallError::Failed(format!("{}: {error}", path.display())))?;
    let [_, driver] = Box::leak(Box::new(libraries));
    // SAFETY: the symbol is a static of this type, in a library that stays loaded.
    let controls = unsafe { driver.get::<*const Controls>(control::SYMBOL).map(|symbol| &**symbol) };
    controls.map_err(|_| InstallError::Failed("another libcuda.so was loaded first".into()))
}

fn controls() -> &'static Controls {
    INSTALLED.get().and_then(|installed| installed.clone().ok()).expect("the simulator is not installed")
}

/// The messages of the faults that this thread's calls have caused since it last asked.
///
/// This and the functions below panic unless [`install`] has succeeded.
pub fn take_faults() -> Vec<String> {
    fetch(controls().take_faults)
}

/// The names of all kernels that any thread has run so far, sorted. Dry runs do not count.
pub fn launched_kernels() -> Vec<String> {
    fetch(controls().launched_kernels)
}

/// Runs `work`, and reports what this thread asked of the driver meanwhile. Watches do not nest.
pub fn observe<T>(work: impl FnOnce() -> T) -> (T, Activity) {
    watch(Mode::Observe, work)
}

/// Like [`observe`], and also counts sectors and bank conflicts, which is slower.
pub fn profile<T>(work: impl FnOnce() -> T) -> (T, Activity) {
    watch(Mode::Profile, work)
}

/// Like [`observe`], but allocations have no memory behind them, downloads give zeros, and launches are only
/// checked against the limits.
///
/// With a `budget` above zero, each warp of a launch's first and last block also runs for that many
/// instructions, with bounds and alignment checked. Its loads from global and shared memory give zero.
pub fn dry_run<T>(budget: u64, work: impl FnOnce() -> T) -> (T, Activity) {
    watch(Mode::DryRun { budget }, work)
}

fn watch<T>(mode: Mode, work: impl FnOnce() -> T) -> (T, Activity) {
    assert!((controls().start_watching)(mode), "this thread is being watched already");
    // The watch must end even after a panic, since the test runner may give the thread another test.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    let activity = fetch(controls().stop_watching);
    (outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)), activity)
}
