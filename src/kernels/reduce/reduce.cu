// One level of a tree reduction: [outer, len, inner] to [outer, parts, inner].
//
// Part p sums the rows p, p + parts, and so on. Loads are then coalesced however short a row is.
#include "../common.cuh"

template <class T>
INLINE void strided_sum(T* out, const T* x, int count, int outer_stride, const Divisor& stride) {
    int outer = global_thread_index();
    if (outer >= count) return;
    int first = stride.split(outer);
    T sum = 0;
#pragma unroll 4
    for (u32 i = first; i < u32(outer_stride); i += stride.value) sum += x[outer * outer_stride + i];
    out[global_thread_index()] = sum;
}

KERNEL sum_floats(float* out, const float* x, int count, int outer_stride, Divisor stride) {
    strided_sum(out, x, count, outer_stride, stride);
}

KERNEL sum_integers(u64* out, const u64* x, int count, int outer_stride, Divisor stride) {
    strided_sum(out, x, count, outer_stride, stride);
}
