// The parts of convolution that are not a GEMM: the depthwise kind, and the gradient of reflected padding.
// Activations are channels-last and the weight is [y, x, channel], so neighbouring threads take neighbouring
// channels.
#include "../common.cuh"

struct Axis {
    Divisor input, output, kernel, stride;
    int padding, dilation;

    // The input that a tap of an output reads, or a negative number for a zero.
    INLINE int input_at(int position, int tap, int reflect) const {
        int at = position * stride.value + tap * dilation - padding;
        if (reflect) return min(abs(at), input.value - 1 - (abs(at) - (input.value - 1)));
        return at < input.value ? at : -1;
    }

    // The output that reads an input through a tap, or a negative number if none does.
    INLINE int output_at(int position, int tap) const {
        int at = position + padding - tap * dilation;
        return at >= 0 && stride.split(at) == 0 && at < output.value ? at : -1;
    }
};

struct Geometry {
    Axis y, x;
    Divisor channels;
    int reflect;
};

// The output from the input or, if `transposed`, the input's gradient from the output's.
// A thread computes one element. Each `split` takes one coordinate off its number, until the image is left.
KERNEL depthwise(float* out, const float* x, const float* weight, const float* bias, Geometry g,
                 int transposed, int count) {
    int image = global_thread_index();
    if (image >= count) return;
    int channel = g.channels.split(image);
    int column = (transposed ? g.x.input : g.x.output).split(image);
    int row = (transposed ? g.y.input : g.y.output).split(image);
    int height = (transposed ? g.y.output : g.y.input).value;
    int width = (transposed ? g.x.output : g.x.input).value;
    float sum = bias ? bias[channel] : 0.0f;
    for (int tap_y = 0; tap_y < g.y.kernel.value; ++tap_y) {
        int y = transposed ? g.y.output_at(row, tap_y) : g.y.input_at(row, tap_y, g.reflect);
        for (int tap_x = 0; tap_x < g.x.kernel.value && y >= 0; ++tap_x) {
            int at = transposed ? g.x.output_at(column, tap_x) : g.x.input_at(column, tap_x, g.reflect);
            if (at < 0) continue;
            float tap_weight = weight[(tap_y * g.x.kernel.value + tap_x) * g.channels.value + channel];
            sum = fmaf(x[((image * height + y) * width + at) * g.channels.value + channel], tap_weight, sum);
        }
    }
    out[global_thread_index()] = sum;
}

// Writes partial gradients as [part, y, x, channel]. Each sums over `part_len` pixels of the output.
KERNEL depthwise_weight_gradient(float* parts, const float* x, const float* upstream, Geometry g, int pixels,
                                 int part_len, int count) {
    int part = global_thread_index();
    if (part >= count) return;
    int channel = g.channels.split(part);
    int tap_x = g.x.kernel.split(part);
    int tap_y = g.y.kernel.split(part);
    float sum = 0;
    for (int pixel = part * part_len; pixel < min(pixels, (part + 1) * part_len); ++pixel) {
        int image = pixel;
        int column = g.x.output.split(image);
        int row = g.y.output.split(image);
        int y = g.y.input_at(row, tap_y, g.reflect);
        int at = g.x.input_at(column, tap_x, g.reflect);
        if (y < 0 || at < 0) continue;
        float input = x[((image * g.y.input.value + y) * g.x.input.value + at) * g.channels.value + channel];
        sum = fmaf(input, upstream[pixel * g.channels.value + channel], sum);
    }
    parts[global_thread_index()] = sum;
}

// An input position occurs up to three times on the padded axis: as itself (`which` is 0), and mirrored in
// the first border (1) or the last (2). Gives that padded position, or -1 if there is none.
INLINE int padded_position(const Axis& axis, int position, int which) {
    int to_last = axis.input.value - 1 - position;
    if (which == 0) return axis.padding + position;
    if (which == 1) return position >= 1 && position <= axis.padding ? axis.padding - position : -1;
    return to_last >= 1 && to_last <= axis.padding ? axis.padding + axis.input.value - 1 + to_last : -1;
}

// Each thread gathers the copies of one input element, so no atomics are needed.
KERNEL fold_reflection(float* out, const float* padded, Geometry g, int count) {
    int image = global_thread_index();
    if (image >= count) return;
    int channel = g.channels.split(image);
    int column = g.x.input.split(image);
    int row = g.y.input.split(image);
    int height = g.y.input.value + 2 * g.y.padding, width = g.x.input.value + 2 * g.x.padding;
    float sum = 0;
    UNROLLED(copy_y, 3)
        UNROLLED(copy_x, 3) {
            int y = padded_position(g.y, row, copy_y), x = padded_position(g.x, column, copy_x);
            if (y >= 0 && x >= 0)
                sum += padded[((image * height + y) * width + x) * g.channels.value + channel];
        }
    out[global_thread_index()] = sum;
}
