// A GRU's or an LSTM's recurrence in one launch: a block takes one sequence of one direction through all its
// steps. mod.rs has the formulas.
//
// Threads lie across UNITS hidden units and SLICES slices of each sum. The state passes through global
// memory, which the block's own barriers order, so the hidden size has no limit. The weight is read with the
// units innermost, and stays in the caches from step to step.
#include "../common.cuh"

constexpr int UNITS = 128, SLICES = 4;

// For the threads of slice 0, the N sums over k of vector[k] * matrix[k * row_len + n * hidden + unit].
template <int N>
INLINE void project(float (&sums)[N], const float* vector, const float* matrix, int depth, int row_len,
                    int hidden, int unit) {
    __shared__ float parts[N][SLICES][UNITS];
    int slice = threadIdx.x / UNITS;
    UNROLLED(n, N) sums[n] = 0;
    if (unit < hidden) {
#pragma unroll 8
        for (int k = slice; k < depth; k += SLICES) {
            UNROLLED(n, N) sums[n] = fmaf(vector[k], matrix[k * row_len + n * hidden + unit], sums[n]);
        }
    }
    UNROLLED(n, N) parts[n][slice][threadIdx.x % UNITS] = sums[n];
    __syncthreads();
    if (slice == 0)
        UNROLLED(n, N)
            UNROLLED(other, SLICES - 1) sums[n] += parts[n][other + 1][threadIdx.x];
}

// A GRU has 3 gates and an LSTM 4. Their states have 1 and 2 parts.
// `weight` is transposed: [direction, hidden, GATES hidden].
template <int GATES>
INLINE void forward(float* states, float* gates, const float* inputs, const float* initial,
                    const float* weight, const float* bias, int batch, int time, int hidden) {
    int sequence = blockIdx.x, direction = sequence / batch, rows = GATES * hidden, width = rows - 2 * hidden;
    states += sequence * (time + 1) * width, gates += sequence * time * 4 * hidden;
    inputs += sequence * time * rows, weight += direction * rows * hidden, bias += direction * rows;
    for (int j = threadIdx.x; j < width; j += UNITS * SLICES) states[j] = initial[sequence * width + j];
    __syncthreads();
    for (int t = 0; t < time; ++t, states += width, gates += 4 * hidden, inputs += rows) {
        for (int first = 0; first < hidden; first += UNITS) {
            int j = first + threadIdx.x % UNITS;
            float p[GATES], saved[4];
            project(p, states, weight, hidden, rows, hidden, j);
            if (threadIdx.x < UNITS && j < hidden) {
                UNROLLED(gate, GATES) p[gate] += bias[gate * hidden + j];
                UNROLLED(gate, 2) saved[gate] = sigmoid(inputs[gate * hidden + j] + p[gate]);
                if constexpr (GATES == 3) {
                    float n = saved[2] = tanhf(fmaf(saved[0], p[2], inputs[2 * hidden + j]));
                    saved[3] = p[2];
                    states[width + j] = fmaf(saved[1], states[j] - n, n);
                } else {
                    saved[2] = tanhf(inputs[2 * hidden + j] + p[2]);
                    saved[3] = sigmoid(inputs[3 * hidden + j] + p[3]);
                    float c = fmaf(saved[1], states[hidden + j], saved[0] * saved[2]);
                    states[width + j] = saved[3] * tanhf(c), states[width + hidden + j] = c;
                }
                UNROLLED(gate, 4) gates[gate * hidden + j] = saved[gate];
            }
            __syncthreads();
        }
    }
}

// `carried` holds the gradient of the state at hand, and so ends as that of the initial one.
template <int GATES>
INLINE void backward(float* d_inputs, float* d_projected, float* carried, const float* states,
                     const float* gates, const float* weight, const float* upstream, int batch, int time,
                     int hidden) {
    int sequence = blockIdx.x, rows = GATES * hidden, width = rows - 2 * hidden;
    states += sequence * (time + 1) * width, upstream += sequence * (time + 1) * width;
    carried += sequence * width, weight += sequence / batch * rows * hidden;
    // Each unit of `carried` is only ever touched by one thread of slice 0.
    int first_own = threadIdx.x < UNITS ? threadIdx.x : hidden;
    for (int j = first_own; j < hidden; j += UNITS)
        UNROLLED(part, GATES - 2) carried[part * hidden + j] = upstream[time * width + part * hidden + j];
    for (int t = time - 1; t >= 0; --t) {
        int step = sequence * time + t;
        const float *saved = gates + step * 4 * hidden, *state = states + t * width,
                    *own = upstream + t * width;
        float *d_i = d_inputs + step * rows, *d_p = d_projected + step * rows;
        for (int j = first_own; j < hidden; j += UNITS) {
            float n = saved[2 * hidden + j], d_h = carried[j];
            if constexpr (GATES == 3) {
                float r = saved[j], z = saved[hidden + j], d_n = d_h * (1 - z) * (1 - n * n);
                d_i[j] = d_p[j] = d_n * saved[3 * hidden + j] * r * (1 - r);
                d_i[hidden + j] = d_p[hidden + j] = d_h * (state[j] - n) * z * (1 - z);
                d_i[2 * hidden + j] = d_n, d_p[2 * hidden + j] = d_n * r;
                carried[j] = fmaf(d_h, z, own[j]);
            } else {
                float e = saved[j], f = saved[hidden + j], o = saved[3 * hidden + j];
                float shown = tanhf(state[width + hidden + j]);
                float d_c = fmaf(d_h * o, 1 - shown * shown, carried[hidden + j]);
                float each[] = {d_c * n * e * (1 - e), d_c * state[hidden + j] * f * (1 - f),
                                d_c * e * (1 - n * n), d_h * shown * o * (1 - o)};
                UNROLLED(gate, 4) d_i[gate * hidden + j] = d_p[gate * hidden + j] = each[gate];
                carried[j] = own[j], carried[hidden + j] = fmaf(d_c, f, own[hidden + j]);
            }
        }
        for (int first = 0; first < hidden; first += UNITS) {
            __syncthreads();
            int j = first + threadIdx.x % UNITS;
            float sum[1];
            project(sum, d_p, weight, rows, hidden, hidden, j);
            if (threadIdx.x < UNITS && j < hidden) carried[j] += sum[0];
        }
    }
}

#define RECURRENCE(name, GATES)                                                                          \
    KERNEL_OF(UNITS* SLICES)                                                                             \
    name(float* states, float* gates, const float* inputs, const float* initial, const float* weight,    \
         const float* bias, int batch, int time, int hidden) {                                           \
        forward<GATES>(states, gates, inputs, initial, weight, bias, batch, time, hidden);               \
    }                                                                                                    \
    KERNEL_OF(UNITS* SLICES)                                                                             \
    name##_backward(float* d_inputs, float* d_projected, float* carried, const float* states,            \
                    const float* gates, const float* weight, const float* upstream, int batch, int time, \
                    int hidden) {                                                                        \
        backward<GATES>(d_inputs, d_projected, carried, states, gates, weight, upstream, batch, time,    \
                        hidden);                                                                         \
    }
RECURRENCE(gru, 3)
RECURRENCE(lstm, 4)
