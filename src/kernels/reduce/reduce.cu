// One level of a tree of sums: [outer, len, inner] to [outer, parts, inner].
//
// Part p takes the rows p, p + parts, and so on. Neighbouring threads then read neighbouring elements however
// short a row is.
#include "../common.cuh"

template <class T>
INLINE void sum_strides(T* out, const T* x, int count, int slab_len, const Divisor& stride) {
    int slab = thread_number();
    if (slab >= count) return;
    int first = stride.split(slab);
    T sum = 0;
#pragma unroll 4
    for (u32 at = first; at < u32(slab_len); at += stride.value) sum += x[slab * slab_len + at];
    out[thread_number()] = sum;
}

KERNEL sum_floats(float* out, const float* x, int count, int slab_len, Divisor stride) {
    sum_strides(out, x, count, slab_len, stride);
}

KERNEL sum_integers(u64* out, const u64* x, int count, int slab_len, Divisor stride) {
    sum_strides(out, x, count, slab_len, stride);
}
