// One operand's tile for one K step, in shared memory: WIDTH rows or columns of C by 64 bytes of K.
//
// Lines keep the direction that they have in global memory, so chunks are copied as they are. Within a line,
// the chunks are swizzled (XORed with bits of the line's index), which keeps every access free of bank
// conflicts.
#pragma once
#include "problem.cuh"

template <class T, class Iterator, int WIDTH, int THREADS>
struct SharedTile {
    static constexpr bool K_MAJOR = Iterator::K_MAJOR;
    static constexpr int CHUNK = 16 / sizeof(T);
    static constexpr int K_STEP = 4 * CHUNK;
    static constexpr int CHUNKS = 4 * WIDTH;
    static constexpr int LINE_CHUNKS = K_MAJOR ? 4 : WIDTH / CHUNK;
    // A thread copies the same chunk of several lines.
    static constexpr int CHUNKS_PER_THREAD = CHUNKS / THREADS;

    // Where a chunk of a line lies in the tile, counted in chunks.
    INLINE static int swizzled_slot(u32 line, u32 chunk) {
        int swizzle = LINE_CHUNKS == 4 ? line / 2 % 4 : sizeof(T) == 4 ? line % 4 * 2 : line % 8;
        return line * LINE_CHUNKS + (chunk ^ swizzle);
    }

    INLINE static u32 thread_chunk() { return threadIdx.x % LINE_CHUNKS; }
    INLINE static u32 thread_line(int i) { return threadIdx.x / LINE_CHUNKS + i * (THREADS / LINE_CHUNKS); }
    // A thread's lines are far enough apart to share one swizzle.
    INLINE static int thread_slot(int i) {
        return swizzled_slot(thread_line(0), thread_chunk()) + i * THREADS;
    }

    Iterator iterator;
    // The half of the address that does not move along K: the lines if the operand is K-major, else the
    // element.
    typename Iterator::Line lines[CHUNKS_PER_THREAD];
    typename Iterator::Element element;

    INLINE SharedTile(const Iterator& iterator) : iterator(iterator) {
        if (K_MAJOR) {
            UNROLLED(i, CHUNKS_PER_THREAD) lines[i] = iterator.line(iterator.first() + thread_line(i));
        } else {
            element = iterator.element(iterator.first() + thread_chunk() * CHUNK);
        }
    }

    // Calls `copy(i, offset in global memory)` for this thread's `i`th chunk of the step that starts at `k`.
    template <class Copy>
    INLINE void for_each_chunk(int k, Copy copy) const {
        auto step_element = K_MAJOR ? iterator.element(k + thread_chunk() * CHUNK) : element;
        UNROLLED(i, CHUNKS_PER_THREAD) {
            copy(i, iterator.offset(K_MAJOR ? lines[i] : iterator.line(k + thread_line(i)), step_element));
        }
    }
};
