// RMS norm, with a warp for each row.
#include "../common.cuh"

INLINE float inverse_magnitude(const float* x, int len, float eps) {
    float squares = 0;
    for (int i = threadIdx.x % WARP; i < len; i += WARP) squares = fmaf(x[i], x[i], squares);
    return rsqrtf(lane_sum(squares) / len + eps);
}

KERNEL rms_norm(float* y, const float* x, const float* weight, int rows, int len, float eps) {
    int row = thread_number() / WARP;
    if (row >= rows) return;
    x += row * len, y += row * len;
    float inverse = inverse_magnitude(x, len, eps);
    for (int i = threadIdx.x % WARP; i < len; i += WARP) y[i] = x[i] * inverse * weight[i];
}

// `terms` gets each row's share of the weight's gradient.
KERNEL rms_norm_backward(float* dx, float* terms, const float* x, const float* weight, const float* upstream,
                         int rows, int len, float eps) {
    int row = thread_number() / WARP;
    if (row >= rows) return;
    dx += row * len, terms += row * len, x += row * len, upstream += row * len;
    float inverse = inverse_magnitude(x, len, eps), along_x = 0;
    for (int i = threadIdx.x % WARP; i < len; i += WARP) {
        float term = upstream[i] * (x[i] * inverse);
        along_x = fmaf(term, weight[i], along_x);
        terms[i] = term;
    }
    float tilt = lane_sum(along_x) / len * inverse;
    for (int i = threadIdx.x % WARP; i < len; i += WARP)
        dx[i] = fmaf(-tilt, x[i], upstream[i] * weight[i]) * inverse;
}
