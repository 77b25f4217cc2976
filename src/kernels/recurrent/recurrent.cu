// A GRU's or an LSTM's recurrence in one launch: a block takes one sequence of one direction through all its
// steps. mod.rs has the formulas.
//
// A block has UNITS x SPLITS threads: one for each hidden unit and split of K. The state passes through
// global memory, which the block's own barriers order, so the hidden size has no limit. The weight is read
// with the units innermost, and stays in the caches from step to step.
#include "../common.cuh"

constexpr int UNITS = 128, SPLITS = 4;

// A matrix-vector product. The threads of split 0 get, for each n, the sum over k of
// vector[k] * matrix[k * row_len + n * hidden + unit].
template <int N>
INLINE void project(float (&sums)[N], const float* vector, const float* matrix, int k_len, int row_len,
                    int hidden, int unit) {
    __shared__ float partials[N][SPLITS][UNITS];
    int split = threadIdx.x / UNITS;
    UNROLLED(n, N) sums[n] = 0;
    if (unit < hidden) {
#pragma unroll 8
        for (int k = split; k < k_len; k += SPLITS) {
            UNROLLED(n, N) sums[n] = fmaf(vector[k], matrix[k * row_len + n * hidden + unit], sums[n]);
        }
    }
    UNROLLED(n, N) partials[n][split][threadIdx.x % UNITS] = sums[n];
    __syncthreads();
    if (split == 0)
        UNROLLED(n, N)
            UNROLLED(other, SPLITS - 1) sums[n] += partials[n][other + 1][threadIdx.x];
}

// A GRU has 3 gates and an LSTM 4. Their states have 1 and 2 parts.
// `weight` is transposed: [direction, hidden, GATES hidden].
template <int GATES>
INLINE void forward(float* states, float* gates, const float* inputs, const float* initial,
                    const float* weight, const float* bias, int batch, int time, int hidden) {
    int sequence = blockIdx.x;
    int direction = sequence / batch;
    int projection_len = GATES * hidden;
    int state_len = projection_len - 2 * hidden;
    states += sequence * (time + 1) * state_len;
    gates += sequence * time * 4 * hidden;
    inputs += sequence * time * projection_len;
    weight += direction * projection_len * hidden;
    bias += direction * projection_len;
    for (int j = threadIdx.x; j < state_len; j += UNITS * SPLITS)
        states[j] = initial[sequence * state_len + j];
    __syncthreads();
    for (int t = 0; t < time; ++t, states += state_len, gates += 4 * hidden, inputs += projection_len) {
        for (int first = 0; first < hidden; first += UNITS) {
            int j = first + threadIdx.x % UNITS;
            float p[GATES], saved[4];
            project(p, states, weight, hidden, projection_len, hidden, j);
            if (threadIdx.x < UNITS && j < hidden) {
                UNROLLED(gate, GATES) p[gate] += bias[gate * hidden + j];
                UNROLLED(gate, 2) saved[gate] = sigmoid(inputs[gate * hidden + j] + p[gate]);
                if constexpr (GATES == 3) {
                    float n = saved[2] = tanhf(fmaf(saved[0], p[2], inputs[2 * hidden + j]));
                    saved[3] = p[2];
                    states[state_len + j] = fmaf(saved[1], states[j] - n, n);
                } else {
                    saved[2] = tanhf(inputs[2 * hidden + j] + p[2]);
                    saved[3] = sigmoid(inputs[3 * hidden + j] + p[3]);
                    float c = fmaf(saved[1], states[hidden + j], saved[0] * saved[2]);
                    states[state_len + j] = saved[3] * tanhf(c);
                    states[state_len + hidden + j] = c;
                }
                UNROLLED(gate, 4) gates[gate * hidden + j] = saved[gate];
            }
            __syncthreads();
        }
    }
}

// `carried` holds the gradient of the current step's state, and so ends as that of the initial state.
template <int GATES>
INLINE void backward(float* d_inputs, float* d_projected, float* carried, const float* states,
                     const float* gates, const float* weight, const float* upstream, int batch, int time,
                     int hidden) {
    int sequence = blockIdx.x;
    int projection_len = GATES * hidden;
    int state_len = projection_len - 2 * hidden;
    states += sequence * (time + 1) * state_len;
    upstream += sequence * (time + 1) * state_len;
    carried += sequence * state_len;
    weight += sequence / batch * projection_len * hidden;
    // Each unit of `carried` is only ever touched by one thread of split 0. Other threads skip these loops.
    int first_unit = threadIdx.x < UNITS ? threadIdx.x : hidden;
    for (int j = first_unit; j < hidden; j += UNITS)
        UNROLLED(part, GATES - 2) carried[part * hidden + j] = upstream[time * state_len + part * hidden + j];
    for (int t = time - 1; t >= 0; --t) {
        int step = sequence * time + t;
        const float* saved = gates + step * 4 * hidden;
        const float* state = states + t * state_len;
        const float* state_upstream = upstream + t * state_len;
        float *d_x = d_inputs + step * projection_len, *d_p = d_projected + step * projection_len;
        for (int j = first_unit; j < hidden; j += UNITS) {
            float n = saved[2 * hidden + j], d_h = carried[j];
            if constexpr (GATES == 3) {
                float r = saved[j], z = saved[hidden + j], d_n = d_h * (1 - z) * (1 - n * n);
                d_x[j] = d_p[j] = d_n * saved[3 * hidden + j] * r * (1 - r);
                d_x[hidden + j] = d_p[hidden + j] = d_h * (state[j] - n) * z * (1 - z);
                d_x[2 * hidden + j] = d_n;
                d_p[2 * hidden + j] = d_n * r;
                carried[j] = fmaf(d_h, z, state_upstream[j]);
            } else {
                float i = saved[j], f = saved[hidden + j], g = n, o = saved[3 * hidden + j];
                float tanh_c = tanhf(state[state_len + hidden + j]);
                float d_c = fmaf(d_h * o, 1 - tanh_c * tanh_c, carried[hidden + j]);
                float d_gates[] = {d_c * g * i * (1 - i), d_c * state[hidden + j] * f * (1 - f),
                                   d_c * i * (1 - g * g), d_h * tanh_c * o * (1 - o)};
                UNROLLED(gate, 4) d_x[gate * hidden + j] = d_p[gate * hidden + j] = d_gates[gate];
                carried[j] = state_upstream[j];
                carried[hidden + j] = fmaf(d_c, f, state_upstream[hidden + j]);
            }
        }
        for (int first = 0; first < hidden; first += UNITS) {
            __syncthreads();
            int j = first + threadIdx.x % UNITS;
            float sum[1];
            project(sum, d_p, weight, projection_len, hidden, hidden, j);
            if (threadIdx.x < UNITS && j < hidden) carried[j] += sum[0];
        }
    }
}

#define RECURRENCE(name, GATES)                                                                          \
    KERNEL_OF(UNITS* SPLITS)                                                                             \
    name(float* states, float* gates, const float* inputs, const float* initial, const float* weight,    \
         const float* bias, int batch, int time, int hidden) {                                           \
        forward<GATES>(states, gates, inputs, initial, weight, bias, batch, time, hidden);               \
    }                                                                                                    \
    KERNEL_OF(UNITS* SPLITS)                                                                             \
    name##_backward(float* d_inputs, float* d_projected, float* carried, const float* states,            \
                    const float* gates, const float* weight, const float* upstream, int batch, int time, \
                    int hidden) {                                                                        \
        backward<GATES>(d_inputs, d_projected, carried, states, gates, weight, upstream, batch, time,    \
                        hidden);                                                                         \
    }
RECURRENCE(gru, 3)
RECURRENCE(lstm, 4)
