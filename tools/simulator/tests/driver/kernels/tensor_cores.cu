// target: sm_80
// A pipelined GEMM on tensor cores, with faults that can be planted, and the conversions that feed it.

enum Fault { NONE, MISSING_WAIT, MISSING_BARRIER, SWAPPED_OPERANDS, NO_SWIZZLE };
enum Format { TF32, BF16, F16 };

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void copy_async(unsigned to, const void* from, bool inside) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(inside ? 16 : 0));
}

#define MMA(shape, type, operands)                                                                   \
    asm("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, " operands      \
        ", {%8,%9}, {%0,%1,%2,%3};"                                                                  \
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                             \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <Format format>
__device__ void mma(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2], Fault fault) {
    if (format == TF32) MMA("m16n8k8", "tf32", "{%4,%5,%6,%7}");
    else if (format == F16) MMA("m16n8k16", "f16", "{%4,%5,%6,%7}");
    else if (fault == SWAPPED_OPERANDS) MMA("m16n8k16", "bf16", "{%4,%6,%5,%7}");
    else MMA("m16n8k16", "bf16", "{%4,%5,%6,%7}");
}

// C = A B for `m` rows of n x n matrices, in 64 x 64 tiles by 4 warps. A stage holds 64 rows of 128 bytes
// of each operand. A is row-major. So is a 16-bit B, which ldmatrix can transpose; a TF32 B is column-major.
template <Format format>
__device__ void gemm(const char* a, const char* b, float* c, int m, int n, Fault fault) {
    __shared__ __align__(128) char tiles[2][2][64 * 128];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, row0 = blockIdx.y * 64, column0 = blockIdx.x * 64;
    int pitch = n * (format == TF32 ? 4 : 2), steps = pitch / 128;
    auto at = [&](int step, int operand, int row, int chunk) {
        int swizzled = fault == NO_SWIZZLE ? chunk : chunk ^ row % 8;
        return shared_address(tiles[step % 2][operand]) + row * 128 + swizzled * 16;
    };
    auto fetch = [&](int step) {
        for (int row = threadIdx.x / 8, chunk = threadIdx.x % 8; row < 64 && step < steps; row += 16) {
            int in_b = format == TF32 ? (column0 + row) * pitch + step * 128
                                      : (step * 64 + row) * pitch + column0 * 2;
            int in_a = (row0 + row) * pitch + step * 128;
            copy_async(at(step, 0, row, chunk), a + in_a + chunk * 16, row0 + row < m);
            copy_async(at(step, 1, row, chunk), b + in_b + chunk * 16, true);
        }
        asm volatile("cp.async.commit_group;");
    };
    float sums[8][4] = {};
    fetch(0);
    for (int step = 0; step < steps; step++) {
        fetch(step + 1);
        if (fault == MISSING_WAIT) asm volatile("cp.async.wait_group 2;");
        else asm volatile("cp.async.wait_group 1;");
        if (fault != MISSING_BARRIER) __syncthreads();
        for (int k = 0; k < 4; k++) {
            unsigned x[4], y[2];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                         : "r"(at(step, 0, warp * 16 + lane % 16, 2 * k + lane / 16)));
#pragma unroll
            for (int j = 0; j < 8; j++) {
                if (format == TF32)
                    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
                                 : "=r"(y[0]), "=r"(y[1])
                                 : "r"(at(step, 1, j * 8 + lane % 8, 2 * k + lane / 8 % 2)));
                else
                    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                                 : "=r"(y[0]), "=r"(y[1]) : "r"(at(step, 1, k * 16 + lane % 16, j)));
                mma<format>(sums[j], x, y, fault);
            }
        }
        __syncthreads();
    }
    for (int j = 0; j < 8; j++)
        for (int half = 0; half < 2; half++)
            *(float2*)&c[(row0 + warp * 16 + half * 8 + lane / 4) * n + column0 + j * 8 + lane % 4 * 2] =
                make_float2(sums[j][2 * half], sums[j][2 * half + 1]);
}

#define GEMM(name, format)                                                                            \
    extern "C" __global__ void name(const char* a, const char* b, float* c, int m, int n, Fault fault) { \
        gemm<format>(a, b, c, m, n, fault);                                                           \
    }
GEMM(gemm_tf32, TF32)
GEMM(gemm_bf16, BF16)
GEMM(gemm_f16, F16)

extern "C" __global__ void narrow(const float* in, unsigned* out) {
    float x = in[threadIdx.x];
    out += 4 * threadIdx.x;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(out[0]) : "f"(x));
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(out[1]) : "f"(1.0f), "f"(x));
    asm("{ .reg .b16 h; cvt.rn.f16.f32 h, %1; mov.b32 %0, {h, 0}; }" : "=r"(out[2]) : "f"(x));
    asm("{ .reg .b16 h, l; .reg .f32 f; mov.b32 {l, h}, %1; cvt.f32.f16 f, l; mov.b32 %0, f; }"
        : "=r"(out[3]) : "r"(out[2]));
}
