// Softmax and its logarithm, with a warp for each line.
#include "../common.cuh"

// Line `i` counts its first `first + i % period` elements.
KERNEL softmax(float* y, const float* x, int lines, int len, int first, int period, int is_log,
               int may_be_empty) {
    int line = thread_number() / WARP;
    if (line >= lines) return;
    x += line * len, y += line * len;
    int visible = min(len, first + line % period);
    const float lowest = __uint_as_float(0xff800000);

    float peak = lowest, sum = 0;
    FOR_LANE(i, visible) peak = fmaxf(peak, x[i]);
    UNROLLED(bit, 5) peak = fmaxf(peak, __shfl_xor_sync(ALL_LANES, peak, 1 << bit));
    if (may_be_empty && peak == lowest) peak = 0;
    FOR_LANE(i, visible) sum += expf(x[i] - peak);
    sum = lane_sum(sum);

    float log_sum = logf(sum), scale = sum == 0 ? 0 : 1 / sum;
    FOR_LANE(i, len) y[i] = i >= visible ? 0 : is_log ? x[i] - peak - log_sum : expf(x[i] - peak) * scale;
}

KERNEL softmax_backward(float* dx, const float* y, const float* upstream, int lines, int len, int is_log) {
    int line = thread_number() / WARP;
    if (line >= lines) return;
    dx += line * len, y += line * len, upstream += line * len;
    float sum = 0;
    FOR_LANE(i, len) sum += is_log ? upstream[i] : upstream[i] * y[i];
    sum = lane_sum(sum);
    FOR_LANE(i, len) dx[i] = is_log ? upstream[i] - expf(y[i]) * sum : (upstream[i] - sum) * y[i];
}
