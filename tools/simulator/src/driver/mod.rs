//! The driver's state, behind one lock. Work runs at once, in the call that asks for it.

mod capture;
mod device;
mod exports;
mod modules;
mod pinned;
mod status;
mod streams;
mod watch;
mod work;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use crate::machine::Machine;
use capture::Capture;
use device::Device;
use modules::{Kernel, LoadedModule};
use pinned::Pinned;
use status::{Fault, Outcome, Status};
use streams::{Event, Streams};
use watch::Watch;
use work::Work;

/// Stands for any of the driver's opaque pointers. None is used twice, so a stale one is always refused.
type Handle = usize;

fn new_handle() -> Handle {
    // The small numbers are contexts and default streams.
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A number for the calling thread, which unlike its ID can be had while the thread shuts down.
fn this_thread() -> Handle {
    thread_local!(static THREAD: Handle = new_handle());
    THREAD.with(|thread| *thread)
}

/// The live objects of one kind.
struct Table<T>(HashMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Table<T> {
    fn insert(&mut self, object: T) -> Handle {
        let handle = new_handle();
        self.0.insert(handle, object);
        handle
    }

    fn get(&mut self, handle: Handle) -> Outcome<&mut T> {
        self.0.get_mut(&handle).ok_or_else(|| stale(handle))
    }

    fn remove(&mut self, handle: Handle) -> Outcome<T> {
        self.0.remove(&handle).ok_or_else(|| stale(handle))
    }
}

fn stale(handle: Handle) -> Fault {
    Status::InvalidHandle.because(format!("handle {handle:#x} was destroyed or never made"))
}

/// What the driver keeps for each thread that calls it.
#[derive(Default)]
pub struct Caller {
    pub faults: Vec<String>,
    context: Handle,
    watch: Option<Watch>,
}

#[derive(Default)]
pub struct Driver {
    pub launched: BTreeSet<String>,
    initialised: bool,
    callers: HashMap<Handle, Caller>,
    machine: Machine,
    modules: Table<LoadedModule>,
    kernels: Table<Kernel>,
    streams: Streams,
    events: Table<Event>,
    captures: Table<Capture>,
    /// Graphs and their executable forms alike.
    graphs: Table<Arc<[Work]>>,
    pinned: Pinned,
}

pub fn lock() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn device() -> Outcome<&'static Device> {
    static DEVICE: LazyLock<Outcome<Device>> = LazyLock::new(Device::from_environment);
    DEVICE.as_ref().map_err(|fault| fault.status.because(&fault.message))
}

impl Driver {
    pub fn caller(&mut self) -> &mut Caller {
        self.callers.entry(this_thread()).or_default()
    }

    fn allocate(&mut self, size: usize) -> Outcome<u64> {
        let free = self.free_memory()?;
        Status::OutOfMemory.unless(size <= free.min(crate::memory::MAX_ALLOCATION), || {
            format!("{size} bytes were asked for, and {free} are free")
        })?;
        self.count(|activity| &mut activity.allocations);
        self.add(size, |activity| &mut activity.allocated_bytes);
        let backed = self.dry_run_budget().is_none();
        Ok(self.machine.heap.allocate(size, backed))
    }

    fn free(&mut self, address: u64) -> Outcome {
        self.count(|activity| &mut activity.frees);
        self.streams.forget(address);
        self.machine.heap.free(address).map_err(|what| Status::InvalidValue.because(what))
    }

    fn free_memory(&self) -> Outcome<usize> {
        Ok(device()?.memory.saturating_sub(self.machine.heap.used))
    }
}
