// Products on tensor cores: `float` operands as TF32, `u16` ones as bf16, summed in f32.
//
// Four warps share a tile of C. `cp.async` keeps three steps on their way into shared memory while a fourth is
// multiplied, and writes zeros for padding. Fragment layouts are those of the PTX manual for mma.m16n8k8 (TF32)
// and mma.m16n8k16 (bf16): counted in bytes of depth, the two are the same.
#pragma once
#include "tile.cuh"

constexpr int THREADS = 4 * WARP;
constexpr int STAGES = 4;

INLINE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int STILL_PENDING>
INLINE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(STILL_PENDING) : "memory");
}

// 16 rows or columns by 32 bytes of depth. Bit 0 of the index picks the second 8 of them, bit 1 the second 16 bytes.
struct Fragment {
    u32 words[4];
};

// Adds a times the `half`th 8 columns of b.
template <class T>
INLINE void multiply_add(float (&sums)[4], const Fragment& a, const Fragment& b, int half) {
#define MMA(shape_and_types)                                                                              \
    asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"     \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                      \
        : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[half]), "r"(b.words[half + 2]))
    if constexpr (sizeof(T) == 4) MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    else MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
#undef MMA
}

template <class T, class Operand, int WIDTH>
struct TensorTile : Tile<T, Operand, WIDTH, THREADS> {
    using Base = Tile<T, Operand, WIDTH, THREADS>;

    INLINE TensorTile(const Operand& operand) : Base(operand) {}

    INLINE void start_copies(uint4* tile, const T* values, int term) const {
        Base::for_each_chunk(term, [&](int own, int offset) {
            u32 to = shared_address(tile + Base::own_place(own)), bytes = offset == NOWHERE ? 0 : 16;
            u64 from = __cvta_generic_to_global(values + max(offset, 0));
#define COPY(cache) asm volatile("cp.async." cache ".shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory")
            if constexpr (Operand::REREAD) COPY("ca");
            else COPY("cg");
#undef COPY
        });
    }

    // The fragment from row or column `first`, in one half of the step's depth.
    INLINE static Fragment read(const uint4* tile, int first, int half) {
        u32 lane = threadIdx.x % WARP;
        Fragment fragment;
#define LOAD_MATRICES(modifier, line, chunk)                                                                \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];"                \
                 : "=r"(fragment.words[0]), "=r"(fragment.words[1]), "=r"(fragment.words[2]), "=r"(fragment.words[3]) \
                 : "r"(shared_address(tile + Base::place(line, chunk)))                                     \
                 : "memory")
        if constexpr (Base::ELEMENTS_ARE_TERMS) {
            LOAD_MATRICES("", first + lane % 16, 2 * half + lane / 16);
        } else if constexpr (sizeof(T) == 2) {
            LOAD_MATRICES(".trans", 16 * half + lane / 16 * 8 + lane % 8, first / 8 + lane / 8 % 2);
        } else {
            // `ldmatrix` transposes 16-bit elements only.
            UNROLLED(word, 4) {
                u32 term = 8 * half + word / 2 * 4 + lane % 4, position = first + word % 2 * 8 + lane / 4;
                fragment.words[word] = reinterpret_cast<const u32*>(tile + Base::place(term, position / 4))[position % 4];
            }
        }
#undef LOAD_MATRICES
        if constexpr (sizeof(T) == 4) {
            // The tensor core would cut the low bits off, which biases every product toward 0.
            UNROLLED(word, 4) {
                asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(fragment.words[word]) : "f"(__uint_as_float(fragment.words[word])));
            }
        }
        return fragment;
    }
};

template <class T, Form FORM, int ROWS, int COLUMNS>
INLINE void multiply(const T* a, const T* b, const float* bias, float* c, const Product& product) {
    using TileA = TensorTile<T, OperandA<FORM>, ROWS>;
    using TileB = TensorTile<T, OperandB<FORM>, COLUMNS>;
    constexpr int WARPS_ACROSS = ROWS == COLUMNS ? 2 : 1, STAGE_CHUNKS = TileA::CHUNKS + TileB::CHUNKS;
    // The fragments of one warp.
    constexpr int DOWN = ROWS * WARPS_ACROSS / 4 / 16, ACROSS = COLUMNS / WARPS_ACROSS / 16;
    extern __shared__ __align__(128) uint4 stages[];

    Share<FORM> share(product, ROWS, COLUMNS);
    if (share.first_row >= share.rows) return;
    TileA tile_a({share});
    TileB tile_b({share});
    auto start_step = [&](u32 step) {
        uint4* stage = stages + step % STAGES * STAGE_CHUNKS;
        tile_a.start_copies(stage, a, share.first_term + step * TileA::DEPTH);
        tile_b.start_copies(stage + TileA::CHUNKS, b, share.first_term + step * TileA::DEPTH);
        commit_copies();
    };
    u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int top = warp / WARPS_ACROSS * DOWN * 16, left = warp % WARPS_ACROSS * ACROSS * 16;
    float sums[DOWN][2 * ACROSS][4] = {};

#pragma unroll 1
    for (int step = 0; step < STAGES - 1; ++step) start_step(step);
#pragma unroll 1
    for (int step = 0; share.first_term + step * TileA::DEPTH < share.end_term; ++step) {
        // After the barrier this step has landed, and the one before is no longer read: its stage is free.
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        const uint4* stage = stages + u32(step) % STAGES * STAGE_CHUNKS;
        UNROLLED(half, 2) {
            Fragment rows[DOWN], columns[ACROSS];
            UNROLLED(i, DOWN) rows[i] = TileA::read(stage, top + 16 * i, half);
            UNROLLED(j, ACROSS) columns[j] = TileB::read(stage + TileA::CHUNKS, left + 16 * j, half);
            if (half == 0) start_step(step + STAGES - 1);
            UNROLLED(i, DOWN) UNROLLED(j, 2 * ACROSS) multiply_add<T>(sums[i][j], rows[i], columns[j / 2], j % 2);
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
            const float(&block)[4] = sums[i / 2][j];
            share.write_pair(c, row_offsets[i], column, block[i % 2 * 2] + first, block[i % 2 * 2 + 1] + second);
        }
    }
}

#define TENSOR_KERNEL(T, name, FORM, ROWS, COLUMNS)                         \
    KERNEL_OF(THREADS) name##_##ROWS##x##COLUMNS(PRODUCT_PARAMETERS(T)) {   \
        multiply<T, FORM, ROWS, COLUMNS>(a, b, bias, c, product);           \
    }
#define TENSOR_FORM(T, name, FORM)         \
    TENSOR_KERNEL(T, name, FORM, 128, 128) \
    TENSOR_KERNEL(T, name, FORM, 64, 64)   \
    TENSOR_KERNEL(T, name, FORM, 128, 32)
#define TENSOR_KERNELS(T, precision)                           \
    TENSOR_FORM(T, precision##_forward, FORWARD)               \
    TENSOR_FORM(T, precision##_data_gradient, DATA_GRADIENT)   \
    TENSOR_FORM(T, precision##_weight_gradient, WEIGHT_GRADIENT)
