// Finding an element in each of two strided views. See `Strided` in strided.rs.
#pragma once
#include "common.cuh"

constexpr int MAX_RANK = 8;

struct Strided {
    int count, rank;
    // From the innermost axis outward.
    Divisor lens[MAX_RANK];
    int strides[MAX_RANK][2];

    INLINE int2 offsets(int number) const {
        int2 at = {0, 0};
        UNROLLED(axis, MAX_RANK) {
            if (axis == rank) break;
            int index = lens[axis].split(number);
            at.x += index * strides[axis][0];
            at.y += index * strides[axis][1];
        }
        return at;
    }
};
