// The parts of convolution that are no matrix product: the depthwise kind, and undoing reflected padding.
// Activations are channels-last and the weight is [y, x, channel], so neighbouring threads take neighbouring
// channels.
#include "../common.cuh"

struct Axis {
    Divisor input, output, kernel, stride;
    int padding, dilation;

    // The input that a tap of an output reads, or a negative number for a zero.
    INLINE int source(int position, int tap, int reflect) const {
        int at = position * stride.value + tap * dilation - padding;
        if (reflect) return min(abs(at), input.value - 1 - (abs(at) - (input.value - 1)));
        return at < input.value ? at : -1;
    }

    // The output that reads an input through a tap, or a negative number if none does.
    INLINE int reader(int position, int tap) const {
        int at = position + padding - tap * dilation;
        return at >= 0 && stride.split(at) == 0 && at < output.value ? at : -1;
    }
};

struct Geometry {
    Axis down, across;
    Divisor channels;
    int reflect;
};

// The output from the input or, if `transposed`, the input's gradient from the output's.
KERNEL depthwise(float* out, const float* x, const float* weight, const float* bias, Geometry g,
                 int transposed, int count) {
    int image = thread_number();
    if (image >= count) return;
    int channel = g.channels.split(image);
    int column = (transposed ? g.across.input : g.across.output).split(image);
    int row = (transposed ? g.down.input : g.down.output).split(image);
    int height = (transposed ? g.down.output : g.down.input).value,
        width = (transposed ? g.across.output : g.across.input).value;
    float sum = bias ? bias[channel] : 0.0f;
    for (int tap_y = 0; tap_y < g.down.kernel.value; ++tap_y) {
        int y = transposed ? g.down.reader(row, tap_y) : g.down.source(row, tap_y, g.reflect);
        for (int tap_x = 0; tap_x < g.across.kernel.value && y >= 0; ++tap_x) {
            int at = transposed ? g.across.reader(column, tap_x) : g.across.source(column, tap_x, g.reflect);
            if (at < 0) continue;
            float factor = weight[(tap_y * g.across.kernel.value + tap_x) * g.channels.value + channel];
            sum = fmaf(x[((image * height + y) * width + at) * g.channels.value + channel], factor, sum);
        }
    }
    out[thread_number()] = sum;
}

// Writes [part, y, x, channel]: each part sums `chain` of the output's pixels.
KERNEL depthwise_weight_gradient(float* parts, const float* x, const float* upstream, Geometry g, int pixels,
                                 int chain, int count) {
    int part = thread_number();
    if (part >= count) return;
    int channel = g.channels.split(part), tap_x = g.across.kernel.split(part),
        tap_y = g.down.kernel.split(part);
    float sum = 0;
    for (int pixel = part * chain; pixel < min(pixels, (part + 1) * chain); ++pixel) {
        int image = pixel, column = g.across.output.split(image), row = g.down.output.split(image);
        int y = g.down.source(row, tap_y, g.reflect), at = g.across.source(column, tap_x, g.reflect);
        if (y < 0 || at < 0) continue;
        float input =
            x[((image * g.down.input.value + y) * g.across.input.value + at) * g.channels.value + channel];
        sum = fmaf(input, upstream[pixel * g.channels.value + channel], sum);
    }
    parts[thread_number()] = sum;
}

// The places of the padded axis that show one input: itself, and its mirror image in each border, or -1.
INLINE int shown_at(const Axis& axis, int position, int which) {
    int to_last = axis.input.value - 1 - position;
    if (which == 0) return axis.padding + position;
    if (which == 1) return position >= 1 && position <= axis.padding ? axis.padding - position : -1;
    return to_last >= 1 && to_last <= axis.padding ? axis.padding + axis.input.value - 1 + to_last : -1;
}

KERNEL fold_reflection(float* out, const float* padded, Geometry g, int count) {
    int image = thread_number();
    if (image >= count) return;
    int channel = g.channels.split(image), column = g.across.input.split(image),
        row = g.down.input.split(image);
    int height = g.down.input.value + 2 * g.down.padding, width = g.across.input.value + 2 * g.across.padding;
    float sum = 0;
    UNROLLED(down, 3)
        UNROLLED(across, 3) {
            int y = shown_at(g.down, row, down), x = shown_at(g.across, column, across);
            if (y >= 0 && x >= 0)
                sum += padded[((image * height + y) * width + x) * g.channels.value + channel];
        }
    out[thread_number()] = sum;
}
