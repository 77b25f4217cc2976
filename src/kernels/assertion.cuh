// A check inside a captured step. The host reads its report later: see device/cuda/assertions.rs.
#pragma once
#include "common.cuh"

// All zeros until an assertion fails.
struct Report {
    u64 number, value;
};

struct Assertion {
    Report* report;
    u64 number;

    // The first assertion to fail keeps the report. The maximum makes its value independent of the threads' order.
    INLINE void fail(u64 value) const {
        u64 earlier = atomicCAS(&report->number, 0, number);
        if (earlier == 0 || earlier == number) atomicMax(&report->value, value);
    }
};
