// One level of a tree of comparisons: a warp finds the winner in one part of a line.
#include "../common.cuh"

template <class T>
INLINE bool beats(T a, T b, bool is_largest) {
    return (is_largest ? a > b : a < b) || (a != a && b == b);
}

// `known_places` is null at the first level, and later says where in its line each of `x` came from.
template <class T>
INLINE void find(T* values, i64* places, const T* x, const i64* known_places, int warps, int parts,
                 int part_len, int len, bool is_largest) {
    int warp = thread_number() / WARP;
    if (warp >= warps) return;
    int line_start = warp / parts * len, first = warp % parts * part_len, place = first;
    x += line_start;
    T best = x[first];
    FOR_LANE(i, min(part_len, len - first)) {
        if (beats(x[first + i], best, is_largest)) best = x[first + i], place = first + i;
    }
    UNROLLED(bit, 5) {
        T rival = __shfl_xor_sync(ALL_LANES, best, 1 << bit);
        int rival_place = __shfl_xor_sync(ALL_LANES, place, 1 << bit);
        if (beats(rival, best, is_largest) || (!beats(best, rival, is_largest) && rival_place < place))
            best = rival, place = rival_place;
    }
    if (threadIdx.x % WARP) return;
    values[warp] = best;
    places[warp] = known_places ? known_places[line_start + place] : place;
}

#define EXTREMUM(name, T)                                                                          \
    KERNEL name(T* values, i64* places, const T* x, const i64* known_places, int warps, int parts, \
                int part_len, int len, int is_largest) {                                           \
        find(values, places, x, known_places, warps, parts, part_len, len, is_largest);            \
    }
EXTREMUM(extremum_of_floats, float)
EXTREMUM(extremum_of_integers, i64)
