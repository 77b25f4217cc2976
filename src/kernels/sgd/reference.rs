use super::Settings;
use crate::device::Array;

pub(super) fn update(settings: Settings, weight: &mut Array, velocity: Option<&mut Array>, gradient: &Array) {
    let Settings { learning_rate, momentum, nesterov, weight_decay } = settings;
    let mut velocities = velocity.into_iter().flat_map(Array::host_mut::<f64>);
    for (weight, gradient) in weight.host_mut::<f64>().iter_mut().zip(gradient.host::<f64>()) {
        let mut direction = gradient + weight_decay * *weight;
        if let Some(velocity) = velocities.next() {
            *velocity = momentum * *velocity + direction;
            direction = if nesterov { direction + momentum * *velocity } else { *velocity };
        }
        *weight -= learning_rate.host::<f64>()[0] * direction;
    }
}
