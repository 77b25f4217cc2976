use super::Settings;
use crate::device::simd::*;
use crate::device::{Array, threads};
use crate::kernels::TASK_ELEMENTS;

pub(super) fn update(settings: Settings, weight: &mut Array, velocity: Option<&mut Array>, gradient: &Array) {
    let Settings { learning_rate, momentum, nesterov, weight_decay } = settings;
    let learning_rate = learning_rate.host::<f64>()[0] as f32;
    let momentum = momentum as f32;
    let weight_decay = weight_decay as f32;
    let mut velocities = velocity.map(|velocity| velocity.floats_mut().chunks_mut(TASK_ELEMENTS));
    let chunks = weight.floats_mut().chunks_mut(TASK_ELEMENTS).zip(gradient.floats().chunks(TASK_ELEMENTS));
    let tasks = chunks.map(|chunk| (chunk, velocities.as_mut().and_then(Iterator::next)));
    threads::for_each(tasks, |((weights, gradients), mut velocities)| {
        vectorized!(|simd| for at in vector_starts(simd, weights.len()) {
            let weight = load(simd, weights, at);
            let mut direction = weight.mul_add(weight_decay, load(simd, gradients, at));
            if let Some(velocities) = &mut velocities {
                let velocity = load(simd, velocities, at).mul_add(momentum, direction);
                store(simd, velocities, at, math::flush_tiny_to_zero(simd, velocity));
                direction = if nesterov { velocity.mul_add(momentum, direction) } else { velocity };
            }
            store(simd, weights, at, direction.mul_add(-learning_rate, weight));
        });
    });
}
