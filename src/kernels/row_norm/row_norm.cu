// RMS norm and layer norm, with a warp for each row.
#include "../common.cuh"

// A row's statistics. Calling it normalises an element, before weight and bias.
struct Normalizer {
    // `mean` is that of the offsets from the first element, `origin`, so that a large mean does not cancel a
    // small variance. `rstd` is the reciprocal of the standard deviation or of the root mean square.
    float origin = 0;
    float mean = 0;
    float rstd;

    INLINE Normalizer(const float* x, int len, float eps, bool centred) {
        float sum = 0;
        float squares = 0;
        if (centred) {
            origin = x[0];
            FOR_LANE(i, len) sum += x[i] - origin;
            mean = lane_sum(sum) / len;
        }
        FOR_LANE(i, len) squares = fmaf(x[i] - origin - mean, x[i] - origin - mean, squares);
        rstd = rsqrtf(lane_sum(squares) / len + eps);
    }

    INLINE float operator()(float x) const { return (x - origin - mean) * rstd; }
};

// Without a bias, rows are not centred.
KERNEL row_norm(float* y, const float* x, const float* weight, const float* bias, int rows, int len,
                float eps) {
    int row = global_thread_index() / WARP;
    if (row >= rows) return;
    x += row * len;
    y += row * len;
    Normalizer normalize(x, len, eps, bias);
    FOR_LANE(i, len) y[i] = fmaf(normalize(x[i]), weight[i], bias ? bias[i] : 0);
}

// With x_hat the normalised row and grad = upstream * weight,
// dx = (grad - mean(grad) - x_hat * mean(grad * x_hat)) * rstd.
// `dw_terms` receives upstream * x_hat, whose sum over the rows is the weight's gradient.
KERNEL row_norm_backward(float* dx, float* dw_terms, const float* x, const float* weight,
                         const float* upstream, int rows, int len, float eps, int centred) {
    int row = global_thread_index() / WARP;
    if (row >= rows) return;
    dx += row * len;
    dw_terms += row * len;
    x += row * len;
    upstream += row * len;
    Normalizer normalize(x, len, eps, centred);
    float mean_grad_x_hat = 0;
    float mean_grad = 0;
    FOR_LANE(i, len) {
        float term = upstream[i] * normalize(x[i]);
        mean_grad_x_hat = fmaf(term, weight[i], mean_grad_x_hat);
        mean_grad = fmaf(upstream[i], weight[i], mean_grad);
        dw_terms[i] = term;
    }
    mean_grad_x_hat = lane_sum(mean_grad_x_hat) / len;
    mean_grad = centred ? lane_sum(mean_grad) / len : 0;
    FOR_LANE(i, len) {
        dx[i] = (upstream[i] * weight[i] - mean_grad - normalize(x[i]) * mean_grad_x_hat) * normalize.rstd;
    }
}
