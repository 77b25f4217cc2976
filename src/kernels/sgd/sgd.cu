// Gradient descent for one parameter. The rate is read from memory, so a captured step follows it.
#include "../common.cuh"

// Without momentum, `velocity` is null.
KERNEL sgd_update(float* weight, float* velocity, const float* gradient, const float* learning_rate,
                  int count, float momentum, int nesterov, float weight_decay) {
    int i = thread_number();
    if (i >= count) return;
    float direction = fmaf(weight[i], weight_decay, gradient[i]);
    if (velocity) {
        float moving = velocity[i] = fmaf(velocity[i], momentum, direction);
        direction = nesterov ? fmaf(moving, momentum, direction) : moving;
    }
    weight[i] = fmaf(direction, -*learning_rate, weight[i]);
}
