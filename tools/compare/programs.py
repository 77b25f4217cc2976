"""Measures the training programs on the synthetic eye, at the papers' sizes: their memory and their rate. Linux only."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from compare import ROOT, build
from processes import Limits
from timings import HERE, time_ours

TORCH_IMPORTS = "import torch_bench"
# With the papers' recipes, these make a step like the benchmark's.
BATCHES = {"mambapupil_train": 2, "cyclegan_segment": 1}
TORCH_STEPS = "import torch_bench as t; step = t.pupil_step(t.Setup(layout=t.LAYOUTS[{!r}], scale=16)); step(); step()"
LAYOUTS = ("contiguous", "channels_last")


@dataclass
class Usage:
    seconds: float
    peak_mb: float
    # Four times a second.
    resident_mb: list[float]


def measure(command: list[str]) -> Usage:
    environment, start, resident = os.environ | {"PYTHONPATH": str(HERE.parent / "peers")}, time.perf_counter(), []
    child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
        resident.append(int(Path(f"/proc/{child.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6)
        time.sleep(0.25)
    if ended[1] != 0:
        sys.exit(f"{command} failed")
    return Usage(time.perf_counter() - start, ended[2].ru_maxrss * 1024 / 1e6, resident)


def train(program: str, steps: int, batch: int | None = None, *flags: str) -> Usage:
    executable = build(ROOT / "Cargo.toml", "--example", program)
    with tempfile.TemporaryDirectory() as out:
        length = ["--steps", str(steps), "--evaluate-every", str(steps), "--batch", str(batch or BATCHES[program])]
        return measure([executable, "--device", "cpu", "--recipe", "paper", "--out", out, *length, *flags])


def peak() -> None:
    python = [sys.executable, "-B", "-c"]
    with_imports = min(measure([*python, TORCH_STEPS.format(layout)]).peak_mb for layout in LAYOUTS)
    theirs, whole = with_imports - measure([*python, TORCH_IMPORTS]).peak_mb, train("mambapupil_train", 4, 32).peak_mb
    # PyTorch's side holds no data set, so ours is taken off: it is nearly all that the smallest run needs.
    own = whole - train("mambapupil_train", 1, 1, "--window", "1", "--channels", "1", "1", "1", "--hidden", "1").peak_mb
    print(f"Batch 32: {own:.0f} MB above the data set, {whole:.0f} MB in all.")
    print(f"PyTorch: {theirs:.0f} MB above its imports. Ours is {own / theirs:.0%} of that.")


def growth() -> None:
    resident = train("mambapupil_train", 1000).resident_mb
    tenths = [statistics.median(resident[len(resident) * n // 10 : len(resident) * (n + 1) // 10]) for n in range(10)]
    print(f"1,000 steps at batch 2, MB in each tenth of the run: {', '.join(f'{mb:.0f}' for mb in tenths)}.")


def benchmark_ms(bench: str, case: str) -> float:
    result = time_ours(bench, f"cpu/{case}", {}, Limits())
    return result.ms or sys.exit(f"{case} {result}")


def rate() -> None:
    bench, steps = build(ROOT / "Cargo.toml", "--bench", "cases"), 80
    for program, case in [("mambapupil_train", "mambapupil_step"), ("cyclegan_segment", "cyclegan_step")]:
        rounds = [(train(program, 1).seconds, train(program, 1 + steps).seconds, benchmark_ms(bench, case)) for _ in range(3)]
        # A run of one step has the same start, evaluation and files.
        short, long, benchmarked = (min(times) for times in zip(*rounds))
        print(f"{program}: {(long - short) / steps * 1e3:.0f} ms a step, against {benchmarked:.0f} ms for {case}.")


if __name__ == "__main__":
    measurements = {"peak": peak, "growth": growth, "rate": rate}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measurements)
    measurements[parser.parse_args().what]()
