"""Times our benchmarks and PyTorch's side by side, and prints a Markdown table.

The two take turns on each case, and each keeps its best median, so a slow spell of the machine hurts neither alone.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

from floors import CONVOLUTIONS, WORK

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# Without this, page faults are a third of PyTorch's step.
KEPT_HEAP = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184"
AVX2 = {"OCULOGRAD_SIMD": "avx2", "ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
# The multiply-adds of `peak/arithmetic`, and the bytes of `peak/memory`.
PEAK_WORK = 2**30

Times = dict[str, float]


def output_of(command: list[str], settings: dict[str, str]) -> str:
    """What a command prints. A failure is reported and leaves its cells empty, so the rest still gets measured."""
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode != 0:
        print(f"{Path(command[0]).name} failed: {done.stderr.strip()[-300:]}", file=sys.stderr)
    return done.stdout


def build(manifest: Path, *target: str, flags: str = "") -> str:
    command = ["cargo", "build", "--manifest-path", str(manifest), "--message-format=json-render-diagnostics", *target]
    environment = os.environ | ({"RUSTFLAGS": flags} if flags else {})
    messages = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return [path for line in messages if (path := json.loads(line).get("executable"))][-1]


def ours(bench: str, group: str, cases: list[str], settings: dict[str, str]) -> Times:
    pattern = f"^{group}/({'|'.join(cases)})$"
    with tempfile.TemporaryDirectory() as scratch:
        printed = output_of([bench, "--bench", "--output-format", "bencher", pattern], settings | {"CRITERION_HOME": scratch})
    found = re.findall(r"test \S+/(\S+) \.\.\. bench:\s+([\d,]+) ns", printed)
    return {name: int(nanoseconds.replace(",", "")) / 1e6 for name, nanoseconds in found}


def pytorch(cases: list[str], arguments: argparse.Namespace, settings: dict[str, str]) -> Times:
    # Short cases get more runs: seven would end before the threads are awake.
    runs = 7 if any(sum(WORK.get(case, (0, 0))) > 3e9 or case == "scan" for case in cases) else 41
    command = [sys.executable, "-B", str(HERE / "torch_cases.py"), *cases, "--device", arguments.device, "--runs", str(runs)]
    settings = settings | {"GLIBC_TUNABLES": KEPT_HEAP, "PYTHONPATH": str(HERE.parent / "peers"), "LD_PRELOAD": ""}
    return json.loads(output_of(command + ["--bf16"] * arguments.bf16, settings) or "{}")


def rivals(cases: list[str], settings: dict[str, str]) -> dict[str, Times]:
    """burn's and candle's times for the convolutions among the cases, each built for this very processor."""
    program = build(ROOT / "tools/rivals/Cargo.toml", "--release", "--benches", flags="-C target-cpu=native")
    commands = {case: [program, *(str(int(n)) for n in astuple(CONVOLUTIONS[case]))] for case in cases if case in CONVOLUTIONS}
    settings = settings | {"GLIBC_TUNABLES": KEPT_HEAP}
    return {case: json.loads(output_of(command, settings) or "{}") for case, command in commands.items()}


def keep_best(best: Times, times: Times) -> None:
    best.update({case: min(time, best.get(case, math.inf)) for case, time in times.items()})


def cell(value: float, form: str = "{:.3g}") -> str:
    return "" if math.isnan(value) else f"{value:,.0f}" if value >= 999.5 else form.format(value)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="^(?!resnet_|depthwise)", help="a pattern; default: the main cases")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--bf16", action="store_true", help="bf16 on both sides")
    parser.add_argument("--avx2", action="store_true", help="force AVX2 on both sides")
    parser.add_argument("--threads", help="on both sides; default: all")
    parser.add_argument("--rivals", action="store_true", help="time burn and candle too; their first build is long")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--bench", help="our benchmark program; default: build it")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    bench = arguments.bench or build(ROOT / "Cargo.toml", "--bench", "cases")
    cases, on_cpu = [case for case in WORK if re.search(arguments.cases, case)], arguments.device == "cpu"
    settings = dict(AVX2) if arguments.avx2 else {}
    if arguments.threads:
        settings |= dict.fromkeys(["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], arguments.threads)

    own: Times = {}
    theirs: Times = {}
    # Importing PyTorch takes seconds, so cases go in turns of four; on a GPU, which is not shared, all at once.
    turn = 4 if on_cpu else len(cases)
    for _ in range(arguments.rounds):
        if on_cpu and not arguments.avx2:
            keep_best(own, ours(bench, "peak", ["arithmetic", "memory"], settings))
        for some in (cases[first : first + turn] for first in range(0, len(cases), turn)):
            keep_best(own, ours(bench, arguments.device + "-bf16" * arguments.bf16, some, settings))
            keep_best(theirs, pytorch(some, arguments, settings))
        if on_cpu and "matmul" in cases:
            # These variables would hold OpenBLAS to an older processor's kernels.
            for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
                os.environ.pop(name, None)
            keep_best(theirs, pytorch(["numpy_matmul"], arguments, settings))

    arithmetic, memory = (own.get(peak, math.nan) / PEAK_WORK for peak in ("arithmetic", "memory"))
    others, names = (rivals(cases, settings), ["burn", "candle"]) if arguments.rivals else ({}, [])
    columns = ["oculograd", "PyTorch", "Ratio", "Floor", "Share of floor", *names]
    print(f"| Case, ms | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for case in cases:
        time, peer = own.get(case, math.nan), theirs.get(case, math.nan)
        floor = max(WORK[case][0] * arithmetic, WORK[case][1] * memory)
        cells = [case, cell(time), cell(peer), cell(peer / time, "{:.2f}x"), cell(floor), cell(floor / time, "{:.0%}")]
        cells += [cell(others.get(case, {}).get(name, math.nan)) for name in names]
        print(f"| {' | '.join(cells)} |")
    if not math.isnan(arithmetic):
        print(f"\nPeaks: {2e-6 / arithmetic:.0f} GFLOP/s in f32, {1e-6 / memory:.0f} GB/s.")
    if "numpy_matmul" in theirs:
        print(f"numpy's matmul: {cell(theirs['numpy_matmul'])} ms.")
    sys.exit(any(case not in own for case in cases))


if __name__ == "__main__":
    main()
