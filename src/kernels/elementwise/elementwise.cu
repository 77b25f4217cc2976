// Functions of one or two elements. Operands are strided, and the result is dense in the order of the walk.
#include "../strided.cuh"

// As `code` in cuda.rs numbers them.
enum Unary {
    NEG,
    ABS,
    SIGN,
    EXP,
    LOG,
    SQRT,
    TANH,
    SIGMOID,
    SILU,
    SOFTPLUS,
    RECTIFY,
    POW,
    PLUS,
    TIMES,
    OVER,
    UNDER,
    GELU,
    GELU_SLOPE,
    SIN,
    COS
};
enum Binary { ADD, SUB, MUL, DIV, GATE, EQUAL, NOT_EQUAL, LESS, AT_MOST, MAX, MIN };

INLINE float apply(Unary function, float x, float number) {
    switch (function) {
        case NEG: return -x;
        case ABS: return fabsf(x);
        case SIGN: return (x > 0) - (x < 0);
        case EXP: return expf(x);
        case LOG: return logf(x);
        case SQRT: return sqrtf(x);
        case TANH: return tanhf(x);
        case SIGMOID: return sigmoid(x);
        case SILU: return x * sigmoid(x);
        case SOFTPLUS: return gate(x, x, 0) + log1pf(expf(-fabsf(x)));
        case RECTIFY: return gate(x, x, number);
        case POW: return number == 1 ? x : number == 2 ? x * x : powf(x, number);
        case PLUS: return x + number;
        case TIMES: return x * number;
        case OVER: return x / number;
        case GELU: return x * normcdff(x);
        case GELU_SLOPE: return fmaf(x * 0.39894228f, expf(-0.5f * x * x), normcdff(x));
        default: return number / x;
    }
}

template <class T>
INLINE T by_order(Binary function, T a, T b) {
    switch (function) {
        case EQUAL: return a == b;
        case NOT_EQUAL: return a != b;
        case LESS: return a < b;
        case AT_MOST: return a <= b;
        case MAX: return a != a || a > b ? a : b;
        default: return a != a || a < b ? a : b;
    }
}

INLINE float apply(Binary function, float a, float b, float slope) {
    switch (function) {
        case ADD: return a + b;
        case SUB: return a - b;
        case MUL: return a * b;
        case DIV: return a / b;
        case GATE: return gate(a, b, slope);
        default: return by_order(function, a, b);
    }
}

template <int N>
INLINE void unary(float* y, const float* x, const Strided& views, Unary function, float number) {
    if (thread_number() >= views.count) return;
    auto values = Floats<N>::load(x + views.offsets(thread_number()).x);
    UNROLLED(lane, N) values[lane] = apply(function, values[lane], number);
    values.store(y + thread_number() * N);
}
KERNELS_1_AND_4(unary, (float* y, const float* x, Strided views, Unary function, float number),
                (y, x, views, function, number))

template <int N>
INLINE void binary(float* y, const float* a, const float* b, const Strided& views, Binary function,
                   float slope) {
    if (thread_number() >= views.count) return;
    int2 at = views.offsets(thread_number());
    auto left = Floats<N>::load(a + at.x), right = Floats<N>::load(b + at.y);
    UNROLLED(lane, N) left[lane] = apply(function, left[lane], right[lane], slope);
    left.store(y + thread_number() * N);
}
KERNELS_1_AND_4(binary,
                (float* y, const float* a, const float* b, Strided views, Binary function, float slope),
                (y, a, b, views, function, slope))

// Integers are unsigned here, so that they wrap.
KERNEL unary_integers(u64* y, const u64* x, Strided views, Unary function, u64 number) {
    if (thread_number() >= views.count) return;
    u64 value = x[views.offsets(thread_number()).x];
    switch (function) {
        case NEG: value = -value; break;
        case ABS: value = i64(value) < 0 ? -value : value; break;
        case SIGN: value = (i64(value) > 0) - (i64(value) < 0); break;
        case PLUS: value += number; break;
        default: value *= number;
    }
    y[thread_number()] = value;
}

KERNEL binary_integers(u64* y, const u64* a, const u64* b, Strided views, Binary function) {
    if (thread_number() >= views.count) return;
    int2 at = views.offsets(thread_number());
    u64 left = a[at.x], right = b[at.y];
    switch (function) {
        case ADD: left += right; break;
        case SUB: left -= right; break;
        case MUL: left *= right; break;
        default: left = by_order<i64>(function, left, right);
    }
    y[thread_number()] = left;
}

// On their own, since the reduction of large angles needs local memory, which would slow all other functions.
KERNEL periodic(float* y, const float* x, Strided views, Unary function, int lanes) {
    if (thread_number() >= views.count) return;
    x += views.offsets(thread_number()).x, y += thread_number() * lanes;
#pragma unroll 1
    for (int lane = 0; lane < lanes; ++lane) y[lane] = function == SIN ? sinf(x[lane]) : cosf(x[lane]);
}

// Elements have 4 or 8 bytes, and `condition` is dense too.
KERNEL select(u8* y, const u8* condition, const u8* a, const u8* b, Strided views, int size) {
    int i = thread_number();
    if (i >= views.count) return;
    int2 at = views.offsets(i);
    const u8* chosen = condition[i] ? a + i64(at.x) * size : b + i64(at.y) * size;
    if (size == 4) reinterpret_cast<u32*>(y)[i] = *reinterpret_cast<const u32*>(chosen);
    else reinterpret_cast<u64*>(y)[i] = *reinterpret_cast<const u64*>(chosen);
}
