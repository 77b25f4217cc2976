// Pooling of channels-last data, with a thread for each N channels of a result's pixel. Backward passes
// gather too, so nothing is added atomically.
#include "../common.cuh"

// As cuda.rs numbers them.
enum Kind { SLIDING, ADAPTIVE, NEAREST, LINEAR };

// A sliding window starts at `output * step + start`. Any other starts at that over `divisor`.
struct Axis {
    Divisor input, output, divisor;
    Kind kind;
    int kernel, step, start;

    INLINE static int quotient(int number, const Divisor& divisor) {
        divisor.split(number);
        return number;
    }

    // The range of inputs in an output's window.
    INLINE int2 window(int at) const {
        int first = max(at * step + start, 0);
        if (kind == SLIDING) return {first, min(at * step + start + kernel, input.value)};
        int past = divisor.split(first);
        if (kind == ADAPTIVE) return {first, quotient((at + 1) * step + output.value - 1, output)};
        return {first, min(first + 1 + (kind == LINEAR && past), input.value)};
    }

    // The first output whose window starts after an input, or else ENDS after it.
    template <bool ENDS>
    INLINE int first_after(int at) const {
        int low = 0, high = output.value;
#pragma unroll 1
        while (low < high) {
            int middle = low + (high - low) / 2;
            if ((ENDS ? window(middle).y : window(middle).x) > at) high = middle;
            else low = middle + 1;
        }
        return low;
    }

    // The range of outputs whose windows hold an input.
    INLINE int2 readers(int at) const {
        if (kind != SLIDING) return {first_after<true>(at), first_after<false>(at)};
        int first = quotient(max(at - start - kernel + step, 0), divisor);
        return {first, min(quotient(at - start, divisor) + 1, output.value)};
    }

    // The share of the input `from` in the average of an output.
    INLINE float share(int at, int from) const {
        if (kind == SLIDING) return __frcp_rn(kernel);
        int2 inputs = window(at);
        if (kind != LINEAR || inputs.y - inputs.x == 1) return __frcp_rn(inputs.y - inputs.x);
        return float(divisor.value - abs(at * step + start - from * divisor.value)) / divisor.value;
    }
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

template <bool BACKWARD, int N>
INLINE void weighted_sums(float* y, const float* x, const Pool& pool) {
    if (N * thread_number() >= pool.count) return;
    Pixel<BACKWARD> pixel(pool, N * thread_number());
    Floats<N> sums = {};
    pixel.for_each_source([&](int row, int column, int at) {
        auto values = Floats<N>::load(x + at);
        float share = BACKWARD ? pool.down.share(row, pixel.y) * pool.across.share(column, pixel.x)
                               : pool.down.share(pixel.y, row) * pool.across.share(pixel.x, column);
        UNROLLED(lane, N) sums[lane] = fmaf(values[lane], share, sums[lane]);
    });
    sums.store(y + N * thread_number());
}

template <int N>
INLINE void average(float* y, const float* x, const Pool& pool) {
    weighted_sums<false, N>(y, x, pool);
}
KERNELS_1_AND_4(average, (float* y, const float* x, Pool pool), (y, x, pool))

template <int N>
INLINE void average_backward(float* dx, const float* upstream, const Pool& pool) {
    weighted_sums<true, N>(dx, upstream, pool);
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
