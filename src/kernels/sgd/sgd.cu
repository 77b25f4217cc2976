// SGD for one parameter. The learning rate is read from device memory, so that each replay of a CUDA graph
// sees its current value.
#include "../common.cuh"

// Without momentum, `velocity` is null.
KERNEL sgd_update(float* weight, float* velocity, const float* gradient, const float* learning_rate,
                  int count, float momentum, int nesterov, float weight_decay) {
    int i = global_thread_index();
    if (i >= count) return;
    float direction = fmaf(weight[i], weight_decay, gradient[i]);
    if (velocity) {
        float new_velocity = velocity[i] = fmaf(velocity[i], momentum, direction);
        direction = nesterov ? fmaf(new_velocity, momentum, direction) : new_velocity;
    }
    weight[i] = fmaf(direction, -*learning_rate, weight[i]);
}
