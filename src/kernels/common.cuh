// What all kernels share. Sizes and offsets are `int`: the host refuses arrays that would overflow one.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr int BLOCK = 256;
constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

// Without the second bound, the assembler spills a few registers here and there to fit one more block.
#define KERNEL_OF(threads) extern "C" __global__ __launch_bounds__(threads, 1) void
#define KERNEL KERNEL_OF(BLOCK)
#define INLINE __device__ __forceinline__

INLINE int global_thread_index() { return blockIdx.x * BLOCK + threadIdx.x; }

// Divides a number that is not negative, with a multiplication and a shift.
struct Divisor {
    int value;
    u32 multiplier, shift;

    // Gives the remainder, and leaves the quotient in `number`.
    INLINE int split(int& number) const {
        u32 whole = number;
        number = (__umulhi(whole, multiplier) + whole) >> shift;
        return whole - u32(number) * value;
    }
};

// N neighbouring floats that move in one access.
template <int N>
struct alignas(4 * N) Floats {
    float lanes[N];

    INLINE float& operator[](int lane) { return lanes[lane]; }
    INLINE float operator[](int lane) const { return lanes[lane]; }
    INLINE static Floats load(const float* from) { return *reinterpret_cast<const Floats*>(from); }
    INLINE void store(float* to) const { *reinterpret_cast<Floats*>(to) = *this; }
};

#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

// The elements of a line that are this thread's, when a warp shares the line.
#define FOR_LANE(index, count) for (int index = threadIdx.x % WARP; index < (count); index += WARP)

// Defines `name_1` and `name_4`, which call `name<1>` and `name<4>`: one for any array, one for aligned ones.
#define KERNELS_1_AND_4(name, parameters, arguments)  \
    KERNEL name##_1 parameters { name<1> arguments; } \
    KERNEL name##_4 parameters { name<4> arguments; }

// The sum over the lanes whose numbers differ only in the bits from FIRST up to END, in each of them.
template <int FIRST = 1, int END = WARP>
INLINE float lane_sum(float value) {
#pragma unroll
    for (int bit = FIRST; bit < END; bit *= 2) value += __shfl_xor_sync(ALL_LANES, value, bit);
    return value;
}

INLINE float sigmoid(float x) {
    float small = expf(-fabsf(x));
    return (x < 0 ? small : 1.0f) / (1.0f + small);
}

// `gradient`, times `slope` where `input` is 0 or less. A slope of 0 clears infinities too.
INLINE float leaky_relu_backward(float gradient, float input, float slope) {
    return input <= 0 ? (slope == 0 ? 0.0f : gradient * slope) : gradient;
}

INLINE float leaky_relu(float x, float slope) { return leaky_relu_backward(x, x, slope); }
