//! The door between a test's copy of this crate and the loaded library, which holds the state.

use crate::driver;
use crate::report::{Activity, Mode};

pub const SYMBOL: &str = "oculograd_simulator_controls";

/// Both copies come from one run of the compiler, so they agree on Rust's layouts. They may have different
/// allocators, so values are only lent.
pub struct Controls {
    pub start_watching: fn(Mode) -> bool,
    pub stop_watching: fn(Borrower<Activity>),
    pub take_faults: fn(Borrower<Vec<String>>),
    pub launched_kernels: fn(Borrower<Vec<String>>),
}

pub type Borrower<'a, T> = &'a mut dyn FnMut(&T);

#[unsafe(export_name = "oculograd_simulator_controls")]
static CONTROLS: Controls = Controls {
    start_watching: |mode| driver::lock().start_watching(mode),
    stop_watching: |borrower| borrower(&driver::lock().stop_watching()),
    take_faults: |borrower| borrower(&std::mem::take(&mut driver::lock().caller().faults)),
    launched_kernels: |borrower| borrower(&driver::lock().launched.iter().cloned().collect()),
};

/// Clones what one of the controls lends.
pub fn fetch<T: Clone + Default>(control: fn(Borrower<T>)) -> T {
    let mut value = T::default();
    control(&mut |lent| value = lent.clone());
    value
}
