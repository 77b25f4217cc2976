"""The work in each benchmark case: the direct algorithm's multiply-adds, or the bytes that must move."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Convolution:
    """A convolution that is padded by half its kernel."""

    batch: int
    inputs: int
    outputs: int
    height: int
    width: int
    kernel: int
    stride: int = 1
    groups: int = 1
    transposed: bool = False

    def pixels(self) -> int:
        return self.batch * -(-self.height // self.stride) * -(-self.width // self.stride)

    def multiply_adds(self) -> int:
        return self.pixels() * self.outputs * self.inputs // self.groups * self.kernel**2

    def bytes(self) -> int:
        inputs, weights = self.batch * self.inputs * self.height * self.width, self.multiply_adds() // self.pixels()
        return 4 * (inputs + weights + self.pixels() * self.outputs)


RESNET_18 = [(3, 64, 224, 7, 2), (64, 64, 56, 3, 1)] + [
    shape
    for narrow, side in [(64, 56), (128, 28), (256, 14)]
    for shape in [(narrow, 2 * narrow, side, 3, 2), (narrow, 2 * narrow, side, 1, 2), (2 * narrow, 2 * narrow, side // 2, 3, 1)]
]

CONVOLUTIONS = {
    "conv_stem": Convolution(90, 2, 32, 80, 60, 7),
    "conv_mid": Convolution(90, 32, 128, 26, 20, 5),
    "conv_deep": Convolution(90, 128, 512, 8, 6, 5),
    "conv_residual": Convolution(1, 256, 256, 16, 16, 3),
    # A transposed convolution does the work of the one that it is the transpose of.
    "conv_transpose": Convolution(1, 128, 256, 32, 32, 3, 2, transposed=True),
}
for batch in (1, 16):
    for inputs, outputs, side, kernel, stride in RESNET_18:
        name = f"resnet_b{batch}_{inputs}to{outputs}_k{kernel}"
        CONVOLUTIONS[name] = Convolution(batch, inputs, outputs, side, side, kernel, stride)
    CONVOLUTIONS[f"depthwise_b{batch}"] = Convolution(batch, 128, 128, 56, 56, 3, groups=128)

# Forward, for one frame or one 64x64 image. The first layer is apart: its input gets no gradient in training.
TRACKER, TRACKER_STEM = 153.8e6, 15.1e6
GENERATOR, GENERATOR_STEM = 2644e6, 38.5e6
CRITIC, CRITIC_STEM = 173.3e6, 3.1e6

# Multiply-adds and bytes.
WORK: dict[str, tuple[float, float]] = {
    "mambapupil_step": (90 * (3 * TRACKER - TRACKER_STEM), 0),
    # Each critic runs forward three times, passes one gradient through, and learns from two images.
    "cyclegan_step": (12 * GENERATOR - 2 * GENERATOR_STEM + 2 * (8 * CRITIC - 2 * CRITIC_STEM), 0),
    "mambapupil_infer": (45 * TRACKER, 0),
    "cyclegan_infer": (GENERATOR, 0),
    "matmul": (1024**3, 0),
    # Read twice and written once forward; two arrays read twice and one written backward.
    "batch_norm": (0, 8 * 4 * 90 * 32 * 80 * 60),
    "gru": (3 * 90 * 2 * 384 * (8192 + 128), 0),
    # For each state: an exponential of 12 operations, and 4 more forward and 9 backward.
    "scan": (2 * 1024 * 512 * 16 * (12 + 4 + 9), 0),
    "lsgan": (0, 3 * 4 * 16 * 30 * 30),
    "resnet18_infer": (1814e6, 0),
    "resnet18_infer_b16": (16 * 1814e6, 0),
    # For each token: four blocks with the causal half of their attention, and the head.
    "transformer_step": (3 * 8 * 128 * 256 * (4 * (12 * 256 + 128) + 1024), 0),
    "attention": (3 * 8 * 1024 * 1024 * 64, 0),
    "lstm": (3 * 32 * 64 * 8 * 256 * 256, 0),
    "layer_norm": (0, 5 * 4 * 4096 * 768),
    "softmax": (0, 5 * 4 * 4096 * 1024),
} | {name: (3 * c.multiply_adds(), 3 * c.bytes() if c.groups > 1 else 0) for name, c in CONVOLUTIONS.items()}
