use super::{Settings, Slot};
use crate::device::simd::*;
use crate::device::threads;

const TASK_LEN: usize = 64 << 10;

pub(super) fn update(settings: &Settings, slots: Vec<&mut Slot>) {
    let mut tasks = Vec::new();
    for slot in slots {
        let corrections = slot.count_step(settings);
        let Slot { weight, gradient, mean, square, .. } = slot;
        let [weight, mean, square] = [weight, mean, square].map(|x| x.floats_mut().chunks_mut(TASK_LEN));
        let parts = weight.zip(mean.zip(square)).zip(gradient.floats().chunks(TASK_LEN));
        tasks.extend(
            parts.map(|((weight, (mean, square)), gradient)| ([weight, mean, square], gradient, corrections)),
        );
    }
    threads::for_each(tasks.into_iter(), |(state, gradient, corrections)| {
        vectorized!(|simd| update_part(simd, settings, corrections, state, gradient));
    });
}

#[inline(always)]
fn update_part<S: Simd>(
    simd: S,
    settings: &Settings,
    corrections: [f64; 2],
    state: [&mut [f32]; 3],
    gradients: &[f32],
) {
    let [weights, means, squares] = state;
    let kept = settings.betas.map(|beta| beta as f32);
    let fresh = settings.betas.map(|beta| (1.0 - beta) as f32);
    let rate = (settings.learning_rate.host::<f64>()[0] / corrections[0]) as f32;
    let root_scale = corrections[1].sqrt().recip() as f32;
    let eps = settings.eps as f32;
    let decay = settings.weight_decay as f32;
    let zero = splat(simd, 0.0);
    let shrunk = (1.0 - settings.learning_rate.host::<f64>()[0] * settings.decoupled_decay) as f32;
    for at in vector_starts(simd, weights.len()) {
        let weight = load(simd, weights, at);
        let gradient = weight.mul_add(decay, load(simd, gradients, at));
        let mean = load(simd, means, at).mul_add(kept[0], gradient * fresh[0]);
        let square = load(simd, squares, at).mul_add(kept[1], gradient * fresh[1] * gradient);
        store(
            simd,
            weights,
            at,
            (mean / square.sqrt().mul_add(root_scale, eps)).mul_add(-rate, weight * shrunk),
        );
        store(simd, means, at, math::without_negligible(simd, mean));
        store(simd, squares, at, square.simd_lt(f32::MIN_POSITIVE).select(zero, square));
    }
}
