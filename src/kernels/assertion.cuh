// A device-side assertion inside a captured CUDA graph. The host reads its report after the replay.
#pragma once
#include "common.cuh"

// All zeros until an assertion fails.
struct Report {
    u64 number, value;
};

struct Assertion {
    Report* report;
    u64 number;

    // The first assertion to fail owns the report. Of its offending values the largest is kept, so that the
    // report does not depend on the order in which threads run.
    INLINE void fail(u64 value) const {
        u64 owner = atomicCAS(&report->number, 0, number);
        if (owner == 0 || owner == number) atomicMax(&report->value, value);
    }
};
