// Philox4x32-10, as in device/random.rs. A thread makes one block of four words, for four elements.
#include "../common.cuh"

struct Words {
    u32 words[4];
};

struct Draw {
    // In a captured step, the key and number that this draw counts from; else null.
    const u64* seed;
    u64 key, number;

    INLINE Words block(u32 index) const {
        u64 whole_key = seed ? seed[0] + key : key, whole_number = seed ? seed[1] + number : number;
        u32 low = whole_key, high = whole_key >> 32;
        u32 a = index, b = 0, c = whole_number, d = whole_number >> 32;
        UNROLLED(round, 10) {
            u64 p = u64(0xD2511F53u) * a, q = u64(0xCD9E8D57u) * c;
            a = u32(q >> 32) ^ b ^ low, b = q, c = u32(p >> 32) ^ d ^ high, d = p;
            low += 0x9E3779B9u, high += 0xBB67AE85u;
        }
        return {{a, b, c, d}};
    }
};

KERNEL write_seed(u64* seed, u64 key, u64 number) {
    if (threadIdx.x < 2) seed[threadIdx.x] = threadIdx.x == 0 ? key : number;
}

INLINE float unit(u32 word, int bits) { return float(word >> (32 - bits)) / float(1 << bits); }

KERNEL sample(float* out, int count, Draw draw, int normal, int bits) {
    int first = 4 * thread_number();
    if (first >= count) return;
    Words random = draw.block(thread_number());
    UNROLLED(lane, 4) {
        float value = unit(random.words[lane], bits);
        if (normal) {
            float radius = sqrtf(-2 * logf(1 - unit(random.words[lane & 2], 24)));
            float half_turns = 2 * unit(random.words[lane | 1], 24);
            value = radius * (lane % 2 ? sinpif(half_turns) : cospif(half_turns));
        }
        if (first + lane < count) out[first + lane] = value;
    }
}

KERNEL dropout(float* y, const float* x, int count, Draw draw, u32 threshold, float scale) {
    int first = 4 * thread_number();
    if (first >= count) return;
    Words random = draw.block(thread_number());
    auto dropped = [&](int lane, float value) {
        return random.words[lane] >> 8 >= threshold ? value * scale : 0.0f;
    };
    if (first + 4 <= count) {
        auto values = Floats<4>::load(x + first);
        UNROLLED(lane, 4) values[lane] = dropped(lane, values[lane]);
        values.store(y + first);
    } else {
        UNROLLED(lane, 3)
            if (first + lane < count) y[first + lane] = dropped(lane, x[first + lane]);
    }
}
