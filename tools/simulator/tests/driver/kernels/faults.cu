// Kernels with a planted fault. Each is right when `faulty` is 0. They run as 2 blocks of 64 threads,
// with 128 written values in `in` and room for 128 in `out`.

#define PLANTED(name) extern "C" __global__ void name(const float* in, float* out, int faulty)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

PLANTED(global_overrun) { out[INDEX + faulty] = in[INDEX]; }

PLANTED(global_underrun) { out[INDEX] = in[(int)INDEX - faulty]; }

PLANTED(global_misaligned) {
    float2 pair = *reinterpret_cast<const float2*>(in + faulty);
    out[INDEX] = pair.x + pair.y;
}

PLANTED(global_unwritten) { out[INDEX] = (faulty ? out : in)[INDEX] + 1; }

PLANTED(race_between_blocks) { out[faulty ? threadIdx.x : INDEX] = INDEX; }

PLANTED(race_on_bytes) { reinterpret_cast<unsigned char*>(out)[INDEX >> faulty] = INDEX; }

PLANTED(global_race_in_block) {
    out[INDEX] = in[INDEX];
    if (!faulty) __syncthreads();
    if (threadIdx.x == 63) out[INDEX] += out[INDEX - 63];
}

// The last block to take a ticket reads what the others wrote.
__device__ unsigned tickets;
PLANTED(missing_fence) {
    if (threadIdx.x != 0) return;
    out[blockIdx.x] = in[blockIdx.x];
    if (!faulty) __threadfence();
    if (atomicInc(&tickets, gridDim.x - 1) == gridDim.x - 1) out[2] = __ldcg(out) + __ldcg(out + 1);
}

PLANTED(shared_overrun) {
    __shared__ float first[64], second[64];
    first[threadIdx.x + faulty] = in[INDEX];
    second[threadIdx.x] = 1;
    __syncthreads();
    out[INDEX] = first[63 - threadIdx.x] + second[63 - threadIdx.x];
}

// Only the second block forgets to write, so what the first one left must not count.
PLANTED(shared_unwritten) {
    __shared__ float tile[64];
    if (!faulty || INDEX != 70) tile[threadIdx.x] = in[INDEX];
    __syncthreads();
    out[INDEX] = tile[63 - threadIdx.x];
}

// Gives the right sum if the warps happen to run in order.
PLANTED(shared_read_after_write) {
    __shared__ float tile[64];
    tile[threadIdx.x] = in[INDEX];
    if (!faulty) __syncthreads();
    if (threadIdx.x >= 32) out[INDEX] = tile[threadIdx.x] + tile[threadIdx.x - 32];
}

// The writer is also the last reader, so the earlier readers must be remembered.
PLANTED(shared_write_after_read) {
    __shared__ float value;
    if (threadIdx.x == 63) value = in[0];
    __syncthreads();
    out[INDEX] = value;
    if (!faulty) __syncthreads();
    if (threadIdx.x == 63) value = in[1];
}

PLANTED(race_in_warp) {
    __shared__ float tile[64];
    tile[threadIdx.x] = in[INDEX];
    if (!faulty) __syncwarp();
    out[INDEX] = tile[threadIdx.x ^ 1];
}

PLANTED(local_unwritten) {
    float values[16];
    for (int i = 0; i < 16 - faulty; i++) values[i] = in[i];
    out[INDEX] = values[INDEX % 16];
}

PLANTED(local_overrun) {
    float values[16];
    for (int i = 0; i < 16; i++) values[i] = in[i];
    out[INDEX] = values[INDEX % 16 + faulty];
}

PLANTED(divergent_barrier) {
    if (threadIdx.x < 64 - 16 * faulty) __syncthreads();
    out[INDEX] = 0;
}

PLANTED(divergent_shuffle) {
    float value = in[INDEX];
    if (threadIdx.x % 32 < 16) value = __shfl_xor_sync(faulty ? 0xffffffff : 0xffff, value, 1);
    __syncthreads();
    out[INDEX] = value;
}

PLANTED(shuffle_from_exited_lane) {
    if (threadIdx.x >= 64 - faulty) return;
    out[INDEX] = __shfl_down_sync(0xffffffff, in[INDEX], 1);
}

PLANTED(trapped) {
    if (faulty) __trap();
}
