// Cumulative sums, with one warp per line. The warp scans 32 elements at a time with shuffles, and carries
// their total into the next 32.
#include "../common.cuh"

template <class T, class Carry>
INLINE void warp_scan(T* sums, const T* x, int lines, int len) {
    int line = global_thread_index() / WARP;
    int lane = threadIdx.x % WARP;
    if (line >= lines) return;
    sums += line * len;
    x += line * len;
    Carry carry = 0;
    for (int first = 0; first < len; first += WARP) {
        T sum = first + lane < len ? x[first + lane] : 0;
        UNROLLED(bit, 5) {
            T earlier = __shfl_up_sync(ALL_LANES, sum, 1 << bit);
            if (lane >= 1 << bit) sum += earlier;
        }
        if (first + lane < len) sums[first + lane] = carry + sum;
        carry += __shfl_sync(ALL_LANES, sum, WARP - 1);
    }
}

// The carry is a `double`: a large `float` would round small terms away.
KERNEL cumsum_floats(float* sums, const float* x, int lines, int len) {
    warp_scan<float, double>(sums, x, lines, len);
}

KERNEL cumsum_integers(u64* sums, const u64* x, int lines, int len) {
    warp_scan<u64, u64>(sums, x, lines, len);
}
