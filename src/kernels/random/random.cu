// Philox4x32-10, the same generator as on the CPU. Each thread makes one block of four words, for four
// elements.
#include "../common.cuh"

struct Words {
    u32 words[4];
};

struct PhiloxState {
    // In a CUDA graph, the replay's key and number, to which those below are added. Otherwise null.
    const u64* seed;
    u64 key, number;

    INLINE Words block(u32 index) const {
        u64 effective_key = seed ? seed[0] + key : key;
        u64 effective_number = seed ? seed[1] + number : number;
        u32 key_low = effective_key;
        u32 key_high = effective_key >> 32;
        u32 a = index;
        u32 b = 0;
        u32 c = effective_number;
        u32 d = effective_number >> 32;
        UNROLLED(round, 10) {
            u64 p = u64(0xD2511F53u) * a;
            u64 q = u64(0xCD9E8D57u) * c;
            a = u32(q >> 32) ^ b ^ key_low;
            b = q;
            c = u32(p >> 32) ^ d ^ key_high;
            d = p;
            key_low += 0x9E3779B9u;
            key_high += 0xBB67AE85u;
        }
        return {{a, b, c, d}};
    }
};

KERNEL write_seed(u64* seed, u64 key, u64 number) {
    if (threadIdx.x < 2) seed[threadIdx.x] = threadIdx.x == 0 ? key : number;
}

INLINE float to_unit_interval(u32 word, int bits) { return float(word >> (32 - bits)) / float(1 << bits); }

KERNEL sample(float* out, int count, PhiloxState draw, int is_normal, int bits) {
    int first = 4 * global_thread_index();
    if (first >= count) return;
    Words random = draw.block(global_thread_index());
    UNROLLED(lane, 4) {
        float value = to_unit_interval(random.words[lane], bits);
        if (is_normal) {
            // The Box-Muller transform, on words 0 and 1 or on words 2 and 3.
            float radius = sqrtf(-2 * logf(1 - to_unit_interval(random.words[lane & 2], 24)));
            float half_turns = 2 * to_unit_interval(random.words[lane | 1], 24);
            value = radius * (lane % 2 ? sinpif(half_turns) : cospif(half_turns));
        }
        if (first + lane < count) out[first + lane] = value;
    }
}

KERNEL integers(u64* out, int count, PhiloxState draw, u64 low, u64 choices) {
    int first = 2 * global_thread_index();
    if (first >= count) return;
    Words random = draw.block(global_thread_index());
    UNROLLED(lane, 2) {
        u64 fraction = random.words[2 * lane] | u64(random.words[2 * lane + 1]) << 32;
        if (first + lane < count) out[first + lane] = low + __umul64hi(fraction, choices);
    }
}

KERNEL dropout(float* y, const float* x, int count, PhiloxState draw, u32 threshold, float scale) {
    int first = 4 * global_thread_index();
    if (first >= count) return;
    Words random = draw.block(global_thread_index());
    auto apply_mask = [&](int lane, float value) {
        return random.words[lane] >> 8 >= threshold ? value * scale : 0.0f;
    };
    if (first + 4 <= count) {
        auto values = Floats<4>::load(x + first);
        UNROLLED(lane, 4) values[lane] = apply_mask(lane, values[lane]);
        values.store(y + first);
    } else {
        UNROLLED(lane, 3)
            if (first + lane < count) y[first + lane] = apply_mask(lane, x[first + lane]);
    }
}
