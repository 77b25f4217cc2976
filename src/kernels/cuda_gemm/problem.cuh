// The addressing of an implicit GEMM: where each element of A, B and C lies. mod.rs explains the three
// operators, and the words line, chunk and K-major.
//
// A is always the im2col matrix of an activation: a line for each pixel, and an element for each tap and
// channel. `Divisor::split` gives a remainder and leaves the quotient in its argument, so a series of calls
// takes an index apart, innermost coordinate first.
#pragma once
#include "../common.cuh"

enum Operator { FPROP, DGRAD, WGRAD };

constexpr int MAX_PHASES = 4;
// In the place of an offset that is out of bounds: a load gives zeros, and a store is skipped.
constexpr int NO_OFFSET = -1;

// launch.rs fills these three structs, and problem.rs describes their fields.
struct PatchAxis {
    Divisor pixels, taps;
    int source_len, origin, stride, dilation;
};

struct Phase {
    PatchAxis vertical, horizontal;
    int b_offset, c_offset;
};

struct Params {
    Phase phases[MAX_PHASES];
    Divisor channels;
    int images, reflect;
    int lda, a_batch_stride;
    int b_rows, ldb, b_tap_y_stride, b_tap_x_stride, b_batch_stride;
    int columns, wgrad_rows;
    int c_image_stride, c_y_stride, ldc, c_batch_stride, c_split_stride, c_pairs_aligned;
    Divisor column_tiles, row_tiles, phase_count, splits;
    int k_per_split;
};

#define GEMM_PARAMETERS(T) const T *a, const T *b, const float *bias, float *c, Params params

// One threadblock's work, decoded from its index: a tile of C in one phase of one GEMM of the batch, over one
// split of K.
template <Operator OPERATOR>
struct BlockTile {
    const Params& params;
    Phase phase;
    int batch_index, split_index, first_row, first_column, rows, k_begin, k_end;

    INLINE BlockTile(const Params& params, int tile_rows, int tile_columns)
        : params(params), phase(params.phases[0]) {
        batch_index = blockIdx.x;
        first_column = params.column_tiles.split(batch_index) * tile_columns;
        first_row = params.row_tiles.split(batch_index) * tile_rows;
        int phase_index = params.phase_count.split(batch_index);
        split_index = params.splits.split(batch_index);
        if (OPERATOR == DGRAD) {
            // Constant indices only: a variable one would copy the parameters to local memory.
            UNROLLED(other, MAX_PHASES)
                if (other == phase_index) phase = params.phases[other];
        }
        int pixels = params.images * phase.vertical.pixels.value * phase.horizontal.pixels.value;
        int patch_len = phase.vertical.taps.value * phase.horizontal.taps.value * params.channels.value;
        rows = OPERATOR == WGRAD ? min(patch_len, params.wgrad_rows) : pixels;
        k_begin = split_index * params.k_per_split;
        k_end = k_begin + min((OPERATOR == WGRAD ? pixels : patch_len) - k_begin, params.k_per_split);
    }

    // The bias of a column. Only the first split adds it.
    INLINE float bias_at(const float* bias, int column) const {
        return bias && split_index == 0 && column < params.columns
                   ? bias[batch_index * params.columns + column]
                   : 0.0f;
    }

    INLINE int c_row_offset(int row) const {
        if (row >= rows) return NO_OFFSET;
        int offset =
            split_index * params.c_split_stride + batch_index * params.c_batch_stride + phase.c_offset;
        if (OPERATOR != DGRAD) return offset + row * params.ldc;
        int x = phase.horizontal.pixels.split(row);
        int y = phase.vertical.pixels.split(row);
        return offset + row * params.c_image_stride + y * params.c_y_stride + x * params.ldc;
    }

    INLINE void store(float* c, int row_offset, int column, float value) const {
        if (row_offset != NO_OFFSET && column < params.columns) c[row_offset + column] = value;
    }

    // `column` is even.
    INLINE void store_pair(float* c, int row_offset, int column, float first, float second) const {
        if (!params.c_pairs_aligned) {
            store(c, row_offset, column, first);
            store(c, row_offset, column + 1, second);
        } else if (row_offset != NO_OFFSET && column < params.columns) {
            Floats<2>{{first, second}}.store(c + row_offset + column);
        }
    }
};

// The coordinates of an element in a patch.
struct Tap {
    int y, x, channel;
};

template <Operator OPERATOR>
INLINE Tap tap_of(const BlockTile<OPERATOR>& block, int element) {
    int channel = block.params.channels.split(element);
    int x = block.phase.horizontal.taps.split(element);
    return {element, x, channel};
}

// An iterator gives the offset in global memory of an element of a line. It does so in two halves, `line` and
// `element`, so that the half that does not move along K is computed only once. `offset` joins them.
// Coordinates are unsigned until they are known to be in bounds, since they may wrap around before that.
template <Operator OPERATOR>
struct IteratorA {
    static constexpr bool K_MAJOR = OPERATOR != WGRAD;
    const BlockTile<OPERATOR>& block;

    struct Line {
        bool valid;
        // The rows of all earlier images, and the position of the patch's first tap.
        u32 image_top, y, x;
    };
    struct Element {
        bool valid;
        u32 y, x, channel;
    };

    INLINE int first() const { return block.first_row; }

    INLINE Line line(int pixel) const {
        const PatchAxis &vertical = block.phase.vertical, &horizontal = block.phase.horizontal;
        bool valid = pixel < (K_MAJOR ? block.rows : block.k_end);
        u32 x = horizontal.pixels.split(pixel);
        u32 y = vertical.pixels.split(pixel);
        return {valid, u32(pixel) * vertical.source_len, y * vertical.stride + vertical.origin,
                x * horizontal.stride + horizontal.origin};
    }

    INLINE Element element(int element) const {
        Tap tap = tap_of(block, element);
        return {element < (K_MAJOR ? block.k_end : block.rows), u32(tap.y) * block.phase.vertical.dilation,
                u32(tap.x) * block.phase.horizontal.dilation,
                u32(block.batch_index * block.params.a_batch_stride + tap.channel)};
    }

    // Mirrors a position in the padding into the image, if the padding is reflected.
    INLINE u32 reflected(u32 position, u32 len) const {
        if (OPERATOR == DGRAD || !block.params.reflect) return position;
        u32 inside = max(int(position), int(-position));
        return min(inside, 2 * (len - 1) - inside);
    }

    INLINE int offset(const Line& line, const Element& element) const {
        u32 height = block.phase.vertical.source_len, width = block.phase.horizontal.source_len;
        u32 y = reflected(line.y + element.y, height);
        u32 x = reflected(line.x + element.x, width);
        bool valid = line.valid & element.valid & (y < height) & (x < width);
        return valid ? int(((line.image_top + y) * width + x) * block.params.lda + element.channel)
                     : NO_OFFSET;
    }
};

template <Operator OPERATOR>
struct IteratorB {
    static constexpr bool K_MAJOR = OPERATOR == DGRAD;
    const BlockTile<OPERATOR>& block;

    struct Line {
        bool valid;
        u32 offset;
    };
    using Element = Line;

    INLINE int first() const { return block.first_column; }

    INLINE Line line(int line) const {
        const Params& params = block.params;
        int end = K_MAJOR ? params.columns : min(block.k_end, params.b_rows);
        return {line < end,
                u32(line) * params.ldb + block.batch_index * params.b_batch_stride + block.phase.b_offset};
    }

    INLINE Element element(int element) const {
        if (!K_MAJOR) return {element < block.params.columns, u32(element)};
        Tap tap = tap_of(block, element);
        u32 offset =
            u32(tap.y) * block.params.b_tap_y_stride + u32(tap.x) * block.params.b_tap_x_stride + tap.channel;
        return {element < block.k_end, offset};
    }

    INLINE int offset(const Line& line, const Element& element) const {
        return line.valid & element.valid ? int(line.offset + element.offset) : NO_OFFSET;
    }
};
