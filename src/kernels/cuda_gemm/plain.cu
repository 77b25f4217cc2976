// Products in plain f32, for any card.
//
// A block's 16 x 16 threads each sum a square of C in registers. While one step is multiplied from shared
// memory, the next is on its way into registers, and then goes to the other half of shared memory.
#include "tile.cuh"

constexpr int SIDE_THREADS = 16;

template <class Operand, int WIDTH>
struct PlainTile : Tile<float, Operand, WIDTH, BLOCK> {
    using Base = Tile<float, Operand, WIDTH, BLOCK>;
    static constexpr int PER_THREAD = WIDTH / SIDE_THREADS;
    Floats<4> fetched[Base::OWN];

    INLINE PlainTile(const Operand& operand) : Base(operand) {}

    INLINE void fetch(const float* values, int term) {
        Base::for_each_chunk(term, [&](int own, int offset) {
            fetched[own] = {};
            if (offset != NOWHERE) fetched[own] = Floats<4>::load(values + offset);
        });
    }

    INLINE void put(Floats<4>* tile) const {
        UNROLLED(own, Base::OWN) tile[Base::own_place(own)] = fetched[own];
    }

    // The row or column that is a thread's `nth`: neighbouring threads read neighbouring chunks or lines.
    INLINE static int position(int thread, int nth) {
        return Base::ELEMENTS_ARE_TERMS ? thread + nth * SIDE_THREADS
                                        : 4 * (thread + nth / 4 * SIDE_THREADS) + nth % 4;
    }

    // Four terms of each of a thread's rows or columns.
    INLINE static void read(const Floats<4>* tile, int thread, int quarter, float (&values)[PER_THREAD][4]) {
        UNROLLED(nth, PER_THREAD) {
            if (Base::ELEMENTS_ARE_TERMS) {
                Floats<4> chunk = tile[Base::place(position(thread, nth), quarter)];
                UNROLLED(term, 4) values[nth][term] = chunk[term];
            } else {
                Floats<4> chunk = tile[Base::place(4 * quarter + nth % 4, position(thread, nth) / 4)];
                UNROLLED(lane, 4) values[nth / 4 * 4 + lane][nth % 4] = chunk[lane];
            }
        }
    }
};

template <Form FORM, int WIDTH>
INLINE void multiply(const float* a, const float* b, const float* bias, float* c, const Product& product) {
    using TileA = PlainTile<OperandA<FORM>, WIDTH>;
    using TileB = PlainTile<OperandB<FORM>, WIDTH>;
    constexpr int N = TileA::PER_THREAD;
    __shared__ Floats<4> shared_a[2][TileA::CHUNKS], shared_b[2][TileB::CHUNKS];

    Share<FORM> share(product, WIDTH, WIDTH);
    if (share.first_row >= share.rows) return;
    TileA tile_a({share});
    TileB tile_b({share});
    int down = threadIdx.x / SIDE_THREADS, across = threadIdx.x % SIDE_THREADS;
    float sums[N][N] = {};

    tile_a.fetch(a, share.first_term);
    tile_b.fetch(b, share.first_term);
    for (int term = share.first_term, half = 0; term < share.end_term; term += TileA::DEPTH, half ^= 1) {
        tile_a.put(shared_a[half]);
        tile_b.put(shared_b[half]);
        __syncthreads();
        tile_a.fetch(a, term + TileA::DEPTH);
        tile_b.fetch(b, term + TileA::DEPTH);
#pragma unroll 2
        for (int quarter = 0; quarter < 4; ++quarter) {
            float left[N][4], right[N][4];
            TileA::read(shared_a[half], down, quarter, left);
            TileB::read(shared_b[half], across, quarter, right);
            UNROLLED(k, 4)
                UNROLLED(i, N)
                    UNROLLED(j, N) sums[i][j] = fmaf(left[i][k], right[j][k], sums[i][j]);
        }
    }

    float starts[N];
    UNROLLED(j, N) starts[j] = share.start(bias, share.first_column + TileB::position(across, j));
    UNROLLED(i, N) {
        int row = share.c_row(share.first_row + TileA::position(down, i));
        UNROLLED(j, N) {
            int column = share.first_column + TileB::position(across, j);
            if (TileB::ELEMENTS_ARE_TERMS) share.write(c, row, column, sums[i][j] + starts[j]);
            else if (j % 2 == 0)
                share.write_pair(c, row, column, sums[i][j] + starts[j], sums[i][j | 1] + starts[j | 1]);
        }
    }
}

#define KERNELS(name, FORM)                                                                                 \
    KERNEL f32_##name##_128x128(PRODUCT_PARAMETERS(float)) { multiply<FORM, 128>(a, b, bias, c, product); } \
    KERNEL f32_##name##_64x64(PRODUCT_PARAMETERS(float)) { multiply<FORM, 64>(a, b, bias, c, product); }

KERNELS(forward, FORWARD)
KERNELS(data_gradient, DATA_GRADIENT)
KERNELS(weight_gradient, WEIGHT_GRADIENT)
