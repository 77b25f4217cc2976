"""Runs `torch_bench.py` with more cases: ResNet-18's convolutions, a depthwise one, numpy's matmul, and the general ones."""

import numpy as np
import torch.nn.functional as F

import torch_bench
import torch_general
from floors import CONVOLUTIONS, Convolution
from torch_bench import forward_backward, leaf
from torch_timing import Case, Setup, Work


def convolution(c: Convolution) -> Case:
    def case(setup: Setup) -> Work:
        x = leaf(c.batch * setup.scale, c.inputs, c.height, c.width, layout=setup.layout)
        weight = leaf(c.outputs, c.inputs // c.groups, c.kernel, c.kernel, layout=setup.layout)
        return forward_backward(setup, lambda: F.conv2d(x, weight, None, c.stride, c.kernel // 2, 1, c.groups), [x, weight])

    return case


def numpy_matmul(_: Setup) -> Work:
    a, b = np.random.default_rng(0).standard_normal((2, 1024, 1024), dtype=np.float32)
    return lambda: a @ b


if __name__ == "__main__":
    for name, shape in CONVOLUTIONS.items():
        torch_bench.CASES.setdefault(name, convolution(shape))
    torch_bench.CASES["numpy_matmul"] = numpy_matmul
    torch_bench.LAYOUT_FREE.add("numpy_matmul")
    torch_bench.CASES |= torch_general.ON_IMAGES | torch_general.ON_SEQUENCES
    torch_bench.LAYOUT_FREE.update(torch_general.ON_SEQUENCES)
    torch_bench.main()
