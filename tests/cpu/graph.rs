//! The graph's depth and memory.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use oculograd::nn::{Mode, recompute};
use oculograd::{DType, Result, Tensor};

thread_local! {
    /// Per thread, so that tests running side by side do not disturb each other's count.
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add_unsigned(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add_unsigned(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Room for a thread's scratch memory; far less than a byte for each op.
const SLACK: isize = 100_000;

/// Ops that save their input, their result or nothing, and one that uses its operand twice.
fn chain(x: &Tensor, ops: usize) -> Result<Tensor> {
    (0..ops / 4).try_fold(x.clone(), |x, _| x.add(&x)?.mul(0.5)?.abs()?.relu())
}

/// Also runs one op, after which this thread has the scratch memory that it keeps.
fn variable(shape: &[usize]) -> Result<Tensor> {
    Tensor::ones(shape, DType::F32)?.abs()?.with_grad()
}

#[test]
fn a_million_ops_run_backward_or_are_dropped_and_the_memory_returns() -> Result<()> {
    let x = variable(&[])?;
    for backward in [false, true] {
        let before = LIVE_BYTES.get();
        let end = chain(&x, 1_000_000)?;
        assert!(LIVE_BYTES.get() - before > 100 * SLACK);
        if backward {
            assert_eq!(end.backward()?.get(&x).unwrap().item()?, 1.0);
        }
        drop(end);
        assert!(LIVE_BYTES.get() - before < SLACK, "{} bytes are left", LIVE_BYTES.get() - before);
    }
    Ok(())
}

#[test]
fn backward_frees_what_was_saved_while_the_loss_lives_on() -> Result<()> {
    // Too small for the pool, which would keep the memory.
    let (x, before) = (variable(&[3000])?, LIVE_BYTES.get());
    let loss = chain(&x, 400)?.sum()?;
    let with_saved = LIVE_BYTES.get() - before;
    loss.backward()?;
    assert!(LIVE_BYTES.get() - before < with_saved / 10);
    Ok(())
}

#[test]
fn a_chain_that_only_closures_hold_is_dropped_without_recursion() -> Result<()> {
    let (weight, mut x) = (variable(&[])?, variable(&[])?);
    for _ in 0..200_000 {
        let weight = weight.clone();
        x = recompute(&mut Mode::Eval, move |_| x.detach().mul(&weight))?;
    }
    assert_eq!(x.backward()?.get(&weight).unwrap().item()?, 1.0);
    Ok(())
}
