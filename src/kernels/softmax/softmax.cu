// Softmax and its logarithm, with a warp for each line.
#include "../common.cuh"

// Line i keeps its first `first + i % period` elements. The rest are masked, and their results are 0.
KERNEL softmax(float* y, const float* x, int lines, int len, int first, int period, int is_log,
               int may_be_fully_masked) {
    int line = global_thread_index() / WARP;
    if (line >= lines) return;
    x += line * len;
    y += line * len;
    int unmasked_len = min(len, first + line % period);
    const float minus_infinity = __uint_as_float(0xff800000);

    float row_max = minus_infinity;
    float sum = 0;
    FOR_LANE(i, unmasked_len) row_max = fmaxf(row_max, x[i]);
    UNROLLED(bit, 5) row_max = fmaxf(row_max, __shfl_xor_sync(ALL_LANES, row_max, 1 << bit));
    if (may_be_fully_masked && row_max == minus_infinity) row_max = 0;
    FOR_LANE(i, unmasked_len) sum += expf(x[i] - row_max);
    sum = lane_sum(sum);

    float log_sum = logf(sum);
    float scale = sum == 0 ? 0 : 1 / sum;
    FOR_LANE(i, len)
    y[i] = i >= unmasked_len ? 0 : is_log ? x[i] - row_max - log_sum : expf(x[i] - row_max) * scale;
}

KERNEL softmax_backward(float* dx, const float* y, const float* upstream, int lines, int len, int is_log) {
    int line = global_thread_index() / WARP;
    if (line >= lines) return;
    dx += line * len;
    y += line * len;
    upstream += line * len;
    float sum = 0;
    FOR_LANE(i, len) sum += is_log ? upstream[i] : upstream[i] * y[i];
    sum = lane_sum(sum);
    FOR_LANE(i, len) dx[i] = is_log ? upstream[i] - expf(y[i]) * sum : (upstream[i] - sum) * y[i];
}
