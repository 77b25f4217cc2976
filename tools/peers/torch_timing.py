"""The modes in which PyTorch can run a case, and how one is timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

import torch

Work = Callable[[], object]
Layout = torch.memory_format
Arguments = ParamSpec("Arguments")
Output = TypeVar("Output")

MODES = ("eager", "graph", "compile", "compile+graph")
# The warm-up is as long as that of our criterion benchmarks.
WARM_UP_RUNS, WARM_UP_SECONDS = 3, 0.5
TIMED_SECONDS = 0.5


@dataclass(frozen=True)
class Setup:
    device: str = "cpu"
    layout: Layout = torch.contiguous_format
    # What a GPU's batches are multiplied by.
    scale: int = 1
    mode: str = "eager"
    bf16: bool = False

    @property
    def compiles(self) -> bool:
        return "compile" in self.mode

    @property
    def captures(self) -> bool:
        return "graph" in self.mode

    def compiled(self, forward: Callable[Arguments, Output]) -> Callable[Arguments, Output]:
        """In the modes that compile, `forward` and its backward pass are compiled."""
        if not self.compiles:
            return forward
        # Importing the compiler takes seconds.
        from torch._dynamo import config as dynamo
        from torch._inductor import config as inductor

        # Cases share code, and past this limit it would run eagerly.
        dynamo.recompile_limit = dynamo.accumulated_recompile_limit
        # Kernels are tuned anew, since the cache may have been filled while the GPU was busy.
        inductor.autotune_local_cache = False
        return torch.compile(forward, dynamic=False)


Case = Callable[[Setup], Work]


def allow_tf32(allowed: bool) -> None:
    # These also set the newer `fp32_precision`. Setting that alone makes PyTorch raise wherever it reads these.
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed


def prepare(case: Case, setup: Setup) -> Work:
    # For the set-up alone: a default device sends each of PyTorch's calls through Python.
    with torch.device(setup.device):
        work = case(setup)
    return torch.autocast(setup.device, torch.bfloat16)(work) if setup.bf16 else work


def capture(work: Work) -> Work:
    """Follows "Whole-network capture" in PyTorch's notes on CUDA. The graph uses `work`'s tensors, but does not own them."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UP_RUNS):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def durations(work: Work, device: str, least_runs: int, least_seconds: float) -> list[float]:
    """Each run ends with a wait for the device, as ours do."""
    times: list[float] = []
    end = time.perf_counter() + least_seconds
    while len(times) < least_runs or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return times


def median_ms(case: Case, setup: Setup, least_runs: int) -> float:
    work = prepare(case, setup)
    # The first run compiles and picks algorithms, so it would use up the warm-up's time.
    work()
    timed = capture(work) if setup.captures else work
    durations(timed, setup.device, WARM_UP_RUNS, WARM_UP_SECONDS)
    return 1e3 * statistics.median(durations(timed, setup.device, least_runs, TIMED_SECONDS))
