// Maps a linear index to an offset in each of two strided views. See `Strided` in strided.rs.
#pragma once
#include "common.cuh"

constexpr int MAX_RANK = 8;

struct Strided {
    int count, rank;
    // From the innermost axis outward.
    Divisor lens[MAX_RANK];
    int strides[MAX_RANK][2];

    INLINE int2 offsets(int linear_index) const {
        int2 offset = {0, 0};
        UNROLLED(axis, MAX_RANK) {
            if (axis == rank) break;
            int index = lens[axis].split(linear_index);
            offset.x += index * strides[axis][0];
            offset.y += index * strides[axis][1];
        }
        return offset;
    }
};
