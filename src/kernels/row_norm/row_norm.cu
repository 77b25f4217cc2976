// RMS norm and layer norm, with a warp for each row.
#include "../common.cuh"

// Gives a row's elements as they are before they are weighted.
struct Standard {
    // The mean is measured from the first element, so that a large one does not drown a small variance.
    float origin = 0, mean = 0, inverse;

    INLINE Standard(const float* x, int len, float eps, bool centred) {
        float sum = 0, squares = 0;
        if (centred) {
            origin = x[0];
            FOR_LANE(i, len) sum += x[i] - origin;
            mean = lane_sum(sum) / len;
        }
        FOR_LANE(i, len) squares = fmaf(x[i] - origin - mean, x[i] - origin - mean, squares);
        inverse = rsqrtf(lane_sum(squares) / len + eps);
    }

    INLINE float operator()(float x) const { return (x - origin - mean) * inverse; }
};

// Without a bias, rows are not centred.
KERNEL row_norm(float* y, const float* x, const float* weight, const float* bias, int rows, int len,
                float eps) {
    int row = thread_number() / WARP;
    if (row >= rows) return;
    x += row * len, y += row * len;
    Standard standard(x, len, eps, bias);
    FOR_LANE(i, len) y[i] = fmaf(standard(x[i]), weight[i], bias ? bias[i] : 0);
}

// `terms` gets each row's share of the weight's gradient.
KERNEL row_norm_backward(float* dx, float* terms, const float* x, const float* weight, const float* upstream,
                         int rows, int len, float eps, int centred) {
    int row = thread_number() / WARP;
    if (row >= rows) return;
    dx += row * len, terms += row * len, x += row * len, upstream += row * len;
    Standard standard(x, len, eps, centred);
    float tilt = 0, level = 0;
    FOR_LANE(i, len) {
        float term = upstream[i] * standard(x[i]);
        tilt = fmaf(term, weight[i], tilt);
        level = fmaf(upstream[i], weight[i], level);
        terms[i] = term;
    }
    tilt = lane_sum(tilt) / len;
    level = centred ? lane_sum(level) / len : 0;
    FOR_LANE(i, len) dx[i] = (upstream[i] * weight[i] - level - standard(x[i]) * tilt) * standard.inverse;
}
