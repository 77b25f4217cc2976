// One operand's part of a step in shared memory: WIDTH rows or columns of C by 64 bytes of depth.
//
// Lines keep the direction that they have in global memory, so chunks are copied as they are. The chunks of a
// line are permuted by its number, which spreads every access of the kernels over all banks.
#pragma once
#include "product.cuh"

template <class T, class Operand, int WIDTH, int THREADS>
struct Tile {
    static constexpr bool ELEMENTS_ARE_TERMS = Operand::ELEMENTS_ARE_TERMS;
    static constexpr int CHUNK = 16 / sizeof(T);
    static constexpr int DEPTH = 4 * CHUNK;
    static constexpr int CHUNKS = 4 * WIDTH;
    static constexpr int LINE_CHUNKS = ELEMENTS_ARE_TERMS ? 4 : WIDTH / CHUNK;
    // The chunks that each thread copies, all at the same place in their lines.
    static constexpr int OWN = CHUNKS / THREADS;

    // Where a chunk lies in the tile.
    INLINE static int place(u32 line, u32 chunk) {
        int twist = LINE_CHUNKS == 4 ? line / 2 % 4 : sizeof(T) == 4 ? line % 4 * 2 : line % 8;
        return line * LINE_CHUNKS + (chunk ^ twist);
    }

    INLINE static u32 own_chunk() { return threadIdx.x % LINE_CHUNKS; }
    INLINE static u32 own_line(int own) { return threadIdx.x / LINE_CHUNKS + own * (THREADS / LINE_CHUNKS); }
    // A thread's lines are far enough apart to share one permutation.
    INLINE static int own_place(int own) { return place(own_line(0), own_chunk()) + own * THREADS; }

    Operand operand;
    // Whichever of the two does not run along the depth is worked out once.
    typename Operand::Line lines[OWN];
    typename Operand::Element element;

    INLINE Tile(const Operand& operand) : operand(operand) {
        if (ELEMENTS_ARE_TERMS) {
            UNROLLED(own, OWN) lines[own] = operand.line(operand.first() + own_line(own));
        } else {
            element = operand.element(operand.first() + own_chunk() * CHUNK);
        }
    }

    // Calls `copy(own, offset)` for each of this thread's chunks in the step that starts at `term`.
    template <class Copy>
    INLINE void for_each_chunk(int term, Copy copy) const {
        auto along = ELEMENTS_ARE_TERMS ? operand.element(term + own_chunk() * CHUNK) : element;
        UNROLLED(own, OWN) {
            copy(own,
                 operand.offset(ELEMENTS_ARE_TERMS ? lines[own] : operand.line(term + own_line(own)), along));
        }
    }
};
