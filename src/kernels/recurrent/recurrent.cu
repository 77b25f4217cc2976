// A GRU's recurrence in one launch: a block takes one sequence of one direction through all its steps.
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

// `weight` is transposed: [direction, hidden, 3 hidden].
KERNEL_OF(UNITS* SLICES)
gru(float* states, float* gates, const float* inputs, const float* initial, const float* weight,
    const float* bias, int batch, int time, int hidden) {
    int sequence = blockIdx.x, direction = sequence / batch;
    states += sequence * (time + 1) * hidden, gates += sequence * time * 4 * hidden,
        inputs += sequence * time * 3 * hidden;
    weight += direction * 3 * hidden * hidden, bias += direction * 3 * hidden;
    for (int j = threadIdx.x; j < hidden; j += UNITS * SLICES) states[j] = initial[sequence * hidden + j];
    __syncthreads();
    for (int t = 0; t < time; ++t, states += hidden, gates += 4 * hidden, inputs += 3 * hidden) {
        for (int first = 0; first < hidden; first += UNITS) {
            int j = first + threadIdx.x % UNITS;
            float p[3];
            project(p, states, weight, hidden, 3 * hidden, hidden, j);
            if (threadIdx.x < UNITS && j < hidden) {
                UNROLLED(gate, 3) p[gate] += bias[gate * hidden + j];
                float r = sigmoid(inputs[j] + p[0]), z = sigmoid(inputs[hidden + j] + p[1]);
                float n = tanhf(fmaf(r, p[2], inputs[2 * hidden + j]));
                states[hidden + j] = fmaf(z, states[j] - n, n);
                gates[j] = r, gates[hidden + j] = z, gates[2 * hidden + j] = n, gates[3 * hidden + j] = p[2];
            }
            __syncthreads();
        }
    }
}

// `carried` holds the gradient of the state at hand, and so ends as that of the initial one.
KERNEL_OF(UNITS* SLICES)
gru_backward(float* d_inputs, float* d_projected, float* carried, const float* states, const float* gates,
             const float* weight, const float* upstream, int batch, int time, int hidden) {
    int sequence = blockIdx.x;
    states += sequence * (time + 1) * hidden, upstream += sequence * (time + 1) * hidden,
        carried += sequence * hidden;
    weight += sequence / batch * 3 * hidden * hidden;
    // Each unit of `carried` is only ever touched by one thread of slice 0.
    int first_own = threadIdx.x < UNITS ? threadIdx.x : hidden;
    for (int j = first_own; j < hidden; j += UNITS) carried[j] = upstream[time * hidden + j];
    for (int t = time - 1; t >= 0; --t) {
        const float* saved = gates + (sequence * time + t) * 4 * hidden;
        float *d_i = d_inputs + (sequence * time + t) * 3 * hidden,
              *d_p = d_projected + (sequence * time + t) * 3 * hidden;
        for (int j = first_own; j < hidden; j += UNITS) {
            float r = saved[j], z = saved[hidden + j], n = saved[2 * hidden + j], d_next = carried[j];
            float d_n = d_next * (1 - z) * (1 - n * n);
            d_i[j] = d_p[j] = d_n * saved[3 * hidden + j] * r * (1 - r);
            d_i[hidden + j] = d_p[hidden + j] = d_next * (states[t * hidden + j] - n) * z * (1 - z);
            d_i[2 * hidden + j] = d_n, d_p[2 * hidden + j] = d_n * r;
            carried[j] = fmaf(d_next, z, upstream[t * hidden + j]);
        }
        for (int first = 0; first < hidden; first += UNITS) {
            __syncthreads();
            int j = first + threadIdx.x % UNITS;
            float sum[1];
            project(sum, d_p, weight, 3 * hidden, hidden, hidden, j);
            if (threadIdx.x < UNITS && j < hidden) carried[j] += sum[0];
        }
    }
}
