// Pooling of channels-last data, with a thread for each N channels of a result's pixel. Backward passes
// gather too, so nothing is added atomically.
#include "../common.cuh"

struct Axis {
    Divisor input, output, stride;
    // A kernel of 0 stands for adaptive windows.
    int kernel, padding;

    INLINE static int quotient(int number, const Divisor& divisor) {
        divisor.split(number);
        return number;
    }

    // The range of inputs in an output's window.
    INLINE int2 window(int at) const {
        if (kernel)
            return {max(at * stride.value - padding, 0),
                    min(at * stride.value - padding + kernel, input.value)};
        return {quotient(at * input.value, output),
                quotient((at + 1) * input.value + output.value - 1, output)};
    }

    // The range of outputs whose windows hold an input.
    INLINE int2 readers(int at) const {
        if (!kernel)
            return {quotient(at * output.value, input),
                    quotient((at + 1) * output.value + input.value - 1, input)};
        int first = quotient(max(at + padding - kernel + stride.value, 0), stride);
        return {first, min(quotient(at + padding, stride) + 1, output.value)};
    }

    INLINE float weight(int at) const { return 1.0f / (kernel ? kernel : window(at).y - window(at).x); }
};

struct Pool {
    Axis down, across;
    Divisor channels;
    int count;
};

// A thread's pixel of the output or, BACKWARD, of the input, and the pixels on the other side that it reads.
template <bool BACKWARD>
struct Pixel {
    int y, x, first, width, channels;
    int2 rows, columns;

    INLINE Pixel(const Pool& pool, int element) : channels(pool.channels.value) {
        int channel = pool.channels.split(element);
        x = (BACKWARD ? pool.across.input : pool.across.output).split(element);
        y = (BACKWARD ? pool.down.input : pool.down.output).split(element);
        rows = BACKWARD ? pool.down.readers(y) : pool.down.window(y);
        columns = BACKWARD ? pool.across.readers(x) : pool.across.window(x);
        width = (BACKWARD ? pool.across.output : pool.across.input).value;
        first = element * (BACKWARD ? pool.down.output : pool.down.input).value * width * channels + channel;
    }

    // Calls `visit(row, column, offset)`.
    template <class Visit>
    INLINE void for_each_source(Visit visit) const {
        // Windows are small, and unrolling would triple the registers.
#pragma unroll 1
        for (int row = rows.x; row < rows.y; ++row) {
#pragma unroll 1
            for (int column = columns.x; column < columns.y; ++column)
                visit(row, column, first + (row * width + column) * channels);
        }
    }
};

template <int N>
INLINE void average(float* y, const float* x, const Pool& pool) {
    if (N * thread_number() >= pool.count) return;
    Pixel<false> pixel(pool, N * thread_number());
    Floats<N> sums = {};
    pixel.for_each_source([&](int, int, int at) {
        auto values = Floats<N>::load(x + at);
        UNROLLED(lane, N) sums[lane] += values[lane];
    });
    float weight = pool.down.weight(pixel.y) * pool.across.weight(pixel.x);
    UNROLLED(lane, N) sums[lane] *= weight;
    sums.store(y + N * thread_number());
}
KERNELS_1_AND_4(average, (float* y, const float* x, Pool pool), (y, x, pool))

template <int N>
INLINE void average_backward(float* dx, const float* upstream, const Pool& pool) {
    if (N * thread_number() >= pool.count) return;
    Floats<N> sums = {};
    Pixel<true>(pool, N * thread_number()).for_each_source([&](int row, int column, int at) {
        auto values = Floats<N>::load(upstream + at);
        float weight = pool.down.weight(row) * pool.across.weight(column);
        UNROLLED(lane, N) sums[lane] = fmaf(values[lane], weight, sums[lane]);
    });
    sums.store(dx + N * thread_number());
}
KERNELS_1_AND_4(average_backward, (float* dx, const float* upstream, Pool pool), (dx, upstream, pool))

KERNEL maximum(float* y, i64* places, const float* x, Pool pool) {
    if (thread_number() >= pool.count) return;
    float best = 0;
    int place = -1;
    Pixel<false>(pool, thread_number()).for_each_source([&](int row, int column, int at) {
        float value = x[at];
        if (place < 0 || value > best || value != value)
            best = value, place = row * pool.across.input.value + column;
    });
    y[thread_number()] = best;
    places[thread_number()] = place;
}

KERNEL maximum_backward(float* dx, const i64* places, const float* upstream, Pool pool) {
    if (thread_number() >= pool.count) return;
    Pixel<true> pixel(pool, thread_number());
    float sum = 0;
    pixel.for_each_source([&](int, int, int at) {
        if (places[at] == pixel.y * pool.across.input.value + pixel.x) sum += upstream[at];
    });
    dx[thread_number()] = sum;
}
