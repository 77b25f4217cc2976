// Adam for many parameters in one launch. Step counts and the rate are read from memory, so a captured step
// follows them.
#include "../common.cuh"

constexpr int MAX_SLOTS = 64, PER_THREAD = 8;

struct Slot {
    float *weight, *mean, *square;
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

// A launch of its own: the blocks of the update all read a count, and none may change it.
KERNEL adam_count(const float*, Slots table, int count) {
    if (threadIdx.x < count) ++*table.slots[threadIdx.x].step;
}

KERNEL adam_update(const float* learning_rate, Slots table, int count, Settings settings) {
    int which = 0;
    for (int jump = MAX_SLOTS / 2; jump > 0; jump /= 2) {
        if (which + jump < count && table.slots[which + jump].first_block <= blockIdx.x) which += jump;
    }
    Slot slot = table.slots[which];
    float step = *slot.step;
    float rate = *learning_rate / -expm1f(step * settings.log_betas[0]),
          root_scale = rsqrtf(-expm1f(step * settings.log_betas[1]));
    float shrunk = fmaf(-*learning_rate, settings.decoupled_decay, 1);

    int first = (blockIdx.x - slot.first_block) * BLOCK * PER_THREAD + threadIdx.x;
    // All loads come first: the compiler cannot move one above a store that might alias it.
    float weights[PER_THREAD], gradients[PER_THREAD], means[PER_THREAD], squares[PER_THREAD];
    UNROLLED(nth, PER_THREAD) {
        int i = first + nth * BLOCK;
        if (i >= slot.len) break;
        weights[nth] = slot.weight[i], gradients[nth] = slot.gradient[i], means[nth] = slot.mean[i],
        squares[nth] = slot.square[i];
    }
    UNROLLED(nth, PER_THREAD) {
        int i = first + nth * BLOCK;
        if (i >= slot.len) break;
        float gradient = fmaf(weights[nth], settings.weight_decay, gradients[nth]);
        float mean = fmaf(means[nth], settings.betas[0], gradient * settings.one_minus_betas[0]);
        float square =
            fmaf(squares[nth], settings.betas[1], gradient * settings.one_minus_betas[1] * gradient);
        float direction = mean / fmaf(sqrtf(square), root_scale, settings.eps);
        slot.weight[i] = fmaf(direction, -rate, weights[nth] * shrunk);
        slot.mean[i] = mean, slot.square[i] = square;
    }
}
