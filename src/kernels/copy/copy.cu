// Fills, strided copies and casts.
#include "../strided.cuh"

// Writes the low `size` bytes of `bits` to each element.
KERNEL fill(void* out, u64 bits, int size, int count) {
    int i = thread_number();
    if (i >= count) return;
    switch (size) {
        case 1: static_cast<u8*>(out)[i] = bits; break;
        case 2: static_cast<u16*>(out)[i] = bits; break;
        case 4: static_cast<u32*>(out)[i] = bits; break;
        default: static_cast<u64*>(out)[i] = bits;
    }
}

KERNEL arange(i64* out, int count) {
    int i = thread_number();
    if (i < count) out[i] = i;
}

template <class Moved>
INLINE void move(u8* out, const u8* x, int2 at, int size) {
    *reinterpret_cast<Moved*>(out + i64(at.x) * size) = *reinterpret_cast<const Moved*>(x + i64(at.y) * size);
}

// Elements have `size` bytes, and each thread moves `moved` bytes of them.
KERNEL copy(u8* out, const u8* x, Strided views, int size, int moved) {
    if (thread_number() >= views.count) return;
    int2 at = views.offsets(thread_number());
    switch (moved) {
        case 1: move<u8>(out, x, at, size); break;
        case 2: move<u16>(out, x, at, size); break;
        case 4: move<u32>(out, x, at, size); break;
        case 8: move<u64>(out, x, at, size); break;
        default: move<uint4>(out, x, at, size);
    }
}

// In the order of `DType`.
enum DType { F64, F32, BF16, F16, I64, U8, BOOL };

// To the nearest, ties to even. The instruction for this is newer than the oldest cards.
INLINE u32 to_bf16(float x) {
    u32 bits = __float_as_uint(x);
    return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE u16 to_f16(float x) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

INLINE float from_f16(u16 bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

KERNEL cast(void* out, DType to, const void* x, DType from, int count) {
    int i = thread_number();
    if (i >= count) return;
    float real;
    i64 whole;
    if (from >= I64) {
        whole = from == I64 ? static_cast<const i64*>(x)[i] : static_cast<const u8*>(x)[i];
        real = whole;
    } else {
        if (from == F32) real = static_cast<const float*>(x)[i];
        else if (from == BF16) real = __uint_as_float(u32(static_cast<const u16*>(x)[i]) << 16);
        else real = from_f16(static_cast<const u16*>(x)[i]);
        whole = real != real ? 0 : __float2ll_rz(real);
    }
    switch (to) {
        case F32: static_cast<float*>(out)[i] = real; break;
        case BF16: static_cast<u16*>(out)[i] = to_bf16(real); break;
        case F16: static_cast<u16*>(out)[i] = to_f16(real); break;
        case I64: static_cast<i64*>(out)[i] = whole; break;
        case U8: static_cast<u8*>(out)[i] = whole; break;
        default: static_cast<u8*>(out)[i] = real != 0;
    }
}

// The cast that bf16 products make of every operand, four aligned elements at a time.
KERNEL cast_to_bf16_4(uint2* out, const float4* x, int count) {
    int i = thread_number();
    if (i >= count) return;
    float4 four = x[i];
    out[i] = {to_bf16(four.x) | to_bf16(four.y) << 16, to_bf16(four.z) | to_bf16(four.w) << 16};
}
