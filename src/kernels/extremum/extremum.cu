// One level of a tree reduction: each warp finds the extreme value, and its index, in one part of a line.
#include "../common.cuh"

template <class T>
INLINE bool beats(T a, T b, bool is_max) {
    return (is_max ? a > b : a < b) || (a != a && b == b);
}

// `source_indices` is null at the first level. At later levels it holds the index that each element of `x`
// had in the original line.
template <class T>
INLINE void find(T* values, i64* indices, const T* x, const i64* source_indices, int warps, int parts,
                 int part_len, int len, bool is_max) {
    int warp = global_thread_index() / WARP;
    if (warp >= warps) return;
    int line_start = warp / parts * len;
    int first = warp % parts * part_len;
    int index = first;
    x += line_start;
    T best = x[first];
    FOR_LANE(i, min(part_len, len - first)) {
        if (beats(x[first + i], best, is_max)) {
            best = x[first + i];
            index = first + i;
        }
    }
    UNROLLED(bit, 5) {
        T other = __shfl_xor_sync(ALL_LANES, best, 1 << bit);
        int other_index = __shfl_xor_sync(ALL_LANES, index, 1 << bit);
        if (beats(other, best, is_max) || (!beats(best, other, is_max) && other_index < index)) {
            best = other;
            index = other_index;
        }
    }
    if (threadIdx.x % WARP) return;
    values[warp] = best;
    indices[warp] = source_indices ? source_indices[line_start + index] : index;
}

#define EXTREMUM(name, T)                                                                             \
    KERNEL name(T* values, i64* indices, const T* x, const i64* source_indices, int warps, int parts, \
                int part_len, int len, int is_max) {                                                  \
        find(values, indices, x, source_indices, warps, parts, part_len, len, is_max);                \
    }
EXTREMUM(extremum_of_floats, float)
EXTREMUM(extremum_of_integers, i64)
