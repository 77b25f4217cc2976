// The selective scan, with its state in registers. Four lanes share a channel, and each holds four of its
// states. A model with more than 16 states is processed in tiles of 16.
//
// In the backward kernel a block first runs forward, and stores a checkpoint of the state at the start of
// each chunk of steps. Then, from the last chunk to the first, it recomputes that chunk's states into
// registers and propagates the gradients back through them. Sums across channels use shuffles and shared
// memory, and sums across blocks are written as partial sums, so nothing is atomic.
#include "../common.cuh"

constexpr int LANES_PER_CHANNEL = 4, THREAD_STATES = 4, TILE_STATES = LANES_PER_CHANNEL * THREAD_STATES;
constexpr int CHANNEL_BLOCK = BLOCK / LANES_PER_CHANNEL, CHUNK_STEPS = 16;

struct Scan {
    const float *u, *delta, *a, *b, *c, *d, *initial;
    int batch, time, channels, states;
};

// One thread's states of one channel of one sequence. Channels and states that are out of range read as 0.
struct Thread {
    const Scan& scan;
    int sequence, channel_block, channel, first_state;
    float a[THREAD_STATES];

    INLINE Thread(const Scan& scan, int tile)
        : scan(scan), sequence(blockIdx.x % scan.batch), channel_block(blockIdx.x / scan.batch) {
        channel = channel_block * CHANNEL_BLOCK + threadIdx.x / LANES_PER_CHANNEL;
        first_state = tile + threadIdx.x % LANES_PER_CHANNEL * THREAD_STATES;
        UNROLLED(s, THREAD_STATES)
            a[s] = has_state(s) ? scan.a[channel * scan.states + first_state + s] : 0.0f;
    }

    INLINE bool has_channel() const { return channel < scan.channels; }
    INLINE bool is_channel_leader() const { return has_channel() && threadIdx.x % LANES_PER_CHANNEL == 0; }
    INLINE bool has_state(int s) const { return has_channel() && first_state + s < scan.states; }

    // `offset` and `per_channel` index [batch, time, channels], `per_state` indexes [batch, time, states],
    // and `state_offset` indexes [rows, channels, states].
    INLINE int offset(int t) const { return (sequence * scan.time + t) * scan.channels + channel; }
    INLINE float per_channel(const float* values, int t) const {
        return has_channel() ? values[offset(t)] : 0.0f;
    }
    INLINE float per_state(const float* values, int t, int s) const {
        return has_state(s) ? values[(sequence * scan.time + t) * scan.states + first_state + s] : 0.0f;
    }
    INLINE int state_offset(int row, int s) const {
        return (row * scan.channels + channel) * scan.states + first_state + s;
    }

    INLINE void load(float (&h)[THREAD_STATES], const float* values, int row) const {
        UNROLLED(s, THREAD_STATES) h[s] = has_state(s) ? values[state_offset(row, s)] : 0.0f;
    }

    INLINE void store(float* values, int row, const float (&h)[THREAD_STATES]) const {
        UNROLLED(s, THREAD_STATES)
            if (has_state(s)) values[state_offset(row, s)] = h[s];
    }

    INLINE float decay(float delta, int s) const { return expf(delta * a[s]); }

    INLINE void step_forward(float (&h)[THREAD_STATES], int t) const {
        float delta = per_channel(scan.delta, t);
        float delta_u = delta * per_channel(scan.u, t);
        UNROLLED(s, THREAD_STATES) h[s] = fmaf(decay(delta, s), h[s], delta_u * per_state(scan.b, t, s));
    }
};

KERNEL selective_scan(float* __restrict__ y, float* __restrict__ last, Scan scan) {
    for (int tile = 0; tile == 0 || tile < scan.states; tile += TILE_STATES) {
        Thread thread(scan, tile);
        float h[THREAD_STATES];
        thread.load(h, scan.initial, thread.sequence);
#pragma unroll 4
        for (int t = 0; t < scan.time; ++t) {
            thread.step_forward(h, t);
            float sum = 0;
            UNROLLED(s, THREAD_STATES) sum = fmaf(h[s], thread.per_state(scan.c, t, s), sum);
            sum = lane_sum<1, LANES_PER_CHANNEL>(sum);
            if (thread.is_channel_leader())
                y[thread.offset(t)] = sum + (tile == 0 ? scan.d[thread.channel] * scan.u[thread.offset(t)]
                                                       : y[thread.offset(t)]);
        }
        thread.store(last, thread.sequence, h);
    }
}

// `da` and `dd` hold a partial sum for each sequence, `db` and `dc` one for each channel block.
struct Gradients {
    float *du, *d_delta, *da, *db, *dc, *dd, *d_initial;
};

// `checkpoints` is scratch memory of [batch, chunks, channels, states].
KERNEL selective_scan_backward(float* checkpoints, const float* dy, const float* d_last, Scan scan,
                               Gradients out) {
    __shared__ float warp_sums[BLOCK / WARP][2][CHUNK_STEPS * TILE_STATES];
    int chunks = (scan.time + CHUNK_STEPS - 1) / CHUNK_STEPS;
    for (int tile = 0; tile == 0 || tile < scan.states; tile += TILE_STATES) {
        Thread thread(scan, tile);
        float h[THREAD_STATES];
        float dh[THREAD_STATES];
        float da[THREAD_STATES] = {};
        float dd = 0;
        thread.load(h, scan.initial, thread.sequence);
        for (int chunk = 0; chunk < chunks; ++chunk) {
            thread.store(checkpoints, thread.sequence * chunks + chunk, h);
#pragma unroll 2
            for (int step = 0; step < CHUNK_STEPS && chunk + 1 < chunks; ++step)
                thread.step_forward(h, chunk * CHUNK_STEPS + step);
        }

        thread.load(dh, d_last, thread.sequence);
        for (int chunk = chunks - 1; chunk >= 0; --chunk) {
            float history[CHUNK_STEPS][THREAD_STATES];
            thread.load(h, checkpoints, thread.sequence * chunks + chunk);
            UNROLLED(step, CHUNK_STEPS) {
                UNROLLED(s, THREAD_STATES) history[step][s] = h[s];
                if (chunk * CHUNK_STEPS + step < scan.time)
                    thread.step_forward(h, chunk * CHUNK_STEPS + step);
            }
            UNROLLED(steps_back, CHUNK_STEPS) {
                int step = CHUNK_STEPS - 1 - steps_back;
                int t = chunk * CHUNK_STEPS + step;
                if (t >= scan.time) continue;
                float upstream = thread.per_channel(dy, t);
                float u = thread.per_channel(scan.u, t);
                float delta = thread.per_channel(scan.delta, t);
                float d_delta_u = 0;
                float d_delta = 0;
                UNROLLED(s, THREAD_STATES) {
                    float d_after = fmaf(upstream, thread.per_state(scan.c, t, s), dh[s]);
                    float db = lane_sum<LANES_PER_CHANNEL>(d_after * delta * u);
                    float dc = lane_sum<LANES_PER_CHANNEL>(upstream * h[s]);
                    if (threadIdx.x % WARP < LANES_PER_CHANNEL) {
                        int slot = step * TILE_STATES + threadIdx.x % LANES_PER_CHANNEL * THREAD_STATES + s;
                        warp_sums[threadIdx.x / WARP][0][slot] = db;
                        warp_sums[threadIdx.x / WARP][1][slot] = dc;
                    }
                    h[s] = history[step][s];
                    dh[s] = d_after * thread.decay(delta, s);
                    d_delta_u = fmaf(d_after, thread.per_state(scan.b, t, s), d_delta_u);
                    d_delta = fmaf(dh[s] * h[s], thread.a[s], d_delta);
                    da[s] = fmaf(dh[s] * h[s], delta, da[s]);
                }
                d_delta_u = lane_sum<1, LANES_PER_CHANNEL>(d_delta_u);
                d_delta = lane_sum<1, LANES_PER_CHANNEL>(d_delta);
                dd = fmaf(upstream, u, dd);
                if (thread.is_channel_leader()) {
                    int offset = thread.offset(t);
                    out.du[offset] = fmaf(d_delta_u, delta,
                                          tile == 0 ? upstream * scan.d[thread.channel] : out.du[offset]);
                    out.d_delta[offset] =
                        fmaf(d_delta_u, u, d_delta) + (tile == 0 ? 0.0f : out.d_delta[offset]);
                }
            }

            static_assert(CHUNK_STEPS * TILE_STATES == BLOCK,
                          "a thread for each step and state of the chunk");
            __syncthreads();
            int t = chunk * CHUNK_STEPS + threadIdx.x / TILE_STATES;
            int state = tile + threadIdx.x % TILE_STATES;
            if (t < scan.time && state < scan.states) {
                float db = 0;
                float dc = 0;
                UNROLLED(warp, BLOCK / WARP) {
                    db += warp_sums[warp][0][threadIdx.x];
                    dc += warp_sums[warp][1][threadIdx.x];
                }
                int offset = (blockIdx.x * scan.time + t) * scan.states + state;
                out.db[offset] = db;
                out.dc[offset] = dc;
            }
            __syncthreads();
        }
        thread.store(out.d_initial, thread.sequence, dh);
        thread.store(out.da, thread.sequence, da);
        if (thread.is_channel_leader()) out.dd[thread.sequence * scan.channels + thread.channel] = dd;
    }
}
