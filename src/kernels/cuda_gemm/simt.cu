// The GEMM in full f32 on CUDA cores, for any card.
//
// A block has 16 x 16 threads, and each accumulates a square of C in registers. Shared memory is
// double-buffered: while one K step is multiplied, the next is loaded into registers, and then stored to the
// other buffer.
#include "shared_tile.cuh"

constexpr int THREADS_PER_SIDE = 16;

template <class Iterator, int WIDTH>
struct SimtTile : SharedTile<float, Iterator, WIDTH, BLOCK> {
    using Base = SharedTile<float, Iterator, WIDTH, BLOCK>;
    static constexpr int PER_THREAD = WIDTH / THREADS_PER_SIDE;
    Floats<4> staged[Base::CHUNKS_PER_THREAD];

    INLINE SimtTile(const Iterator& iterator) : Base(iterator) {}

    INLINE void load_global(const float* values, int k) {
        Base::for_each_chunk(k, [&](int i, int offset) {
            staged[i] = {};
            if (offset != NO_OFFSET) staged[i] = Floats<4>::load(values + offset);
        });
    }

    INLINE void store_shared(Floats<4>* tile) const {
        UNROLLED(i, Base::CHUNKS_PER_THREAD) tile[Base::thread_slot(i)] = staged[i];
    }

    // A thread's `nth` row or column of the tile. Neighbouring threads read neighbouring lines or chunks.
    INLINE static int position(int thread, int nth) {
        return Base::K_MAJOR ? thread + nth * THREADS_PER_SIDE
                             : 4 * (thread + nth / 4 * THREADS_PER_SIDE) + nth % 4;
    }

    // Reads one quarter of the K step, which is four values of k, for each of a thread's rows or columns.
    INLINE static void load_shared(const Floats<4>* tile, int thread, int quarter,
                                   float (&values)[PER_THREAD][4]) {
        UNROLLED(nth, PER_THREAD) {
            if (Base::K_MAJOR) {
                Floats<4> chunk = tile[Base::swizzled_slot(position(thread, nth), quarter)];
                UNROLLED(k, 4) values[nth][k] = chunk[k];
            } else {
                Floats<4> chunk = tile[Base::swizzled_slot(4 * quarter + nth % 4, position(thread, nth) / 4)];
                UNROLLED(lane, 4) values[nth / 4 * 4 + lane][nth % 4] = chunk[lane];
            }
        }
    }
};

template <Operator OPERATOR, int WIDTH>
INLINE void gemm(const float* a, const float* b, const float* bias, float* c, const Params& params) {
    using TileA = SimtTile<IteratorA<OPERATOR>, WIDTH>;
    using TileB = SimtTile<IteratorB<OPERATOR>, WIDTH>;
    constexpr int N = TileA::PER_THREAD;
    __shared__ Floats<4> shared_a[2][TileA::CHUNKS], shared_b[2][TileB::CHUNKS];

    BlockTile<OPERATOR> block(params, WIDTH, WIDTH);
    if (block.first_row >= block.rows) return;
    TileA tile_a({block});
    TileB tile_b({block});
    int thread_row = threadIdx.x / THREADS_PER_SIDE;
    int thread_column = threadIdx.x % THREADS_PER_SIDE;
    float sums[N][N] = {};

    tile_a.load_global(a, block.k_begin);
    tile_b.load_global(b, block.k_begin);
    for (int k = block.k_begin, buffer = 0; k < block.k_end; k += TileA::K_STEP, buffer ^= 1) {
        tile_a.store_shared(shared_a[buffer]);
        tile_b.store_shared(shared_b[buffer]);
        __syncthreads();
        tile_a.load_global(a, k + TileA::K_STEP);
        tile_b.load_global(b, k + TileA::K_STEP);
#pragma unroll 2
        for (int quarter = 0; quarter < 4; ++quarter) {
            float a_values[N][4], b_values[N][4];
            TileA::load_shared(shared_a[buffer], thread_row, quarter, a_values);
            TileB::load_shared(shared_b[buffer], thread_column, quarter, b_values);
            UNROLLED(kk, 4)
                UNROLLED(i, N)
                    UNROLLED(j, N) sums[i][j] = fmaf(a_values[i][kk], b_values[j][kk], sums[i][j]);
        }
    }

    // The epilogue.
    float biases[N];
    UNROLLED(j, N) biases[j] = block.bias_at(bias, block.first_column + TileB::position(thread_column, j));
    UNROLLED(i, N) {
        int row = block.c_row_offset(block.first_row + TileA::position(thread_row, i));
        UNROLLED(j, N) {
            int column = block.first_column + TileB::position(thread_column, j);
            if (TileB::K_MAJOR) block.store(c, row, column, sums[i][j] + biases[j]);
            else if (j % 2 == 0)
                block.store_pair(c, row, column, sums[i][j] + biases[j], sums[i][j | 1] + biases[j | 1]);
        }
    }
}

#define KERNELS(name, OPERATOR)                                                                         \
    KERNEL f32_##name##_128x128(GEMM_PARAMETERS(float)) { gemm<OPERATOR, 128>(a, b, bias, c, params); } \
    KERNEL f32_##name##_64x64(GEMM_PARAMETERS(float)) { gemm<OPERATOR, 64>(a, b, bias, c, params); }

KERNELS(forward, FPROP)
KERNELS(data_gradient, DGRAD)
KERNELS(weight_gradient, WGRAD)
