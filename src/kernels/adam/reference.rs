use super::{Settings, Slot};

pub(super) fn update(settings: &Settings, slot: &mut Slot) {
    let Settings { betas, eps, weight_decay, decoupled_decay, .. } = *settings;
    let bias_corrections = slot.increment_step(settings);
    let learning_rate = settings.learning_rate.host::<f64>()[0];
    let exp_avg = slot.exp_avg.host_mut::<f64>();
    let exp_avg_sq = slot.exp_avg_sq.host_mut::<f64>();
    let weights = slot.weight.host_mut::<f64>();
    for (i, (weight, gradient)) in weights.iter_mut().zip(slot.gradient.host::<f64>()).enumerate() {
        let gradient = gradient + weight_decay * *weight;
        *weight *= 1.0 - learning_rate * decoupled_decay;
        exp_avg[i] = betas[0] * exp_avg[i] + (1.0 - betas[0]) * gradient;
        exp_avg_sq[i] = betas[1] * exp_avg_sq[i] + (1.0 - betas[1]) * gradient * gradient;
        let corrected_mean = exp_avg[i] / bias_corrections[0];
        let corrected_square = exp_avg_sq[i] / bias_corrections[1];
        *weight -= learning_rate * corrected_mean / (corrected_square.sqrt() + eps);
    }
}
