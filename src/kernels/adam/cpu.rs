use super::{Settings, Slot};
use crate::device::simd::*;
use crate::device::threads;
use crate::kernels::TASK_ELEMENTS;

const TASK_LEN: usize = 64 << 10;

pub(super) fn update(settings: &Settings, slots: Vec<&mut Slot>) {
    let mut tasks = Vec::new();
    for slot in slots {
        let bias_corrections = slot.increment_step(settings);
        let Slot { weight, gradient, exp_avg, exp_avg_sq, .. } = slot;
        let [weight, exp_avg, exp_avg_sq] =
            [weight, exp_avg, exp_avg_sq].map(|x| x.floats_mut().chunks_mut(TASK_LEN));
        let states = weight
            .zip(exp_avg)
            .zip(exp_avg_sq)
            .map(|((weight, exp_avg), exp_avg_sq)| [weight, exp_avg, exp_avg_sq]);
        let gradients = gradient.floats().chunks(TASK_LEN);
        tasks.extend(states.zip(gradients).map(|(state, gradient)| (state, gradient, bias_corrections)));
    }
    let elements: usize = tasks.iter().map(|(_, gradient, _)| gradient.len()).sum();
    let run = |(state, gradient, bias_corrections)| {
        vectorized!(|simd| update_chunk(simd, settings, bias_corrections, state, gradient));
    };
    // For a small model, waking another thread takes longer than the update.
    if elements <= TASK_ELEMENTS {
        tasks.into_iter().for_each(run);
    } else {
        threads::for_each(tasks.into_iter(), run);
    }
}

#[inline(always)]
fn update_chunk<S: Simd>(
    simd: S,
    settings: &Settings,
    bias_corrections: [f64; 2],
    state: [&mut [f32]; 3],
    gradients: &[f32],
) {
    let [weights, means, squares] = state;
    let betas = settings.betas.map(|beta| beta as f32);
    let one_minus_betas = settings.betas.map(|beta| (1.0 - beta) as f32);
    let learning_rate = settings.learning_rate.host::<f64>()[0];
    let step_size = (learning_rate / bias_corrections[0]) as f32;
    let rsqrt_correction = bias_corrections[1].sqrt().recip() as f32;
    let eps = settings.eps as f32;
    let weight_decay = settings.weight_decay as f32;
    let zero = splat(simd, 0.0);
    let decay_factor = (1.0 - learning_rate * settings.decoupled_decay) as f32;
    for at in vector_starts(simd, weights.len()) {
        let weight = load(simd, weights, at);
        let gradient = weight.mul_add(weight_decay, load(simd, gradients, at));
        let exp_avg = load(simd, means, at).mul_add(betas[0], gradient * one_minus_betas[0]);
        let exp_avg_sq = load(simd, squares, at).mul_add(betas[1], gradient * one_minus_betas[1] * gradient);
        let denominator = exp_avg_sq.sqrt().mul_add(rsqrt_correction, eps);
        store(simd, weights, at, (exp_avg / denominator).mul_add(-step_size, weight * decay_factor));
        // Moments that decay towards 0 are flushed, since arithmetic on subnormal numbers is slow.
        store(simd, means, at, math::flush_tiny_to_zero(simd, exp_avg));
        store(simd, squares, at, exp_avg_sq.simd_lt(f32::MIN_POSITIVE).select(zero, exp_avg_sq));
    }
}
