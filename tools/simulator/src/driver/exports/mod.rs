//! The functions of `cuda.h` that the library exports.
//!
//! A caller promises what that header asks: pointers that are valid for what the call reads through them.
//! A result is an `Out`, which has the layout of a pointer that may be null.

mod context;
mod launch;
mod memory;
mod stream;

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Driver;
use super::status::{Outcome, Status};

type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn give<T>(out: Out<T>, value: T) -> Outcome {
    out.ok_or_else(|| Status::InvalidValue.because("the pointer for the result is null"))?.write(value);
    Ok(())
}

/// What must have happened before a call.
#[derive(PartialEq, PartialOrd)]
enum Needs {
    Nothing,
    Init,
    Context,
}

type Call<'a> = Box<dyn FnOnce(&mut Driver) -> Outcome + 'a>;

/// Runs a call under the lock, and turns its fault into a code and a message for the calling thread.
fn serve(name: &str, needs: Needs, call: Call) -> u32 {
    let mut driver = super::lock();
    let outcome = if needs >= Needs::Init && !driver.initialised {
        Err(Status::NotInitialized.because("cuInit has not succeeded"))
    } else if needs == Needs::Context && driver.caller().context == 0 {
        Err(Status::InvalidContext.because("this thread has no current context"))
    } else {
        let outcome = catch_unwind(AssertUnwindSafe(|| call(&mut driver)));
        outcome.unwrap_or_else(|_| Err(Status::Unknown.because("the simulator panicked")))
    };
    let Err(fault) = outcome else { return Status::Success as u32 };
    let message = format!("{name}: {}", fault.message);
    // One write, so that it does not mix with what other threads print.
    let line = format!("PTX simulator: {message}\n");
    eprint!("{line}");
    driver.caller().faults.push(message);
    fault.status as u32
}

/// Exports functions whose bodies see the locked driver as `$driver` and return an [`Outcome`].
macro_rules! exports {
    ($needs:ident, $driver:ident: $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            super::serve(stringify!($name), super::Needs::$needs, Box::new(|#[allow(unused)] $driver| $body))
        }
    )+};
}
use exports;
