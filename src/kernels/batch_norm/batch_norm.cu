// Batch norm of channels-last data, [group, row, channel], with a leaky ReLU behind it.
//
// Sums over rows take two kernels. In the first, a block's threads lie across some channels and down some
// rows, and leave one partial result for each channel. In the second, a warp combines the parts of one
// channel.
#include "../common.cuh"

struct Shape {
    int groups, rows, channels;
    // The blocks that share the rows of a group, and the threads of a block that lie side by side.
    int parts, across;
};

// A thread's share of the first kernel, for N channels.
template <int N>
struct Share {
    int group, part, channel, first_row, row_step;

    INLINE Share(const Shape& shape) {
        int down = BLOCK / shape.across,
            strips = (shape.channels + N * shape.across - 1) / (N * shape.across);
        channel = N * (blockIdx.x % strips * shape.across + threadIdx.x % shape.across);
        part = blockIdx.x / strips % shape.parts;
        group = blockIdx.x / strips / shape.parts;
        first_row = channel < shape.channels ? part * down + threadIdx.x / shape.across : shape.rows;
        row_step = shape.parts * down;
    }

    INLINE int at(const Shape& shape, int row) const {
        return (group * shape.rows + row) * shape.channels + channel;
    }

    // Combines the results down the block, and writes them to [group, channel, part].
    template <class Result>
    INLINE void finish(const Shape& shape, Result (&results)[N], Result* parts) const {
        __shared__ Result shared[N][BLOCK];
        for (int half = BLOCK / 2; half >= shape.across; half /= 2) {
            if (threadIdx.x >= half && threadIdx.x < 2 * half)
                UNROLLED(lane, N) shared[lane][threadIdx.x] = results[lane];
            __syncthreads();
            if (threadIdx.x < half)
                UNROLLED(lane, N) results[lane].add(shared[lane][threadIdx.x + half]);
        }
        if (threadIdx.x >= shape.across || channel >= shape.channels) return;
        UNROLLED(lane, N)
            parts[(group * shape.channels + channel + lane) * shape.parts + part] = results[lane];
    }
};

// The second kernel's sum of one group and channel, in lane 0.
template <class Result>
INLINE Result combine(const Result* parts, int count) {
    Result total = {};
    for (int part = threadIdx.x % WARP; part < count; part += WARP) total.add(parts[part]);
    for (int distance = WARP / 2; distance > 0; distance /= 2) total.add(total.from_lane(distance));
    return total;
}

INLINE float from_lane(float value, int distance) { return __shfl_xor_sync(ALL_LANES, value, distance); }

// Means are measured from the group's first row, so that a large one does not drown a small variance.
struct Moments {
    float count, mean, squared_deviations;

    // Chan, Golub and LeVeque's rule for joining two samples.
    INLINE void add(const Moments& other) {
        float step = other.mean - mean, share = other.count / fmaxf(count + other.count, 1);
        squared_deviations += other.squared_deviations + step * share * count * step;
        mean += step * share;
        count += other.count;
    }

    INLINE Moments from_lane(int distance) const {
        return {::from_lane(count, distance), ::from_lane(mean, distance),
                ::from_lane(squared_deviations, distance)};
    }
};

template <int N>
INLINE void moment_parts(Moments* parts, const float* x, const Shape& shape) {
    Share<N> share(shape);
    Moments moments[N] = {};
    if (share.first_row < shape.rows) {
        auto origin = Floats<N>::load(x + share.at(shape, 0)),
             own = Floats<N>::load(x + share.at(shape, share.first_row));
        float count = 0, sums[N] = {}, squares[N] = {};
#pragma unroll 4
        for (int row = share.first_row; row < shape.rows; row += share.row_step, ++count) {
            auto values = Floats<N>::load(x + share.at(shape, row));
            UNROLLED(lane, N) {
                float offset = values[lane] - own[lane];
                sums[lane] += offset;
                squares[lane] = fmaf(offset, offset, squares[lane]);
            }
        }
        UNROLLED(lane, N) {
            float offset = sums[lane] / count;
            moments[lane] = {count, own[lane] - origin[lane] + offset,
                             fmaf(-offset, sums[lane], squares[lane])};
        }
    }
    share.finish(shape, moments, parts);
}
KERNELS_1_AND_4(moment_parts, (Moments * parts, const float* x, Shape shape), (parts, x, shape))

KERNEL finish_moments(float* mean, float* variance, const Moments* parts, const float* x, Shape shape) {
    int which = thread_number() / WARP;
    if (which >= shape.groups * shape.channels) return;
    Moments total = combine(parts + which * shape.parts, shape.parts);
    if (threadIdx.x % WARP != 0) return;
    int first = which / shape.channels * shape.rows * shape.channels + which % shape.channels;
    mean[which] = shape.rows > 0 ? x[first] + total.mean : total.mean / total.count;
    variance[which] = (total.squared_deviations < 0 ? 0 : total.squared_deviations) / total.count;
}

// The running statistics, one thread for each channel.
KERNEL track(float* running_mean, float* running_variance, i64* batches, const float* mean,
             const float* variance, int groups, int channels, float kept, float mean_share,
             float variance_share) {
    int channel = thread_number();
    if (channel == 0) ++*batches;
    if (channel >= channels) return;
    float means = 0, variances = 0;
    for (int at = channel; at < groups * channels; at += channels)
        means += mean[at], variances += variance[at];
    running_mean[channel] = kept * running_mean[channel] + mean_share * means;
    running_variance[channel] = kept * running_variance[channel] + variance_share * variances;
}

struct Norm {
    const float *mean, *variance, *weight, *bias;
    float eps, slope;
};

// The numbers of N channels. Every kernel gets its result from here, so all agree on its sign.
template <int N>
struct Channels {
    Floats<N> mean, inverse_deviation, weight, bias;

    INLINE Channels(const Norm& norm, int statistic, int channel)
        : mean(Floats<N>::load(norm.mean + statistic)),
          inverse_deviation(Floats<N>::load(norm.variance + statistic)),
          weight(Floats<N>::load(norm.weight + channel)),
          bias(Floats<N>::load(norm.bias + channel)) {
        UNROLLED(lane, N) inverse_deviation[lane] = rsqrtf(inverse_deviation[lane] + norm.eps);
    }

    INLINE float standard(int lane, float x) const { return (x - mean[lane]) * inverse_deviation[lane]; }
    INLINE float scaled(int lane, float x) const { return fmaf(standard(lane, x), weight[lane], bias[lane]); }
};

// Where the elements of a kernel with one thread for each N of them have their numbers.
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
    int at = N * thread_number();
    if (at >= elements.count) return;
    int2 numbers = elements.statistic_and_channel(at);
    Channels<N> channels(norm, numbers.x, numbers.y);
    auto values = Floats<N>::load(x + at);
    UNROLLED(lane, N) {
        float scaled = channels.scaled(lane, values[lane]);
        values[lane] = gate(scaled, scaled, norm.slope);
    }
    values.store(y + at);
}
KERNELS_1_AND_4(normalise, (float* y, const float* x, Norm norm, Elements elements), (y, x, norm, elements))

// Of the gated upstream gradient: alone, and times the standardised input.
struct Sums {
    float plain, weighted;

    INLINE void add(const Sums& other) { plain += other.plain, weighted += other.weighted; }
    INLINE Sums from_lane(int distance) const {
        return {::from_lane(plain, distance), ::from_lane(weighted, distance)};
    }
};

template <int N>
INLINE void gradient_parts(Sums* parts, const float* x, const float* upstream, const Norm& norm,
                           const Shape& shape) {
    Share<N> share(shape);
    Sums sums[N] = {};
    if (share.first_row < shape.rows) {
        Channels<N> channels(norm, share.group * shape.channels + share.channel, share.channel);
#pragma unroll 2
        for (int row = share.first_row; row < shape.rows; row += share.row_step) {
            auto values = Floats<N>::load(x + share.at(shape, row)),
                 gradients = Floats<N>::load(upstream + share.at(shape, row));
            UNROLLED(lane, N) {
                float gated = gate(gradients[lane], channels.scaled(lane, values[lane]), norm.slope);
                sums[lane].add({gated, gated * channels.standard(lane, values[lane])});
            }
        }
    }
    share.finish(shape, sums, parts);
}
KERNELS_1_AND_4(gradient_parts, (Sums * parts, const float* x, const float* upstream, Norm norm, Shape shape),
                (parts, x, upstream, norm, shape))

// A warp for each channel: the totals of each group, and their sums over the groups.
KERNEL finish_gradients(Sums* totals, float* d_weight, float* d_bias, const Sums* parts, Shape shape) {
    int channel = thread_number() / WARP;
    if (channel >= shape.channels) return;
    Sums all = {};
    for (int which = channel; which < shape.groups * shape.channels; which += shape.channels) {
        Sums total = combine(parts + which * shape.parts, shape.parts);
        if (threadIdx.x % WARP == 0) totals[which] = total;
        all.add(total);
    }
    if (threadIdx.x % WARP == 0) d_weight[channel] = all.weighted, d_bias[channel] = all.plain;
}

// `share` is one over the rows of a group, or 0 if the statistics are constants.
template <int N>
INLINE void input_gradient(float* dx, const float* x, const float* upstream, const Sums* totals,
                           const Norm& norm, const Elements& elements, float share) {
    int at = N * thread_number();
    if (at >= elements.count) return;
    int2 numbers = elements.statistic_and_channel(at);
    Channels<N> channels(norm, numbers.x, numbers.y);
    auto values = Floats<N>::load(x + at), gradients = Floats<N>::load(upstream + at);
    UNROLLED(lane, N) {
        Sums total = totals[numbers.x + lane];
        float gated = gate(gradients[lane], channels.scaled(lane, values[lane]), norm.slope);
        float through_statistics =
            share * fmaf(channels.standard(lane, values[lane]), total.weighted, total.plain);
        values[lane] =
            (gated - through_statistics) * channels.weight[lane] * channels.inverse_deviation[lane];
    }
    values.store(dx + at);
}
KERNELS_1_AND_4(input_gradient,
                (float* dx, const float* x, const float* upstream, const Sums* totals, Norm norm,
                 Elements elements, float share),
                (dx, x, upstream, totals, norm, elements, share))
