// Products on tensor cores: `float` operands as TF32, `u16` ones as bf16, summed in f32.
//
// Four warps share a tile of C. `cp.async` keeps three steps on their way into shared memory while a fourth
// is multiplied, and writes zeros for padding. Fragment layouts are those of the PTX manual for mma.m16n8k8
// (TF32) and mma.m16n8k16 (bf16): counted in bytes of depth, the two are the same.
#pragma once
#include "tile.cuh"

constexpr int THREADS = 4 * WARP;
constexpr int STAGES = 4;

INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int STILL_PENDING>
INLINE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(STILL_PENDING) : "memory");
}

// Four matrices of 8 rows or columns by 16 bytes of depth, in the order in which `mma` wants their registers:
// for A the second 8 rows come second, for B the second 16 bytes do.
struct Fragment {
    u32 words[4];
};

// Adds a times the `half`th 8 columns of b.
template <class T>
INLINE void multiply_add(float (&sums)[4], const Fragment& a, const Fragment& b, int half) {
#define MMA(shape_and_types)                                                                          \
    asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"  \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                  \
        : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[2 * half]), \
          "r"(b.words[2 * half + 1]))
    if constexpr (sizeof(T) == 4) MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    else MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
#undef MMA
}

// The tensor core cuts the low 13 bits off, which would pull every product toward 0. Growing a number by the
// mean loss first undoes that, leaves exact numbers as they are, and errs by at most 0.73 of the last place.
// It is one instruction where `cvt.rna.tf32` is three, in a loop that is bound by issuing them.
INLINE u32 unbias_tf32(u32 bits) { return __float_as_uint(__uint_as_float(bits) * (1 + 0.7213f / 2048)); }

// Addresses count bytes of shared memory.
template <class T, class Operand, int WIDTH, bool IS_A>
struct TensorTile : Tile<T, Operand, WIDTH, THREADS> {
    using Base = Tile<T, Operand, WIDTH, THREADS>;
    static constexpr int BYTES = 16 * Base::CHUNKS;
    // Where this lane reads its warp's first fragment.
    u32 first_read;

    INLINE static u32 second_lines(u32 matrix) { return IS_A ? matrix % 2 : matrix / 2; }
    INLINE static u32 second_bytes(u32 matrix) { return IS_A ? matrix / 2 : matrix % 2; }

    // `first` is the warp's first row or column.
    INLINE TensorTile(const Operand& operand, u32 first) : Base(operand) {
        u32 lane = threadIdx.x % WARP, matrix = lane / 8;
        if constexpr (Base::ELEMENTS_ARE_TERMS) {
            first_read = 16 * Base::place(first + 8 * second_lines(matrix) + lane % 8, second_bytes(matrix));
        } else if constexpr (sizeof(T) == 2) {
            first_read =
                16 * Base::place(8 * second_bytes(matrix) + lane % 8, first / 8 + second_lines(matrix));
        } else {
            first_read = 16 * Base::place(lane % 4, first / 4 + lane / 16) + 4 * (lane / 4 % 4);
        }
    }

    INLINE void start_copies(u32 tile, const T* values, int term) const {
        Base::for_each_chunk(term, [&](int own, int offset) {
            u32 to = tile + 16 * Base::own_place(own), bytes = offset == NOWHERE ? 0 : 16;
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

    // `first_read`, moved by constants. These keep the permutation of the lines, and have no bit in common
    // with the lane's own chunk, so nearly all of a move folds into the instruction that reads.
    INLINE u32 moved(u32 tile, u32 lines, u32 chunks) const {
        return tile + (first_read ^ (chunks % 8 * 16)) + 16 * (lines * Base::LINE_CHUNKS + chunks / 8 * 8);
    }

    // The warp's `nth` fragment, in one half of the step's depth.
    INLINE Fragment read(u32 tile, int nth, int half) const {
        Fragment fragment;
#define LOAD_MATRICES(modifier, address)                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];"  \
                 : "=r"(fragment.words[0]), "=r"(fragment.words[1]), "=r"(fragment.words[2]), \
                   "=r"(fragment.words[3])                                                    \
                 : "r"(address)                                                               \
                 : "memory")
        if constexpr (Base::ELEMENTS_ARE_TERMS) {
            LOAD_MATRICES("", moved(tile, 16 * nth, 2 * half));
        } else if constexpr (sizeof(T) == 2) {
            LOAD_MATRICES(".trans", moved(tile, 16 * half, 2 * nth));
        } else {
            // `ldmatrix` transposes 16-bit elements only.
            UNROLLED(matrix, 4) {
                u32 address =
                    moved(tile, 8 * half + 4 * second_bytes(matrix), 4 * nth + 2 * second_lines(matrix));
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

template <class T, Form FORM, int ROWS, int COLUMNS>
INLINE void multiply(const T* a, const T* b, const float* bias, float* c, const Product& product) {
    using TileA = TensorTile<T, OperandA<FORM>, ROWS, true>;
    using TileB = TensorTile<T, OperandB<FORM>, COLUMNS, false>;
    constexpr int WARPS_ACROSS = ROWS == COLUMNS ? 2 : 1;
    // The fragments of one warp.
    constexpr int DOWN = ROWS * WARPS_ACROSS / 4 / 16, ACROSS = COLUMNS / WARPS_ACROSS / 16;
    extern __shared__ __align__(128) uint4 stages[];

    Share<FORM> share(product, ROWS, COLUMNS);
    if (share.first_row >= share.rows) return;
    u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int top = warp / WARPS_ACROSS * DOWN * 16, left = warp % WARPS_ACROSS * ACROSS * 16;
    TileA tile_a({share}, top);
    TileB tile_b({share}, left);
    auto stage_of = [](u32 step) {
        return u32(__cvta_generic_to_shared(stages)) + step % STAGES * (TileA::BYTES + TileB::BYTES);
    };
    auto start_step = [&](u32 step) {
        tile_a.start_copies(stage_of(step), a, share.first_term + step * TileA::DEPTH);
        tile_b.start_copies(stage_of(step) + TileA::BYTES, b, share.first_term + step * TileA::DEPTH);
        commit_copies();
    };
    float sums[DOWN][2 * ACROSS][4] = {};

#pragma unroll 1
    for (int step = 0; step < STAGES - 1; ++step) start_step(step);
#pragma unroll 1
    for (int step = 0; share.first_term + step * TileA::DEPTH < share.end_term; ++step) {
        // After the barrier this step has landed, and the one before is no longer read: its stage is free.
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        UNROLLED(half, 2) {
            Fragment rows[DOWN], columns[ACROSS];
            UNROLLED(i, DOWN) rows[i] = tile_a.read(stage_of(step), i, half);
            UNROLLED(j, ACROSS) columns[j] = tile_b.read(stage_of(step) + TileA::BYTES, j, half);
            if (half == 0) start_step(step + STAGES - 1);
            UNROLLED(i, DOWN)
                UNROLLED(j, 2 * ACROSS) multiply_add<T>(sums[i][j], rows[i], columns[j / 2], j % 2);
        }
    }
    wait_for_copies<0>();

    // A lane has two neighbouring columns of two rows, 8 apart, in each 16 x 8 block.
    int row_offsets[2 * DOWN];
    UNROLLED(i, 2 * DOWN) row_offsets[i] = share.c_row(share.first_row + top + 8 * i + lane / 4);
    UNROLLED(j, 2 * ACROSS) {
        int column = share.first_column + left + 8 * j + lane % 4 * 2;
        float first = share.start(bias, column), second = share.start(bias, column + 1);
        UNROLLED(i, 2 * DOWN) {
            const float (&block)[4] = sums[i / 2][j];
            share.write_pair(c, row_offsets[i], column, block[i % 2 * 2] + first,
                             block[i % 2 * 2 + 1] + second);
        }
    }
}

#define TENSOR_KERNEL(T, name, FORM, ROWS, COLUMNS)                       \
    KERNEL_OF(THREADS) name##_##ROWS##x##COLUMNS(PRODUCT_PARAMETERS(T)) { \
        multiply<T, FORM, ROWS, COLUMNS>(a, b, bias, c, product);         \
    }
#define TENSOR_FORM(T, name, FORM)         \
    TENSOR_KERNEL(T, name, FORM, 128, 128) \
    TENSOR_KERNEL(T, name, FORM, 64, 64)   \
    TENSOR_KERNEL(T, name, FORM, 128, 32)
#define TENSOR_KERNELS(T, precision)                         \
    TENSOR_FORM(T, precision##_forward, FORWARD)             \
    TENSOR_FORM(T, precision##_data_gradient, DATA_GRADIENT) \
    TENSOR_FORM(T, precision##_weight_gradient, WEIGHT_GRADIENT)
