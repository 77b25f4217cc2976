// Mean losses. A term is one element, or for a distance the `term_len` elements of one point.
#include "../common.cuh"

// In the order of `Loss`.
enum Loss { SQUARED, ABSOLUTE, DISTANCE };

struct Operands {
    // A null target stands for `constant`.
    const float *prediction, *target;
    float constant;
    Loss loss;
    int terms, term_len;

    INLINE float difference(int i) const { return prediction[i] - (target ? target[i] : constant); }

    INLINE float l2_norm(int term) const {
        if (loss != DISTANCE) return fabsf(difference(term));
        // In double, where the squares of small differences do not underflow.
        double squares = 0;
        for (int i = term * term_len; i < (term + 1) * term_len; ++i)
            squares += double(difference(i)) * difference(i);
        return sqrt(squares);
    }
};

// Each block writes the sum of its terms divided by the number of all terms. These add up to the mean.
KERNEL loss_parts(float* partial_sums, Operands operands) {
    __shared__ float warp_sums[BLOCK / WARP];
    float sum = 0;
    for (u32 term = global_thread_index(); term < u32(operands.terms); term += gridDim.x * BLOCK) {
        float norm = operands.l2_norm(term);
        sum += operands.loss == SQUARED ? norm * norm : norm;
    }
    sum = lane_sum(sum);
    if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = sum;
    __syncthreads();
    if (threadIdx.x != 0) return;
    UNROLLED(warp, BLOCK / WARP - 1) sum += warp_sums[warp + 1];
    partial_sums[blockIdx.x] = sum / operands.terms;
}

KERNEL loss_backward(float* gradient, const float* upstream, Operands operands) {
    int term = global_thread_index();
    if (term >= operands.terms) return;
    float scale = *upstream / operands.terms;
    // The gradient is difference / norm. For the squared error it is 2 * difference, as if the norm were 0.5.
    float norm = operands.loss == SQUARED ? 0.5f : operands.l2_norm(term);
    for (int i = term * operands.term_len; i < (term + 1) * operands.term_len; ++i) {
        gradient[i] = norm == 0 ? 0.0f : operands.difference(i) / norm * scale;
    }
}
