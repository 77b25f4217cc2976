//! A run that shows its progress, and stops at a signal.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use oculograd::train::{LogRow, Run};

use crate::console::{STOPPED_STATUS, Stopped};
use crate::progress::Progress;

static STOP_REQUESTED: AtomicBool = AtomicBool::new(false);

pub fn train_until_stopped(run: &mut Run) -> Result<()> {
    // A second signal exits without waiting for the checkpoint. Writes are atomic, so the previous one stays valid.
    let on_signal = || {
        if STOP_REQUESTED.swap(true, Ordering::Relaxed) {
            std::process::exit(STOPPED_STATUS.into());
        }
    };
    static HANDLER: OnceLock<Result<(), ctrlc::Error>> = OnceLock::new();
    HANDLER.get_or_init(|| ctrlc::set_handler(on_signal)).as_ref()?;
    let steps = run.steps();
    let loss_names = run.task().loss_names();
    let goal = run.task().goal().metric();
    let losses = |row: &LogRow| {
        let named = loss_names.iter().zip(&row.losses).map(|(name, loss)| format!("{name} {loss:.4}"));
        named.collect::<Vec<_>>().join(", ")
    };
    let mut progress = Progress::new(run.history().step, steps, "steps");
    run.train(&mut |history| {
        let row = history.rows.last();
        progress.update(history.step, &row.map(|row| format!("({})", losses(row))).unwrap_or_default());
        if let Some(row) = row.filter(|row| row.step == history.step)
            && let Some(Some(score)) = row.metrics.get(goal)
        {
            progress.note(&format!(
                "step {}/{steps}: {}; validation {goal} {score:.3}",
                row.step,
                losses(row)
            ));
        }
        if STOP_REQUESTED.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    if run.is_finished() { Ok(()) } else { Err(Stopped(run.history().step).into()) }
}
