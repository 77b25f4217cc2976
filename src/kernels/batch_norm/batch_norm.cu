// Batch norm of channels-last data, [group, row, channel], fused with a following leaky ReLU.
//
// A reduction over the rows takes two kernels. In the first, each block covers some channels and some rows,
// and writes one partial result per channel. In the second, a warp combines the partial results of one
// channel.
#include "../common.cuh"

struct Shape {
    int groups, rows, channels;
    // The blocks that share the rows of a group, and the threads of a block that lie along the channels.
    int parts, block_width;
};

// The N channels and the rows that one thread reduces in the first kernel.
template <int N>
struct ThreadTile {
    int group, part, channel, first_row, row_step;

    INLINE ThreadTile(const Shape& shape) {
        int block_height = BLOCK / shape.block_width;
        int channel_blocks = (shape.channels + N * shape.block_width - 1) / (N * shape.block_width);
        channel = N * (blockIdx.x % channel_blocks * shape.block_width + threadIdx.x % shape.block_width);
        part = blockIdx.x / channel_blocks % shape.parts;
        group = blockIdx.x / channel_blocks / shape.parts;
        first_row =
            channel < shape.channels ? part * block_height + threadIdx.x / shape.block_width : shape.rows;
        row_step = shape.parts * block_height;
    }

    INLINE int offset(const Shape& shape, int row) const {
        return (group * shape.rows + row) * shape.channels + channel;
    }

    // Reduces the threads' results over the block's rows, and writes them to `parts`: [group, channel, part].
    template <class Result>
    INLINE void reduce_block(const Shape& shape, Result (&results)[N], Result* parts) const {
        __shared__ Result shared[N][BLOCK];
        for (int half = BLOCK / 2; half >= shape.block_width; half /= 2) {
            if (threadIdx.x >= half && threadIdx.x < 2 * half)
                UNROLLED(lane, N) shared[lane][threadIdx.x] = results[lane];
            __syncthreads();
            if (threadIdx.x < half)
                UNROLLED(lane, N) results[lane].add(shared[lane][threadIdx.x + half]);
        }
        if (threadIdx.x >= shape.block_width || channel >= shape.channels) return;
        UNROLLED(lane, N)
            parts[(group * shape.channels + channel + lane) * shape.parts + part] = results[lane];
    }
};

// Combines the partial results of one group and channel across a warp. Lane 0 has the total.
template <class Result>
INLINE Result combine(const Result* parts, int count) {
    Result total = {};
    for (int part = threadIdx.x % WARP; part < count; part += WARP) total.add(parts[part]);
    for (int distance = WARP / 2; distance > 0; distance /= 2) total.add(total.shuffle_xor(distance));
    return total;
}

INLINE float shuffle_xor(float value, int distance) { return __shfl_xor_sync(ALL_LANES, value, distance); }

// Welford's statistics. `mean` is relative to the group's first row, so that a large mean does not cancel a
// small variance. `m2` is the sum of squared deviations.
struct Moments {
    float count, mean, m2;

    // Chan, Golub and LeVeque's formula for merging the statistics of two samples.
    INLINE void add(const Moments& other) {
        float delta = other.mean - mean;
        float fraction = other.count / fmaxf(count + other.count, 1);
        m2 += other.m2 + delta * fraction * count * delta;
        mean += delta * fraction;
        count += other.count;
    }

    INLINE Moments shuffle_xor(int distance) const {
        return {::shuffle_xor(count, distance), ::shuffle_xor(mean, distance), ::shuffle_xor(m2, distance)};
    }
};

template <int N>
INLINE void moment_parts(Moments* parts, const float* x, const Shape& shape) {
    ThreadTile<N> tile(shape);
    Moments moments[N] = {};
    if (tile.first_row < shape.rows) {
        auto origin = Floats<N>::load(x + tile.offset(shape, 0));
        auto pivot = Floats<N>::load(x + tile.offset(shape, tile.first_row));
        float count = 0;
        float sums[N] = {};
        float squares[N] = {};
#pragma unroll 4
        for (int row = tile.first_row; row < shape.rows; row += tile.row_step, ++count) {
            auto values = Floats<N>::load(x + tile.offset(shape, row));
            UNROLLED(lane, N) {
                float offset = values[lane] - pivot[lane];
                sums[lane] += offset;
                squares[lane] = fmaf(offset, offset, squares[lane]);
            }
        }
        UNROLLED(lane, N) {
            float offset = sums[lane] / count;
            moments[lane] = {count, pivot[lane] - origin[lane] + offset,
                             fmaf(-offset, sums[lane], squares[lane])};
        }
    }
    tile.reduce_block(shape, moments, parts);
}
KERNELS_1_AND_4(moment_parts, (Moments * parts, const float* x, Shape shape), (parts, x, shape))

KERNEL finish_moments(float* mean, float* variance, const Moments* parts, const float* x, Shape shape) {
    int statistic = global_thread_index() / WARP;
    if (statistic >= shape.groups * shape.channels) return;
    Moments total = combine(parts + statistic * shape.parts, shape.parts);
    if (threadIdx.x % WARP != 0) return;
    int first = statistic / shape.channels * shape.rows * shape.channels + statistic % shape.channels;
    mean[statistic] = shape.rows > 0 ? x[first] + total.mean : total.mean / total.count;
    variance[statistic] = (total.m2 < 0 ? 0 : total.m2) / total.count;
}

// Updates the running statistics, with one thread per channel.
KERNEL update_running_stats(float* running_mean, float* running_variance, i64* batches, const float* mean,
             const float* variance, int groups, int channels, float decay, float mean_weight,
             float variance_weight) {
    int channel = global_thread_index();
    if (channel == 0) ++*batches;
    if (channel >= channels) return;
    float means = 0;
    float variances = 0;
    for (int i = channel; i < groups * channels; i += channels) {
        means += mean[i];
        variances += variance[i];
    }
    running_mean[channel] = decay * running_mean[channel] + mean_weight * means;
    running_variance[channel] = decay * running_variance[channel] + variance_weight * variances;
}

struct Norm {
    const float *mean, *variance, *weight, *bias;
    float eps, slope;
};

// The statistics and parameters of N channels. Forward and backward kernels all compute the pre-activation
// here, so they agree on its sign.
template <int N>
struct ChannelParameters {
    Floats<N> mean, rstd, weight, bias;

    INLINE ChannelParameters(const Norm& norm, int statistic, int channel)
        : mean(Floats<N>::load(norm.mean + statistic)),
          rstd(Floats<N>::load(norm.variance + statistic)),
          weight(Floats<N>::load(norm.weight + channel)),
          bias(Floats<N>::load(norm.bias + channel)) {
        UNROLLED(lane, N) rstd[lane] = rsqrtf(rstd[lane] + norm.eps);
    }

    INLINE float x_hat(int lane, float x) const { return (x - mean[lane]) * rstd[lane]; }
    INLINE float pre_activation(int lane, float x) const {
        return fmaf(x_hat(lane, x), weight[lane], bias[lane]);
    }
};

// For the elementwise kernels: maps an element to its index in [group, channel], and to its channel.
struct Elements {
    Divisor channels, rows;
    int count;

    INLINE int2 statistic_and_channel(int element) const {
        int channel = channels.split(element);
        rows.split(element);
        return {element * channels.value + channel, channel};
    }
};

template <int N>
INLINE void normalise(float* y, const float* x, const Norm& norm, const Elements& elements) {
    int i = N * global_thread_index();
    if (i >= elements.count) return;
    int2 indices = elements.statistic_and_channel(i);
    ChannelParameters<N> channels(norm, indices.x, indices.y);
    auto values = Floats<N>::load(x + i);
    UNROLLED(lane, N) {
        float z = channels.pre_activation(lane, values[lane]);
        values[lane] = leaky_relu(z, norm.slope);
    }
    values.store(y + i);
}
KERNELS_1_AND_4(normalise, (float* y, const float* x, Norm norm, Elements elements), (y, x, norm, elements))

// The two sums that the gradients need. dy is the gradient of the pre-activation, and x_hat the normalised
// input.
struct Sums {
    float sum_dy, sum_dy_x_hat;

    INLINE void add(const Sums& other) {
        sum_dy += other.sum_dy;
        sum_dy_x_hat += other.sum_dy_x_hat;
    }
    INLINE Sums shuffle_xor(int distance) const {
        return {::shuffle_xor(sum_dy, distance), ::shuffle_xor(sum_dy_x_hat, distance)};
    }
};

template <int N>
INLINE void gradient_parts(Sums* parts, const float* x, const float* upstream, const Norm& norm,
                           const Shape& shape) {
    ThreadTile<N> tile(shape);
    Sums sums[N] = {};
    if (tile.first_row < shape.rows) {
        ChannelParameters<N> channels(norm, tile.group * shape.channels + tile.channel, tile.channel);
#pragma unroll 2
        for (int row = tile.first_row; row < shape.rows; row += tile.row_step) {
            auto values = Floats<N>::load(x + tile.offset(shape, row));
            auto gradients = Floats<N>::load(upstream + tile.offset(shape, row));
            UNROLLED(lane, N) {
                float dy = leaky_relu_backward(gradients[lane], channels.pre_activation(lane, values[lane]), norm.slope);
                sums[lane].add({dy, dy * channels.x_hat(lane, values[lane])});
            }
        }
    }
    tile.reduce_block(shape, sums, parts);
}
KERNELS_1_AND_4(gradient_parts, (Sums * parts, const float* x, const float* upstream, Norm norm, Shape shape),
                (parts, x, upstream, norm, shape))

// A warp for each channel: the totals of each group, and their sums over the groups.
KERNEL finish_gradients(Sums* totals, float* d_weight, float* d_bias, const Sums* parts, Shape shape) {
    int channel = global_thread_index() / WARP;
    if (channel >= shape.channels) return;
    Sums over_groups = {};
    for (int statistic = channel; statistic < shape.groups * shape.channels; statistic += shape.channels) {
        Sums total = combine(parts + statistic * shape.parts, shape.parts);
        if (threadIdx.x % WARP == 0) totals[statistic] = total;
        over_groups.add(total);
    }
    if (threadIdx.x % WARP == 0) {
        d_weight[channel] = over_groups.sum_dy_x_hat;
        d_bias[channel] = over_groups.sum_dy;
    }
}

// `inverse_count` is one over the rows of a group, or 0 if the statistics are constants.
template <int N>
INLINE void input_gradient(float* dx, const float* x, const float* upstream, const Sums* totals,
                           const Norm& norm, const Elements& elements, float inverse_count) {
    int i = N * global_thread_index();
    if (i >= elements.count) return;
    int2 indices = elements.statistic_and_channel(i);
    ChannelParameters<N> channels(norm, indices.x, indices.y);
    auto values = Floats<N>::load(x + i);
    auto gradients = Floats<N>::load(upstream + i);
    UNROLLED(lane, N) {
        Sums total = totals[indices.x + lane];
        float dy = leaky_relu_backward(gradients[lane], channels.pre_activation(lane, values[lane]), norm.slope);
        float through_statistics =
            inverse_count * fmaf(channels.x_hat(lane, values[lane]), total.sum_dy_x_hat, total.sum_dy);
        values[lane] = (dy - through_statistics) * channels.weight[lane] * channels.rstd[lane];
    }
    values.store(dx + i);
}
KERNELS_1_AND_4(input_gradient,
                (float* dx, const float* x, const float* upstream, const Sums* totals, Norm norm,
                 Elements elements, float inverse_count),
                (dx, x, upstream, totals, norm, elements, inverse_count))
