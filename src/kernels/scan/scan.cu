// The selective scan, with its state in registers: four lanes share a channel, and each has four of its
// states. A model with more than 16 states takes them 16 at a time.
//
// Backward, a block runs forward once and leaves the state at the start of each chunk of steps. Then, from
// the last chunk, it recomputes that chunk's states into registers and walks back through them. Sums across
// channels go through shuffles and shared memory, and sums across blocks are left in parts: nothing is
// atomic.
#include "../common.cuh"

constexpr int LANES = 4, OWN = 4, STATES = LANES * OWN;
constexpr int SLAB = BLOCK / LANES, CHUNK = 16;

struct Scan {
    const float *u, *delta, *a, *b, *c, *d, *initial;
    int batch, time, channels, states;
};

// One thread's states of one channel of one sequence. What does not exist reads as 0.
struct Thread {
    const Scan& scan;
    int sequence, slab, channel, first_state;
    float a[OWN];

    INLINE Thread(const Scan& scan, int tile)
        : scan(scan), sequence(blockIdx.x % scan.batch), slab(blockIdx.x / scan.batch) {
        channel = slab * SLAB + threadIdx.x / LANES;
        first_state = tile + threadIdx.x % LANES * OWN;
        UNROLLED(s, OWN) a[s] = owns(s) ? scan.a[channel * scan.states + first_state + s] : 0.0f;
    }

    INLINE bool exists() const { return channel < scan.channels; }
    INLINE bool leads() const { return exists() && threadIdx.x % LANES == 0; }
    INLINE bool owns(int s) const { return exists() && first_state + s < scan.states; }

    // In [batch, time, channels], [batch, time, states] and [rows, channels, states].
    INLINE int at(int t) const { return (sequence * scan.time + t) * scan.channels + channel; }
    INLINE float per_channel(const float* values, int t) const { return exists() ? values[at(t)] : 0.0f; }
    INLINE float per_state(const float* values, int t, int s) const {
        return owns(s) ? values[(sequence * scan.time + t) * scan.states + first_state + s] : 0.0f;
    }
    INLINE int state_at(int row, int s) const {
        return (row * scan.channels + channel) * scan.states + first_state + s;
    }

    INLINE void load(float (&h)[OWN], const float* values, int row) const {
        UNROLLED(s, OWN) h[s] = owns(s) ? values[state_at(row, s)] : 0.0f;
    }

    INLINE void store(float* values, int row, const float (&h)[OWN]) const {
        UNROLLED(s, OWN)
            if (owns(s)) values[state_at(row, s)] = h[s];
    }

    INLINE float decay(float delta, int s) const { return expf(delta * a[s]); }

    INLINE void advance(float (&h)[OWN], int t) const {
        float delta = per_channel(scan.delta, t), inflow = delta * per_channel(scan.u, t);
        UNROLLED(s, OWN) h[s] = fmaf(decay(delta, s), h[s], inflow * per_state(scan.b, t, s));
    }
};

KERNEL selective_scan(float* __restrict__ y, float* __restrict__ last, Scan scan) {
    for (int tile = 0; tile == 0 || tile < scan.states; tile += STATES) {
        Thread thread(scan, tile);
        float h[OWN];
        thread.load(h, scan.initial, thread.sequence);
#pragma unroll 4
        for (int t = 0; t < scan.time; ++t) {
            thread.advance(h, t);
            float sum = 0;
            UNROLLED(s, OWN) sum = fmaf(h[s], thread.per_state(scan.c, t, s), sum);
            sum = lane_sum<1, LANES>(sum);
            if (thread.leads())
                y[thread.at(t)] =
                    sum + (tile == 0 ? scan.d[thread.channel] * scan.u[thread.at(t)] : y[thread.at(t)]);
        }
        thread.store(last, thread.sequence, h);
    }
}

// `da` and `dd` have a part for each sequence, `db` and `dc` one for each slab.
struct Gradients {
    float *du, *d_delta, *da, *db, *dc, *dd, *d_initial;
};

// `chunk_starts` is scratch memory of [batch, chunks, channels, states].
KERNEL selective_scan_backward(float* chunk_starts, const float* dy, const float* d_last, Scan scan,
                               Gradients out) {
    __shared__ float warp_sums[BLOCK / WARP][2][CHUNK * STATES];
    int chunks = (scan.time + CHUNK - 1) / CHUNK;
    for (int tile = 0; tile == 0 || tile < scan.states; tile += STATES) {
        Thread thread(scan, tile);
        float h[OWN], dh[OWN], da[OWN] = {}, dd = 0;
        thread.load(h, scan.initial, thread.sequence);
        for (int chunk = 0; chunk < chunks; ++chunk) {
            thread.store(chunk_starts, thread.sequence * chunks + chunk, h);
#pragma unroll 2
            for (int step = 0; step < CHUNK && chunk + 1 < chunks; ++step)
                thread.advance(h, chunk * CHUNK + step);
        }

        thread.load(dh, d_last, thread.sequence);
        for (int chunk = chunks - 1; chunk >= 0; --chunk) {
            float history[CHUNK][OWN];
            thread.load(h, chunk_starts, thread.sequence * chunks + chunk);
            UNROLLED(step, CHUNK) {
                UNROLLED(s, OWN) history[step][s] = h[s];
                if (chunk * CHUNK + step < scan.time) thread.advance(h, chunk * CHUNK + step);
            }
            UNROLLED(steps_back, CHUNK) {
                int step = CHUNK - 1 - steps_back, t = chunk * CHUNK + step;
                if (t >= scan.time) continue;
                float upstream = thread.per_channel(dy, t), u = thread.per_channel(scan.u, t),
                      delta = thread.per_channel(scan.delta, t);
                float d_inflow = 0, d_delta = 0;
                UNROLLED(s, OWN) {
                    float d_after = fmaf(upstream, thread.per_state(scan.c, t, s), dh[s]);
                    float db = lane_sum<LANES>(d_after * delta * u), dc = lane_sum<LANES>(upstream * h[s]);
                    if (threadIdx.x % WARP < LANES) {
                        int place = step * STATES + threadIdx.x % LANES * OWN + s;
                        warp_sums[threadIdx.x / WARP][0][place] = db,
                                                warp_sums[threadIdx.x / WARP][1][place] = dc;
                    }
                    h[s] = history[step][s];
                    dh[s] = d_after * thread.decay(delta, s);
                    d_inflow = fmaf(d_after, thread.per_state(scan.b, t, s), d_inflow);
                    d_delta = fmaf(dh[s] * h[s], thread.a[s], d_delta);
                    da[s] = fmaf(dh[s] * h[s], delta, da[s]);
                }
                d_inflow = lane_sum<1, LANES>(d_inflow), d_delta = lane_sum<1, LANES>(d_delta);
                dd = fmaf(upstream, u, dd);
                if (thread.leads()) {
                    int at = thread.at(t);
                    out.du[at] =
                        fmaf(d_inflow, delta, tile == 0 ? upstream * scan.d[thread.channel] : out.du[at]);
                    out.d_delta[at] = fmaf(d_inflow, u, d_delta) + (tile == 0 ? 0.0f : out.d_delta[at]);
                }
            }

            static_assert(CHUNK * STATES == BLOCK, "a thread for each step and state of the chunk");
            __syncthreads();
            int t = chunk * CHUNK + threadIdx.x / STATES, state = tile + threadIdx.x % STATES;
            if (t < scan.time && state < scan.states) {
                float db = 0, dc = 0;
                UNROLLED(warp, BLOCK / WARP)
                    db += warp_sums[warp][0][threadIdx.x], dc += warp_sums[warp][1][threadIdx.x];
                int at = (blockIdx.x * scan.time + t) * scan.states + state;
                out.db[at] = db, out.dc[at] = dc;
            }
            __syncthreads();
        }
        thread.store(out.d_initial, thread.sequence, dh);
        thread.store(out.da, thread.sequence, da);
        if (thread.leads()) out.dd[thread.sequence * scan.channels + thread.channel] = dd;
    }
}
