// target: sm_80
#include "tensor_core.cuh"

TENSOR_KERNELS(float, tf32)
