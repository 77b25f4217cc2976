// Channels-last pooling, with one thread for each N channels of a result's pixel. The backward kernels gather
// too, so nothing is added atomically.
#include "../common.cuh"

// As cuda.rs numbers them.
enum Kind { SLIDING, ADAPTIVE, NEAREST, LINEAR };

// The window of output i starts at `i * step + start` if it is SLIDING, and otherwise at that over `divisor`.
struct Axis {
    Divisor input, output, divisor;
    Kind kind;
    int kernel, step, start;

    INLINE static int quotient(int number, const Divisor& divisor) {
        divisor.split(number);
        return number;
    }

    // The half-open range of inputs in the window of output `i`.
    INLINE int2 window(int i) const {
        int first = max(i * step + start, 0);
        if (kind == SLIDING) return {first, min(i * step + start + kernel, input.value)};
        int remainder = divisor.split(first);
        if (kind == ADAPTIVE) return {first, quotient((i + 1) * step + output.value - 1, output)};
        return {first, min(first + 1 + (kind == LINEAR && remainder), input.value)};
    }

    // The first output whose window starts after input `i`, or with ENDS, ends after it. A binary search.
    template <bool ENDS>
    INLINE int first_after(int i) const {
        int low = 0;
        int high = output.value;
#pragma unroll 1
        while (low < high) {
            int middle = low + (high - low) / 2;
            if ((ENDS ? window(middle).y : window(middle).x) > i) high = middle;
            else low = middle + 1;
        }
        return low;
    }

    // The half-open range of outputs whose windows contain input `i`.
    INLINE int2 outputs_reading(int i) const {
        if (kind != SLIDING) return {first_after<true>(i), first_after<false>(i)};
        int first = quotient(max(i - start - kernel + step, 0), divisor);
        return {first, min(quotient(i - start, divisor) + 1, output.value)};
    }

    // The weight of input `source` in the average of output `i`.
    INLINE float weight(int i, int source) const {
        if (kind == SLIDING) return __frcp_rn(kernel);
        int2 inputs = window(i);
        if (kind != LINEAR || inputs.y - inputs.x == 1) return __frcp_rn(inputs.y - inputs.x);
        return float(divisor.value - abs(i * step + start - source * divisor.value)) / divisor.value;
    }
};

struct Pool {
    Axis vertical, horizontal;
    Divisor channels;
    int count;
};

// A thread's pixel and the ranges that it reads. Forward, that is an output pixel and its window. BACKWARD,
// it is an input pixel and the outputs whose windows contain it.
template <bool BACKWARD>
struct Pixel {
    int y, x, first, width, channels;
    int2 rows, columns;

    INLINE Pixel(const Pool& pool, int element) : channels(pool.channels.value) {
        int channel = pool.channels.split(element);
        x = (BACKWARD ? pool.horizontal.input : pool.horizontal.output).split(element);
        y = (BACKWARD ? pool.vertical.input : pool.vertical.output).split(element);
        rows = BACKWARD ? pool.vertical.outputs_reading(y) : pool.vertical.window(y);
        columns = BACKWARD ? pool.horizontal.outputs_reading(x) : pool.horizontal.window(x);
        width = (BACKWARD ? pool.horizontal.output : pool.horizontal.input).value;
        first = element * (BACKWARD ? pool.vertical.output : pool.vertical.input).value * width * channels +
                channel;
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
    if (N * global_thread_index() >= pool.count) return;
    Pixel<BACKWARD> pixel(pool, N * global_thread_index());
    Floats<N> sums = {};
    pixel.for_each_source([&](int row, int column, int offset) {
        auto values = Floats<N>::load(x + offset);
        float weight = BACKWARD
                           ? pool.vertical.weight(row, pixel.y) * pool.horizontal.weight(column, pixel.x)
                           : pool.vertical.weight(pixel.y, row) * pool.horizontal.weight(pixel.x, column);
        UNROLLED(lane, N) sums[lane] = fmaf(values[lane], weight, sums[lane]);
    });
    sums.store(y + N * global_thread_index());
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

KERNEL maximum(float* y, i64* argmax, const float* x, Pool pool) {
    if (global_thread_index() >= pool.count) return;
    float best = 0;
    int best_index = -1;
    Pixel<false>(pool, global_thread_index()).for_each_source([&](int row, int column, int offset) {
        float value = x[offset];
        if (best_index < 0 || value > best || value != value) {
            best = value;
            best_index = row * pool.horizontal.input.value + column;
        }
    });
    y[global_thread_index()] = best;
    argmax[global_thread_index()] = best_index;
}

KERNEL maximum_backward(float* dx, const i64* argmax, const float* upstream, Pool pool) {
    if (global_thread_index() >= pool.count) return;
    Pixel<true> pixel(pool, global_thread_index());
    float sum = 0;
    pixel.for_each_source([&](int, int, int offset) {
        if (argmax[offset] == pixel.y * pool.horizontal.input.value + pixel.x) sum += upstream[offset];
    });
    dx[global_thread_index()] = sum;
}
