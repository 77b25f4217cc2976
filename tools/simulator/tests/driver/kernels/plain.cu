// Ordinary kernels, to check the interpreter against results computed on the host.

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL __launch_bounds__(256) add(float* values, float amount) { values[INDEX] += amount; }

// The index overflows at 2^31 elements.
KERNEL fill_with_int_index(char* out) { out[(int)INDEX] = 1; }

KERNEL strided(const float* in, float* out, int stride) {
    extern __shared__ float staged[];
    staged[threadIdx.x * stride] = in[threadIdx.x * stride];
    __syncthreads();
    out[threadIdx.x] = staged[(threadIdx.x ^ 1) * stride];
}

// C = A B in 128 x 128 tiles, 8 x 8 for each thread. All are row-major and n x n.
KERNEL __launch_bounds__(256) gemm(const float* a, const float* b, float* c, int n) {
    __shared__ __align__(16) float a_tile[8][132], b_tile[8][128];
    int t = threadIdx.x, row = blockIdx.y * 128, column = blockIdx.x * 128;
    float sums[8][8] = {};
    for (int k0 = 0; k0 < n; k0 += 8) {
        float4 from_a = *(const float4*)&a[(row + t / 2) * n + k0 + t % 2 * 4];
        for (int i = 0; i < 4; i++) a_tile[t % 2 * 4 + i][t / 2] = (&from_a.x)[i];
        *(float4*)&b_tile[t / 32][t % 32 * 4] = *(const float4*)&b[(k0 + t / 32) * n + column + t % 32 * 4];
        __syncthreads();
        for (int k = 0; k < 8; k++) {
            __align__(16) float x[8], y[8];
            for (int half = 0; half < 2; half++) {
                ((float4*)x)[half] = *(float4*)&a_tile[k][half * 64 + t / 16 * 4];
                ((float4*)y)[half] = *(float4*)&b_tile[k][half * 64 + t % 16 * 4];
            }
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++) sums[i][j] += x[i] * y[j];
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j += 4)
            *(float4*)&c[(row + i / 4 * 64 + t / 16 * 4 + i % 4) * n + column + j * 16 + t % 16 * 4] =
                make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}

template <typename T, int N>
__device__ void put(T* out, const T (&results)[N]) {
    for (int i = 0; i < N; i++) out[INDEX * N + i] = results[i];
}

KERNEL float_math(const float* in, float* out) {
    float x = in[INDEX], y = fabsf(x), sine, cosine;
    sincospif(x, &sine, &cosine);
    put(out, {
        expf(x), logf(y), log1pf(y), tanhf(x), powf(y, x), sine, cosine, sinf(x * 65536), expm1f(x),
        rsqrtf(y), sqrtf(y), 1 / x, roundf(x), floorf(x), fmodf(x, 0.75f), copysignf(2, x), atanf(x),
        __expf(x), __logf(y), __sinf(x), __saturatef(x), fmaxf(x, 1), (float)(int)x, (float)(unsigned)x,
    });
}

KERNEL double_math(const float* in, double* out) {
    double x = in[INDEX], y = fabs(x);
    put(out, {pow(y, x), exp(x), log(y), sqrt(y), rsqrt(y), 1 / x, sin(x * 1e9), round(x), tanh(x)});
}

KERNEL directed_rounding(const float* in, float* out) {
    float x = in[INDEX];
    put(out, {__fadd_rd(x, 1e-30f), __fadd_ru(x, 1e-30f), __fadd_rz(x, 1e-30f), __fmaf_rd(x, 1, -1e-30f),
              __double2float_ru(x + 1e-12)});
}

KERNEL integer_math(const long long* in, long long* out) {
    long long a = in[INDEX], b = in[INDEX ^ 1];
    int x = a, y = b;
    unsigned u = x, v = y;
    put<long long>(out, {
        a / (b >> 40), a % (b >> 20), __mul64hi(a, b), (long long)__umul64hi(a, b), a >> (v % 64),
        x / (y >> 12), u % (v >> 12), __mulhi(x, y), (long long)x * y, min(x, y), max(u, v), abs(x),
        __clz(u >> (v % 32)), __popcll(a), __brev(u), __ffs(x << 3), __byte_perm(u, v, 0x6142),
        __funnelshift_l(u, v, v), __funnelshift_r(u, v, v), (u >> 5) & 0x7ff, (x << 7) >> 20,
        (signed char)x, (short)((short)x * (short)y), (long long)(float)a, x < y != u < v,
    });
}

struct Table {
    int length;
    short values[1000];
};
__constant__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, -19};

__device__ __noinline__ int collatz_steps(int n, int* peak) {
    int steps = 0;
    for (; n != 1; steps++) {
        n = n % 2 ? 3 * n + 1 : n / 2;
        *peak = max(*peak, n);
    }
    return steps;
}

// Lanes part ways in a call, then meet again for the warp-wide and block-wide operations. One block.
KERNEL control_flow(Table table, int* out) {
    __shared__ int total;
    int t = threadIdx.x, peak = 0;
    if (t == 0) total = 0;
    int steps = collatz_steps(t + 1, &peak), active = __activemask(), sum = steps;
    for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_xor_sync(~0u, sum, offset);
    int long_runs = __syncthreads_count(steps > 20);
    atomicAdd(&total, steps);
    __syncthreads();
    put(out, {steps, peak, active, sum, long_runs, total, (int)__ballot_sync(~0u, steps & 1),
              __shfl_up_sync(~0u, t, 3, 8), __shfl_down_sync(~0u, t, 3, 8), __shfl_sync(~0u, t, 5, 16),
              table.values[steps * 7 % table.length] * primes[t % 8]});
}
