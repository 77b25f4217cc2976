use super::Settings;
use crate::device::Array;
use crate::device::cuda::{Grid, Module};
use crate::error::Result;

static MODULE: Module = Module(include_str!("sgd.ptx"));

pub(super) fn update(
    settings: Settings,
    weight: &mut Array,
    velocity: Option<&mut Array>,
    gradient: &Array,
) -> Result<()> {
    let Settings { learning_rate, momentum, nesterov, weight_decay } = settings;
    let count = weight.numel();
    let velocity = velocity.as_deref();
    // SAFETY: all are dense in one order, and the first two are writable.
    unsafe {
        MODULE.launch(
            "sgd_update",
            Grid::threads(count),
            &[weight, &velocity, gradient, learning_rate, &count, &momentum, &nesterov, &weight_decay],
        )
    }
}
