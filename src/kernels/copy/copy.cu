// Fills, strided copies and casts.
#include "../strided.cuh"

// Writes the low `element_size` bytes of `bits` to each element.
KERNEL fill(void* out, u64 bits, int element_size, int count) {
    int i = global_thread_index();
    if (i >= count) return;
    switch (element_size) {
        case 1: static_cast<u8*>(out)[i] = bits; break;
        case 2: static_cast<u16*>(out)[i] = bits; break;
        case 4: static_cast<u32*>(out)[i] = bits; break;
        default: static_cast<u64*>(out)[i] = bits;
    }
}

KERNEL arange(i64* out, int count) {
    int i = global_thread_index();
    if (i < count) out[i] = i;
}

template <class Access>
INLINE void move(u8* out, const u8* x, int2 offsets, int element_size) {
    *reinterpret_cast<Access*>(out + i64(offsets.x) * element_size) =
        *reinterpret_cast<const Access*>(x + i64(offsets.y) * element_size);
}

// Each thread moves `access_size` bytes: one element, or several consecutive ones.
KERNEL copy(u8* out, const u8* x, Strided views, int element_size, int access_size) {
    if (global_thread_index() >= views.count) return;
    int2 offsets = views.offsets(global_thread_index());
    switch (access_size) {
        case 1: move<u8>(out, x, offsets, element_size); break;
        case 2: move<u16>(out, x, offsets, element_size); break;
        case 4: move<u32>(out, x, offsets, element_size); break;
        case 8: move<u64>(out, x, offsets, element_size); break;
        default: move<uint4>(out, x, offsets, element_size);
    }
}

// In the order of `DType`.
enum DType { F64, F32, BF16, F16, I64, U8, BOOL };

// Rounds to nearest, ties to even. Done by hand, since the oldest supported GPUs lack the instruction.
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
    int i = global_thread_index();
    if (i >= count) return;
    float as_float;
    i64 as_integer;
    if (from >= I64) {
        as_integer = from == I64 ? static_cast<const i64*>(x)[i] : static_cast<const u8*>(x)[i];
        as_float = as_integer;
    } else {
        if (from == F32) as_float = static_cast<const float*>(x)[i];
        else if (from == BF16) as_float = __uint_as_float(u32(static_cast<const u16*>(x)[i]) << 16);
        else as_float = from_f16(static_cast<const u16*>(x)[i]);
        as_integer = as_float != as_float ? 0 : __float2ll_rz(as_float);
    }
    switch (to) {
        case F32: static_cast<float*>(out)[i] = as_float; break;
        case BF16: static_cast<u16*>(out)[i] = to_bf16(as_float); break;
        case F16: static_cast<u16*>(out)[i] = to_f16(as_float); break;
        case I64: static_cast<i64*>(out)[i] = as_integer; break;
        case U8: static_cast<u8*>(out)[i] = as_integer; break;
        default: static_cast<u8*>(out)[i] = as_float != 0;
    }
}

// A fast path for the cast of every bf16 GEMM's operands: four aligned elements per thread.
KERNEL cast_to_bf16_4(uint2* out, const float4* x, int count) {
    int i = global_thread_index();
    if (i >= count) return;
    float4 values = x[i];
    out[i] = {to_bf16(values.x) | to_bf16(values.y) << 16, to_bf16(values.z) | to_bf16(values.w) << 16};
}
