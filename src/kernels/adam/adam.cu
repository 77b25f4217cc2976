// Multi-tensor Adam: one launch updates many parameters. The step counts and the learning rate are read from
// device memory, so that each replay of a CUDA graph sees their current values.
#include "../common.cuh"

constexpr int MAX_SLOTS = 64, PER_THREAD = 8;

struct Slot {
    float *weight, *exp_avg, *exp_avg_sq;
    const float* gradient;
    i64* step;
    int len, first_block;
};

struct Slots {
    Slot slots[MAX_SLOTS];
};

struct Settings {
    float betas[2], one_minus_betas[2], log_betas[2], eps, weight_decay, decoupled_decay;
};

// Increments the step counts. This is a launch of its own, because every block of the update reads a count.
KERNEL adam_count(const float*, Slots table, int count) {
    if (threadIdx.x < count) ++*table.slots[threadIdx.x].step;
}

KERNEL adam_update(const float* learning_rate, Slots table, int count, Settings settings) {
    // Binary search for the slot that this block works on.
    int slot_index = 0;
    for (int jump = MAX_SLOTS / 2; jump > 0; jump /= 2) {
        if (slot_index + jump < count && table.slots[slot_index + jump].first_block <= blockIdx.x)
            slot_index += jump;
    }
    Slot slot = table.slots[slot_index];
    float step = *slot.step;
    float step_size = *learning_rate / -expm1f(step * settings.log_betas[0]);
    float rsqrt_correction = rsqrtf(-expm1f(step * settings.log_betas[1]));
    float decay_factor = fmaf(-*learning_rate, settings.decoupled_decay, 1);

    int first = (blockIdx.x - slot.first_block) * BLOCK * PER_THREAD + threadIdx.x;
    // All loads come first: the compiler cannot move one above a store that might alias it.
    float weights[PER_THREAD], gradients[PER_THREAD], means[PER_THREAD], squares[PER_THREAD];
    UNROLLED(k, PER_THREAD) {
        int i = first + k * BLOCK;
        if (i >= slot.len) break;
        weights[k] = slot.weight[i];
        gradients[k] = slot.gradient[i];
        means[k] = slot.exp_avg[i];
        squares[k] = slot.exp_avg_sq[i];
    }
    UNROLLED(k, PER_THREAD) {
        int i = first + k * BLOCK;
        if (i >= slot.len) break;
        float gradient = fmaf(weights[k], settings.weight_decay, gradients[k]);
        float exp_avg = fmaf(means[k], settings.betas[0], gradient * settings.one_minus_betas[0]);
        float exp_avg_sq = fmaf(squares[k], settings.betas[1], gradient * settings.one_minus_betas[1] * gradient);
        float direction = exp_avg / fmaf(sqrtf(exp_avg_sq), rsqrt_correction, settings.eps);
        slot.weight[i] = fmaf(direction, -step_size, weights[k] * decay_factor);
        slot.exp_avg[i] = exp_avg;
        slot.exp_avg_sq[i] = exp_avg_sq;
    }
}
