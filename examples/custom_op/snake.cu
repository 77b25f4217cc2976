// `cargo xtask ptx` compiles this to snake.ptx. In your own crate, use `nvcc --ptx -arch=compute_61
// snake.cu`.

extern "C" __global__ void snake(float* y, const float* x, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = x[i] + sinf(x[i]) * sinf(x[i]);
}
