// The GEMM on tensor cores: `float` operands as TF32 and `u16` ones as bf16, accumulated in f32.
//
// Four warps share a tile of C. The main loop is a multistage pipeline: `cp.async` keeps three K steps in
// flight to shared memory while a fourth is multiplied, and zero-fills padding. Fragment layouts are those of
// the PTX manual for mma.m16n8k8 (TF32) and mma.m16n8k16 (bf16). Counted in bytes of K, the two are the same.
#pragma once
#include "shared_tile.cuh"

constexpr int THREADS = 4 * WARP;
constexpr int STAGES = 4;

INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int STILL_PENDING>
INLINE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(STILL_PENDING) : "memory");
}

// Four matrices of 8 rows or columns by 16 bytes of K, in the order in which `mma` wants their registers:
// for A the second 8 rows come second, for B the second 16 bytes do.
struct Fragment {
    u32 words[4];
};

// One `mma`: sums += a * the first or second 8 columns of b.
template <class T>
INLINE void mma_accumulate(float (&sums)[4], const Fragment& a, const Fragment& b, int half) {
#define MMA(shape_and_types)                                                                          \
    asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"  \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                  \
        : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[2 * half]), \
          "r"(b.words[2 * half + 1]))
    if constexpr (sizeof(T) == 4) MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    else MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
#undef MMA
}

// The tensor core truncates the low 13 bits of an f32, which would bias every product toward 0. Scaling by
// the mean loss first removes the bias, leaves numbers that are exact in TF32 as they are, and errs by at
// most 0.73 ulp. It is one instruction where `cvt.rna.tf32` is three, in a loop that is bound by instruction
// issue.
INLINE u32 unbias_tf32(u32 bits) { return __float_as_uint(__uint_as_float(bits) * (1 + 0.7213f / 2048)); }

// A shared tile with its asynchronous copies and its fragment loads. Addresses count bytes of shared memory.
template <class T, class Iterator, int WIDTH, bool IS_A>
struct TensorTile : SharedTile<T, Iterator, WIDTH, THREADS> {
    using Base = SharedTile<T, Iterator, WIDTH, THREADS>;
    static constexpr int BYTES = 16 * Base::CHUNKS;
    // Where this lane reads its warp's first fragment.
    u32 first_read;

    // Whether a matrix of a fragment is in its second 8 rows or columns, and in its second 16 bytes of K.
    INLINE static u32 second_lines(u32 matrix) { return IS_A ? matrix % 2 : matrix / 2; }
    INLINE static u32 second_bytes(u32 matrix) { return IS_A ? matrix / 2 : matrix % 2; }

    // `first` is the warp's first row or column.
    INLINE TensorTile(const Iterator& iterator, u32 first) : Base(iterator) {
        u32 lane = threadIdx.x % WARP, matrix = lane / 8;
        if constexpr (Base::K_MAJOR) {
            first_read =
                16 * Base::swizzled_slot(first + 8 * second_lines(matrix) + lane % 8, second_bytes(matrix));
        } else if constexpr (sizeof(T) == 2) {
            first_read = 16 * Base::swizzled_slot(8 * second_bytes(matrix) + lane % 8,
                                                  first / 8 + second_lines(matrix));
        } else {
            first_read = 16 * Base::swizzled_slot(lane % 4, first / 4 + lane / 16) + 4 * (lane / 4 % 4);
        }
    }

    INLINE void start_copies(u32 tile, const T* values, int k) const {
        Base::for_each_chunk(k, [&](int i, int offset) {
            u32 to = tile + 16 * Base::thread_slot(i), bytes = offset == NO_OFFSET ? 0 : 16;
            u64 from = __cvta_generic_to_global(values + u32(max(offset, 0)));
#define COPY(cache)                                                                                      \
    asm volatile("cp.async." cache ".shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) \
                 : "memory")
            // Patches overlap, so a block reads the chunks of A again.
            if constexpr (IS_A) COPY("ca");
            else COPY("cg");
#undef COPY
        });
    }

    // The address that is `lines` and `chunks` on from `first_read`. Both are constants that leave the line's
    // swizzle as it is and share no bit with the lane's own chunk, so nearly all of the sum becomes an
    // immediate offset of the load.
    INLINE u32 address_at(u32 tile, u32 lines, u32 chunks) const {
        return tile + (first_read ^ (chunks % 8 * 16)) + 16 * (lines * Base::LINE_CHUNKS + chunks / 8 * 8);
    }

    // The warp's `nth` fragment, in one half of the K step.
    INLINE Fragment load_fragment(u32 tile, int nth, int half) const {
        Fragment fragment;
#define LOAD_MATRICES(modifier, address)                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];"  \
                 : "=r"(fragment.words[0]), "=r"(fragment.words[1]), "=r"(fragment.words[2]), \
                   "=r"(fragment.words[3])                                                    \
                 : "r"(address)                                                               \
                 : "memory")
        if constexpr (Base::K_MAJOR) {
            LOAD_MATRICES("", address_at(tile, 16 * nth, 2 * half));
        } else if constexpr (sizeof(T) == 2) {
            LOAD_MATRICES(".trans", address_at(tile, 16 * half, 2 * nth));
        } else {
            // `ldmatrix` transposes 16-bit elements only.
            UNROLLED(matrix, 4) {
                u32 address =
                    address_at(tile, 8 * half + 4 * second_bytes(matrix), 4 * nth + 2 * second_lines(matrix));
                asm volatile("ld.shared.b32 %0, [%1];"
                             : "=r"(fragment.words[matrix])
                             : "r"(address)
                             : "memory");
            }
        }
#undef LOAD_MATRICES
        if constexpr (sizeof(T) == 4)
            UNROLLED(matrix, 4) fragment.words[matrix] = unbias_tf32(fragment.words[matrix]);
        return fragment;
    }
};

template <class T, Operator OPERATOR, int ROWS, int COLUMNS>
INLINE void gemm(const T* a, const T* b, const float* bias, float* c, const Params& params) {
    using TileA = TensorTile<T, IteratorA<OPERATOR>, ROWS, true>;
    using TileB = TensorTile<T, IteratorB<OPERATOR>, COLUMNS, false>;
    constexpr int WARPS_N = ROWS == COLUMNS ? 2 : 1;
    // A warp's tile, in fragments of 16 rows and of 16 columns.
    constexpr int FRAGMENTS_M = ROWS * WARPS_N / 4 / 16, FRAGMENTS_N = COLUMNS / WARPS_N / 16;
    extern __shared__ __align__(128) uint4 stages[];

    BlockTile<OPERATOR> block(params, ROWS, COLUMNS);
    if (block.first_row >= block.rows) return;
    u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int warp_row = warp / WARPS_N * FRAGMENTS_M * 16;
    int warp_column = warp % WARPS_N * FRAGMENTS_N * 16;
    TileA tile_a({block}, warp_row);
    TileB tile_b({block}, warp_column);
    auto stage_of = [](u32 step) {
        return u32(__cvta_generic_to_shared(stages)) + step % STAGES * (TileA::BYTES + TileB::BYTES);
    };
    auto start_step = [&](u32 step) {
        tile_a.start_copies(stage_of(step), a, block.k_begin + step * TileA::K_STEP);
        tile_b.start_copies(stage_of(step) + TileA::BYTES, b, block.k_begin + step * TileA::K_STEP);
        commit_copies();
    };
    float sums[FRAGMENTS_M][2 * FRAGMENTS_N][4] = {};

    // The prologue fills the pipeline.
#pragma unroll 1
    for (int step = 0; step < STAGES - 1; ++step) start_step(step);
#pragma unroll 1
    for (int step = 0; block.k_begin + step * TileA::K_STEP < block.k_end; ++step) {
        // After the barrier this step has landed, and the one before is no longer read: its stage is free.
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        UNROLLED(half, 2) {
            Fragment a_fragments[FRAGMENTS_M], b_fragments[FRAGMENTS_N];
            UNROLLED(i, FRAGMENTS_M) a_fragments[i] = tile_a.load_fragment(stage_of(step), i, half);
            UNROLLED(j, FRAGMENTS_N)
                b_fragments[j] = tile_b.load_fragment(stage_of(step) + TileA::BYTES, j, half);
            if (half == 0) start_step(step + STAGES - 1);
            UNROLLED(i, FRAGMENTS_M)
                UNROLLED(j, 2 * FRAGMENTS_N)
                    mma_accumulate<T>(sums[i][j], a_fragments[i], b_fragments[j / 2], j % 2);
        }
    }
    wait_for_copies<0>();

    // The epilogue. Of each 16 x 8 accumulator tile, a lane has two adjacent columns of two rows, 8 apart.
    int row_offsets[2 * FRAGMENTS_M];
    UNROLLED(i, 2 * FRAGMENTS_M)
        row_offsets[i] = block.c_row_offset(block.first_row + warp_row + 8 * i + lane / 4);
    UNROLLED(j, 2 * FRAGMENTS_N) {
        int column = block.first_column + warp_column + 8 * j + lane % 4 * 2;
        float first = block.bias_at(bias, column), second = block.bias_at(bias, column + 1);
        UNROLLED(i, 2 * FRAGMENTS_M) {
            const float (&accumulators)[4] = sums[i / 2][j];
            block.store_pair(c, row_offsets[i], column, accumulators[i % 2 * 2] + first,
                             accumulators[i % 2 * 2 + 1] + second);
        }
    }
}

#define TENSOR_KERNEL(T, name, OPERATOR, ROWS, COLUMNS)                \
    KERNEL_OF(THREADS) name##_##ROWS##x##COLUMNS(GEMM_PARAMETERS(T)) { \
        gemm<T, OPERATOR, ROWS, COLUMNS>(a, b, bias, c, params);       \
    }
#define TENSOR_TILES(T, name, OPERATOR)        \
    TENSOR_KERNEL(T, name, OPERATOR, 128, 128) \
    TENSOR_KERNEL(T, name, OPERATOR, 64, 64)   \
    TENSOR_KERNEL(T, name, OPERATOR, 128, 32)
#define TENSOR_KERNELS(T, precision)                  \
    TENSOR_TILES(T, precision##_forward, FPROP)       \
    TENSOR_TILES(T, precision##_data_gradient, DGRAD) \
    TENSOR_TILES(T, precision##_weight_gradient, WGRAD)
