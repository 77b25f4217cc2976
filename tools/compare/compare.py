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
from dataclasses import astuple
from pathlib import Path

from floors import CONVOLUTIONS, WORK
from gpu_table import gpu_table, number
from processes import Limits, Outcome, Result, run_program
from timings import HERE, KEPT_HEAP, MAIN_CASES, OURS, Cell, Timings, group_of, modes_of, time_ours, time_pytorch

ROOT = HERE.parent.parent
AVX2 = {"OCULOGRAD_SIMD": "avx2", "ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
# The multiply-adds of `peak/arithmetic`, and the bytes of `peak/memory`.
PEAK_WORK = 2**30
# Only a hang takes this long.
LIMITS = Limits(seconds=900)


def build(manifest: Path, *target: str, flags: str = "") -> str:
    command = ["cargo", "build", "--manifest-path", str(manifest), "--message-format=json-render-diagnostics", *target]
    environment = os.environ | ({"RUSTFLAGS": flags} if flags else {})
    messages = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return [path for line in messages if (path := json.loads(line).get("executable"))][-1]


def rivals(cases: list[str], settings: dict[str, str]) -> dict[str, dict[str, float]]:
    """burn's and candle's times for the convolutions among the cases, each built for this very processor."""
    program = build(ROOT / "tools/rivals/Cargo.toml", "--release", "--benches", flags="-C target-cpu=native")
    times = {}
    for case in filter(CONVOLUTIONS.__contains__, cases):
        shape = [str(int(n)) for n in astuple(CONVOLUTIONS[case])]
        result = run_program([program, *shape], settings | {"GLIBC_TUNABLES": KEPT_HEAP}, LIMITS)
        if result.outcome is Outcome.OK:
            times[case] = json.loads(result.output[result.output.index("{") : result.output.rindex("}") + 1])
        else:
            print(f"The rivals' {case} {result}", file=sys.stderr)
    return times


def keep_best(timings: Timings, cell: Cell, result: Result) -> None:
    """A failure stays, however the other rounds go."""
    if result.outcome is not Outcome.OK:
        print(f"{cell} {result}", file=sys.stderr)
    timings[cell] = min(timings.get(cell, result), result, key=lambda each: each.ms or 0)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default=MAIN_CASES, help="a pattern; default: the main cases")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--bf16", action="store_true", help="bf16 on both sides")
    parser.add_argument("--avx2", action="store_true", help="force AVX2 on both sides")
    parser.add_argument("--threads", help="on both sides; default: all")
    parser.add_argument("--rivals", action="store_true", help="time burn and candle too; their first build is long")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--bench", help="our benchmark program; default: build it")
    return parser.parse_args()


def measure(cases: list[str], arguments: argparse.Namespace, settings: dict[str, str]) -> Timings:
    bench = arguments.bench or build(ROOT / "Cargo.toml", "--bench", "cases")
    group, on_cpu = group_of(arguments.device, arguments.bf16), arguments.device == "cpu"
    timings: Timings = {}

    def ours(cell: Cell) -> None:
        keep_best(timings, cell, time_ours(bench, cell.id, settings, LIMITS))

    def pytorch(cells: list[Cell]) -> None:
        for cell, result in time_pytorch(cells, arguments.device, settings, LIMITS):
            keep_best(timings, cell, result)

    # Importing PyTorch takes seconds, so cases go in turns of four; on a GPU, which is not shared, all at once.
    turn = 4 if on_cpu else len(cases)
    for _ in range(arguments.rounds):
        if on_cpu and not arguments.avx2:
            ours(Cell("peak", "arithmetic", OURS))
            ours(Cell("peak", "memory", OURS))
        for some in (cases[first : first + turn] for first in range(0, len(cases), turn)):
            for case in some:
                ours(Cell(group, case, OURS))
            pytorch([Cell(group, case, mode) for case in some for mode in (["eager"] if on_cpu else modes_of(case, "cuda"))])
        if on_cpu and "matmul" in cases:
            # These variables would hold OpenBLAS to an older processor's kernels.
            for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
                os.environ.pop(name, None)
            pytorch([Cell(group, "numpy_matmul", "eager")])
    return timings


def print_cpu_table(timings: Timings, group: str, cases: list[str], others: dict[str, dict[str, float]] | None) -> None:
    times = {cell: result.ms for cell, result in timings.items() if result.ms}
    arithmetic, memory = (times.get(Cell("peak", peak, OURS), math.nan) / PEAK_WORK for peak in ("arithmetic", "memory"))
    names = [] if others is None else ["burn", "candle"]
    columns = ["oculograd", "PyTorch", "Ratio", "Floor", "Share of floor", *names]
    print(f"| Case, ms | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for case in cases:
        sides = [Cell(group, case, OURS), Cell(group, case, "eager")]
        time, peer = (times.get(side, math.nan) for side in sides)
        floor = max(WORK[case][0] * arithmetic, WORK[case][1] * memory)
        cells = [number(times[side]) if side in times else timings[side].outcome for side in sides]
        cells += [number(peer / time, "{:.2f}x"), number(floor), number(floor / time, "{:.0%}")]
        cells += [number((others or {}).get(case, {}).get(name, math.nan)) for name in names]
        print(f"| {case} | {' | '.join(cells)} |")
    if not math.isnan(arithmetic):
        print(f"\nPeaks: {2e-6 / arithmetic:.0f} GFLOP/s in f32, {1e-6 / memory:.0f} GB/s.")
    if numpy := times.get(Cell(group, "numpy_matmul", "eager")):
        print(f"numpy's matmul: {number(numpy)} ms.")


def main() -> None:
    arguments = parse_arguments()
    cases = [case for case in WORK if re.search(arguments.cases, case)]
    if not cases:
        sys.exit(f"No case matches {arguments.cases}.")
    settings = dict(AVX2) if arguments.avx2 else {}
    if arguments.threads:
        settings |= dict.fromkeys(["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], arguments.threads)
    timings = measure(cases, arguments, settings)
    if arguments.device == "cpu":
        print_cpu_table(timings, group_of("cpu", arguments.bf16), cases, rivals(cases, settings) if arguments.rivals else None)
    else:
        print(gpu_table(timings))
    sys.exit(any(result.outcome is not Outcome.OK for result in timings.values()))


if __name__ == "__main__":
    main()
