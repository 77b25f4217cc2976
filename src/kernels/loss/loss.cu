// Mean losses. A term is one element, or for a distance the `term_len` elements of one point.
#include "../common.cuh"

// In the order of `Loss`.
enum Loss { SQUARED, ABSOLUTE, DISTANCE };

struct Pair {
    // A null target stands for `constant`.
    const float *prediction, *target;
    float constant;
    Loss loss;
    int terms, term_len;

    INLINE float difference(int at) const { return prediction[at] - (target ? target[at] : constant); }

    INLINE float length(int term) const {
        if (loss != DISTANCE) return fabsf(difference(term));
        // In double, where the squares of small differences do not vanish.
        double squares = 0;
        for (int at = term * term_len; at < (term + 1) * term_len; ++at)
            squares += double(difference(at)) * difference(at);
        return sqrt(squares);
    }
};

// Each block leaves its share of the mean.
KERNEL loss_parts(float* parts, Pair pair) {
    __shared__ float warp_sums[BLOCK / WARP];
    float sum = 0;
    for (u32 term = thread_number(); term < u32(pair.terms); term += gridDim.x * BLOCK) {
        float length = pair.length(term);
        sum += pair.loss == SQUARED ? length * length : length;
    }
    sum = lane_sum(sum);
    if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = sum;
    __syncthreads();
    if (threadIdx.x != 0) return;
    UNROLLED(warp, BLOCK / WARP - 1) sum += warp_sums[warp + 1];
    parts[blockIdx.x] = sum / pair.terms;
}

KERNEL loss_backward(float* gradient, const float* upstream, Pair pair) {
    int term = thread_number();
    if (term >= pair.terms) return;
    float scale = *upstream / pair.terms, length = pair.loss == SQUARED ? 0.5f : pair.length(term);
    for (int at = term * pair.term_len; at < (term + 1) * pair.term_len; ++at) {
        gradient[at] = length == 0 ? 0.0f : pair.difference(at) / length * scale;
    }
}
