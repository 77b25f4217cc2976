// Elementwise functions. Operands are strided, and the result is dense in the order in which `views`
// iterates.
#include "../strided.cuh"

// In the order of `opcode` in cuda.rs.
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
    LEAKY_RELU,
    POW,
    ADD_SCALAR,
    MULTIPLY_BY,
    DIVIDE_BY,
    REVERSE_DIVIDE,
    GELU,
    GELU_DERIVATIVE,
    SIN,
    COS
};
enum Binary { ADD, SUB, MUL, DIV, LEAKY_RELU_BACKWARD, EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, MAX, MIN };

INLINE float apply(Unary function, float x, float scalar) {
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
        case SOFTPLUS: return leaky_relu(x, 0) + log1pf(expf(-fabsf(x)));
        case LEAKY_RELU: return leaky_relu(x, scalar);
        case POW: return scalar == 1 ? x : scalar == 2 ? x * x : powf(x, scalar);
        case ADD_SCALAR: return x + scalar;
        case MULTIPLY_BY: return x * scalar;
        case DIVIDE_BY: return x / scalar;
        case GELU: return x * normcdff(x);
        case GELU_DERIVATIVE: return fmaf(x * 0.39894228f, expf(-0.5f * x * x), normcdff(x));
        default: return scalar / x;
    }
}

template <class T>
INLINE T compare(Binary function, T a, T b) {
    switch (function) {
        case EQUAL: return a == b;
        case NOT_EQUAL: return a != b;
        case LESS: return a < b;
        case LESS_EQUAL: return a <= b;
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
        case LEAKY_RELU_BACKWARD: return leaky_relu_backward(a, b, slope);
        default: return compare(function, a, b);
    }
}

template <int N>
INLINE void unary(float* y, const float* x, const Strided& views, Unary function, float scalar) {
    if (global_thread_index() >= views.count) return;
    auto values = Floats<N>::load(x + views.offsets(global_thread_index()).x);
    UNROLLED(lane, N) values[lane] = apply(function, values[lane], scalar);
    values.store(y + global_thread_index() * N);
}
KERNELS_1_AND_4(unary, (float* y, const float* x, Strided views, Unary function, float scalar),
                (y, x, views, function, scalar))

template <int N>
INLINE void binary(float* y, const float* a, const float* b, const Strided& views, Binary function,
                   float slope) {
    if (global_thread_index() >= views.count) return;
    int2 offsets = views.offsets(global_thread_index());
    auto left = Floats<N>::load(a + offsets.x);
    auto right = Floats<N>::load(b + offsets.y);
    UNROLLED(lane, N) left[lane] = apply(function, left[lane], right[lane], slope);
    left.store(y + global_thread_index() * N);
}
KERNELS_1_AND_4(binary,
                (float* y, const float* a, const float* b, Strided views, Binary function, float slope),
                (y, a, b, views, function, slope))

// Integers are unsigned here, so that they wrap.
KERNEL unary_integers(u64* y, const u64* x, Strided views, Unary function, u64 scalar) {
    if (global_thread_index() >= views.count) return;
    u64 value = x[views.offsets(global_thread_index()).x];
    switch (function) {
        case NEG: value = -value; break;
        case ABS: value = i64(value) < 0 ? -value : value; break;
        case SIGN: value = (i64(value) > 0) - (i64(value) < 0); break;
        case ADD_SCALAR: value += scalar; break;
        default: value *= scalar;
    }
    y[global_thread_index()] = value;
}

KERNEL binary_integers(u64* y, const u64* a, const u64* b, Strided views, Binary function) {
    if (global_thread_index() >= views.count) return;
    int2 offsets = views.offsets(global_thread_index());
    u64 left = a[offsets.x];
    u64 right = b[offsets.y];
    switch (function) {
        case ADD: left += right; break;
        case SUB: left -= right; break;
        case MUL: left *= right; break;
        default: left = compare<i64>(function, left, right);
    }
    y[global_thread_index()] = left;
}

// Sine and cosine have a kernel of their own: their range reduction needs local memory, which would slow all
// the other functions.
KERNEL trigonometric(float* y, const float* x, Strided views, Unary function, int lanes) {
    if (global_thread_index() >= views.count) return;
    x += views.offsets(global_thread_index()).x;
    y += global_thread_index() * lanes;
#pragma unroll 1
    for (int lane = 0; lane < lanes; ++lane) y[lane] = function == SIN ? sinf(x[lane]) : cosf(x[lane]);
}

// Elements have 4 or 8 bytes, and `condition` is dense too.
KERNEL select(u8* y, const u8* condition, const u8* a, const u8* b, Strided views, int element_size) {
    int i = global_thread_index();
    if (i >= views.count) return;
    int2 offsets = views.offsets(i);
    const u8* chosen = condition[i] ? a + i64(offsets.x) * element_size : b + i64(offsets.y) * element_size;
    if (element_size == 4) reinterpret_cast<u32*>(y)[i] = *reinterpret_cast<const u32*>(chosen);
    else reinterpret_cast<u64*>(y)[i] = *reinterpret_cast<const u64*>(chosen);
}
