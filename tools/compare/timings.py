"""Times one case of ours, or some of PyTorch's, in processes of their own."""

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from processes import Limits, Outcome, Reader, Result, run_parts, run_program

HERE = Path(__file__).resolve().parent
MAIN_CASES = "^(?!resnet_|depthwise)"
# Without this, page faults are a third of PyTorch's step.
KEPT_HEAP = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184"
PYTORCH_SETTINGS = {"GLIBC_TUNABLES": KEPT_HEAP, "PYTHONPATH": str(HERE.parent / "peers"), "LD_PRELOAD": ""}
# torch.compile does not trace recurrent layers, and would unroll the scan's 1,024 steps.
NOT_COMPILED = {"gru", "lstm", "scan"}
OURS = "oculograd"


class Cell(NamedTuple):
    # Such as `cpu` or `cuda-bf16`.
    group: str
    case: str
    # `OURS`, or one of PyTorch's.
    mode: str

    def __str__(self) -> str:
        return f"{self.id} ({self.mode})"

    @property
    def id(self) -> str:
        return f"{self.group}/{self.case}"

    @property
    def bf16(self) -> bool:
        return self.group.endswith("-bf16")

    @property
    def argument(self) -> str:
        return f"{self.case}:{self.mode}"


Timings = dict[Cell, Result]


def group_of(device: str, bf16: bool) -> str:
    return device + "-bf16" * bf16


def modes_of(case: str, device: str) -> list[str]:
    """The modes in which PyTorch can run a case."""
    plain, compiled = (["eager"], ["compile"]) if device == "cpu" else (["eager", "graph"], ["compile", "compile+graph"])
    return plain if case in NOT_COMPILED else plain + compiled


def time_ours(bench: str, case_id: str, settings: dict[str, str], limits: Limits) -> Result:
    def read(line: str) -> Result | None:
        found = re.search(r"bench:\s+([\d,]+) ns", line)
        return Result(Outcome.OK, ms=int(found[1].replace(",", "")) / 1e6) if found else None

    with tempfile.TemporaryDirectory() as scratch:
        command = [bench, "--bench", "--output-format", "bencher", f"^{case_id}$"]
        return run_program(command, settings | {"CRITERION_HOME": scratch}, limits, read)


def pytorch_command(cells: list[Cell], device: str) -> list[str]:
    """The cells are of one group."""
    flags = ["--device", device] + ["--bf16"] * cells[0].bf16
    return [sys.executable, "-B", str(HERE / "torch_cases.py"), *(cell.argument for cell in cells), *flags]


def pytorch_reader(cell: Cell) -> Reader:
    def read(line: str) -> Result | None:
        found = re.search(rf'{{"case": "{re.escape(cell.argument)}".*?}}', line)
        if not found:
            return None
        timing = json.loads(found[0])
        return Result(Outcome.OK, f"PyTorch {timing['version']}", timing["ms"])

    return read


def time_pytorch(cells: list[Cell], device: str, settings: dict[str, str], limits: Limits) -> Iterator[tuple[Cell, Result]]:
    settings = settings | PYTORCH_SETTINGS
    for _, alike in groupby(cells, lambda cell: cell.group):
        yield from run_parts(list(alike), lambda left: pytorch_command(left, device), pytorch_reader, settings, limits)
