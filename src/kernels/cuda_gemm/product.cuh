// A convolution or a matmul as C = A B, with no im2col buffer: where each element of A, B and C lies.
//
// An operand is a table of lines whose elements lie next to each other, and is read in chunks of 16 bytes.
// A is always the patches of an activation: a line for each pixel, an element for each tap and channel.
// A matrix is an image of one row with a kernel of one tap. There are three forms:
//
//   form             rows of C       depth           lines of B
//   FORWARD          pixels          taps, channels  along the depth
//   DATA_GRADIENT    pixels          taps, channels  along the columns
//   WEIGHT_GRADIENT  taps, channels  pixels          along the depth
//
// The data gradient of a strided convolution is one dense convolution for each phase of the stride, each with
// the taps that reach that phase, so no inserted zero is multiplied.
#pragma once
#include "../common.cuh"

enum Form { FORWARD, DATA_GRADIENT, WEIGHT_GRADIENT };

constexpr int MAX_PHASES = 4;
// In the place of an offset: a zero, or nothing to write.
constexpr int NOWHERE = -1;

// The structs that the host fills are described in mod.rs.
struct Side {
    Divisor pixels, taps;
    int source, origin, stride, step;
};

struct Phase {
    Side down, across;
    int b_offset, c_offset;
};

struct Product {
    Phase phases[MAX_PHASES];
    Divisor channels;
    int images, reflect;
    int a_pixel, a_instance;
    int b_lines, b_line, b_tap_down, b_tap_across, b_instance;
    int columns, most_rows;
    int c_image, c_down, c_across, c_instance, c_slice, c_paired;
    Divisor column_tiles, row_tiles, phase_count, slices;
    int slice_depth;
};

#define PRODUCT_PARAMETERS(T) const T *a, const T *b, const float *bias, float *c, Product product

// One block's share: a tile of C, and a slice of its sum.
template <Form FORM>
struct Share {
    const Product& product;
    Phase phase;
    int instance, slice, first_row, first_column, rows, first_term, end_term;

    INLINE Share(const Product& product, int tile_rows, int tile_columns)
        : product(product), phase(product.phases[0]) {
        instance = blockIdx.x;
        first_column = product.column_tiles.split(instance) * tile_columns;
        first_row = product.row_tiles.split(instance) * tile_rows;
        int which = product.phase_count.split(instance);
        slice = product.slices.split(instance);
        if (FORM == DATA_GRADIENT) {
            UNROLLED(other, MAX_PHASES)
                if (other == which) phase = product.phases[other];
        }
        int pixels = product.images * phase.down.pixels.value * phase.across.pixels.value;
        int patch = phase.down.taps.value * phase.across.taps.value * product.channels.value;
        rows = FORM == WEIGHT_GRADIENT ? min(patch, product.most_rows) : pixels;
        first_term = slice * product.slice_depth;
        end_term =
            first_term + min((FORM == WEIGHT_GRADIENT ? pixels : patch) - first_term, product.slice_depth);
    }

    // What the sums of a column start from.
    INLINE float start(const float* bias, int column) const {
        return bias && slice == 0 && column < product.columns ? bias[instance * product.columns + column]
                                                              : 0.0f;
    }

    INLINE int c_row(int row) const {
        if (row >= rows) return NOWHERE;
        int offset = slice * product.c_slice + instance * product.c_instance + phase.c_offset;
        if (FORM != DATA_GRADIENT) return offset + row * product.c_across;
        int x = phase.across.pixels.split(row), y = phase.down.pixels.split(row);
        return offset + row * product.c_image + y * product.c_down + x * product.c_across;
    }

    INLINE void write(float* c, int row_offset, int column, float value) const {
        if (row_offset != NOWHERE && column < product.columns) c[row_offset + column] = value;
    }

    // `column` is even.
    INLINE void write_pair(float* c, int row_offset, int column, float first, float second) const {
        if (!product.c_paired) {
            write(c, row_offset, column, first);
            write(c, row_offset, column + 1, second);
        } else if (row_offset != NOWHERE && column < product.columns) {
            Floats<2>{{first, second}}.store(c + row_offset + column);
        }
    }
};

struct Tap {
    int y, x, channel;
};

template <Form FORM>
INLINE Tap tap_of(const Share<FORM>& share, int element) {
    int channel = share.product.channels.split(element), x = share.phase.across.taps.split(element);
    return {element, x, channel};
}

// Offsets are unsigned while they may belong to nothing, where they can wrap.
template <Form FORM>
struct OperandA {
    static constexpr bool ELEMENTS_ARE_TERMS = FORM != WEIGHT_GRADIENT;
    const Share<FORM>& share;

    struct Line {
        bool exists;
        u32 top, y, x;
    };
    struct Element {
        bool exists;
        u32 y, x, channel;
    };

    INLINE int first() const { return share.first_row; }

    INLINE Line line(int pixel) const {
        const Side &down = share.phase.down, &across = share.phase.across;
        bool exists = pixel < (ELEMENTS_ARE_TERMS ? share.rows : share.end_term);
        u32 x = across.pixels.split(pixel), y = down.pixels.split(pixel);
        return {exists, u32(pixel) * down.source, y * down.stride + down.origin,
                x * across.stride + across.origin};
    }

    INLINE Element element(int element) const {
        Tap tap = tap_of(share, element);
        return {element < (ELEMENTS_ARE_TERMS ? share.end_term : share.rows),
                u32(tap.y) * share.phase.down.step, u32(tap.x) * share.phase.across.step,
                u32(share.instance * share.product.a_instance + tap.channel)};
    }

    INLINE u32 source(u32 position, u32 len) const {
        if (FORM == DATA_GRADIENT || !share.product.reflect) return position;
        u32 inside = max(int(position), int(-position));
        return min(inside, 2 * (len - 1) - inside);
    }

    INLINE int offset(const Line& line, const Element& element) const {
        u32 height = share.phase.down.source, width = share.phase.across.source;
        u32 y = source(line.y + element.y, height), x = source(line.x + element.x, width);
        bool exists = line.exists & element.exists & (y < height) & (x < width);
        return exists ? int(((line.top + y) * width + x) * share.product.a_pixel + element.channel) : NOWHERE;
    }
};

template <Form FORM>
struct OperandB {
    static constexpr bool ELEMENTS_ARE_TERMS = FORM == DATA_GRADIENT;
    const Share<FORM>& share;

    struct Line {
        bool exists;
        u32 offset;
    };
    using Element = Line;

    INLINE int first() const { return share.first_column; }

    INLINE Line line(int line) const {
        const Product& product = share.product;
        int end = ELEMENTS_ARE_TERMS ? product.columns : min(share.end_term, product.b_lines);
        return {line < end,
                u32(line) * product.b_line + share.instance * product.b_instance + share.phase.b_offset};
    }

    INLINE Element element(int element) const {
        if (!ELEMENTS_ARE_TERMS) return {element < share.product.columns, u32(element)};
        Tap tap = tap_of(share, element);
        u32 offset =
            u32(tap.y) * share.product.b_tap_down + u32(tap.x) * share.product.b_tap_across + tap.channel;
        return {element < share.end_term, offset};
    }

    INLINE int offset(const Line& line, const Element& element) const {
        return line.exists & element.exists ? int(line.offset + element.offset) : NOWHERE;
    }
};
