"""The bundle's steps, their order, and the time that each may take."""

import math
import os
import re
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from plan import BUNDLE, DEVICE_TEST, SANITIZED, Plan
from processes import STOP, Limits, Outcome, Result, run_program
from report import Report
from suite import Suite
from timings import OURS, PYTORCH_SETTINGS, Cell, pytorch_command, time_ours, time_pytorch

BENCH = str(BUNDLE / "bench")
WORKERS = max(2, (os.cpu_count() or 1) // 2)
# Starting a process on a GPU takes about a second, so tests share one.
TESTS_PER_PROCESS = 8
LAYOUTS = ("contiguous", "channels_last")

Record = Callable[[str | Cell, Result], None]
Results = Iterable[tuple[str, Result]]


@dataclass(frozen=True)
class Step:
    name: str
    run: Callable[[Limits, Record], None]
    # The most that the whole step may take, and that one of its parts may.
    seconds: float
    part_seconds: float
    # What it does not reach is no failure.
    optional: bool = False
    # Nothing else may run on the GPU meanwhile.
    timed: bool = False
    # The steps after it start at once, up to the next one that is timed.
    background: bool = False


def side_by_side(jobs: Iterable[Results], record: Record) -> None:
    def follow(results: Results) -> None:
        for part, result in results:
            record(part, result)

    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(follow, jobs))


class Steps:
    def __init__(self, plan: Plan, report: Report, scratch: Path) -> None:
        self.plan, self.report, self.scratch = plan, report, scratch
        self.suite = Suite(plan)
        self.tests: list[str] = []

    def in_order(self) -> list[Step]:
        """The most valuable first. Their times add up to more than there is, since few need all of theirs."""
        leading, others = self.plan.cells(leading=True), self.plan.cells(leading=False)
        return [
            Step("device", self.find_device, 40, 30),
            Step("leading cases", partial(self.time_cells, uncompiled(leading)), 150, 60, timed=True),
            Step("time by kernel", self.time_kernels, 50, 25, timed=True),
            Step("precompilation", partial(self.precompile, leading), 200, math.inf, optional=True, background=True),
            Step("tests, pool off", partial(self.test, "off"), 100, 60),
            Step("tests, pool on", partial(self.test, "on"), 100, 60),
            Step("training", self.train, math.inf, self.plan.training_seconds),
            Step("memcheck", partial(self.sanitize, "memcheck"), 45, 40),
            Step("racecheck", partial(self.sanitize, "racecheck"), 45, 40),
            Step("leading cases, compiled", partial(self.time_cells, compiled(leading)), 150, 75, timed=True),
            Step("other cases", partial(self.time_cells, uncompiled(others)), math.inf, 30, timed=True),
            Step("other cases, compiled", partial(self.time_cells, compiled(others)), math.inf, 150, timed=True, optional=True),
        ]

    def find_device(self, limits: Limits, record: Record) -> None:
        listing, self.tests = self.suite.list_tests(limits)
        record("the list of tests", listing)
        [(_, result)] = self.suite.run([DEVICE_TEST], limits)
        record(DEVICE_TEST, result)
        found = re.search("testing on (.*)", result.output)
        self.report.device = found[1] if found else ""
        if not self.plan.rehearsal and (not found or "simulator" in found[1]):
            record("a real GPU", Result(Outcome.FAILED, "there is none, so nothing is measured"))
            STOP.set()

    def time_cells(self, cells: list[Cell], limits: Limits, record: Record) -> None:
        # The simulator would take minutes to run a case's kernels.
        settings = self.plan.settings | ({"OCULOGRAD_SIMULATOR_DRY_RUN": "1"} if self.plan.rehearsal else {})
        for cell in cells:
            if cell.mode == OURS:
                record(cell, time_ours(BENCH, cell.id, settings, limits))
        for cell, result in time_pytorch([cell for cell in cells if cell.mode != OURS], self.plan.pytorch_device, {}, limits):
            record(cell, result)

    def time_kernels(self, limits: Limits, record: Record) -> None:
        for case_id in (cell.id for cell in self.plan.cells(leading=True) if cell.mode == OURS):
            result = run_program([BENCH, "--by-kernel", f"^{case_id}$"], self.plan.settings, limits)
            if "\n|" in result.output:
                self.report.kernel_tables.append(result.output.strip())
            elif result.outcome is Outcome.OK:
                result = Result(Outcome.FAILED, "it printed no table")
            record(case_id, result)

    def precompile(self, cells: list[Cell], limits: Limits, record: Record) -> None:
        """Fills torch.compile's cache on the disk, since one case after another would take too long."""

        def compilation(cell: Cell, layout: str) -> Results:
            command = ["nice", *pytorch_command([cell], self.plan.pytorch_device), "--precompile", layout]
            result = run_program(command, PYTORCH_SETTINGS | {"TORCHINDUCTOR_COMPILE_THREADS": "2"}, limits)
            # The case's timing will meet the same error, and that is the row which it costs.
            yield f"{cell.id} ({layout})", Result(Outcome.SKIPPED, "see the log") if result.broke else result

        side_by_side((compilation(cell, layout) for cell in cells if cell.mode == "compile" for layout in LAYOUTS), record)

    def test(self, pool: str, limits: Limits, record: Record) -> None:
        # Neighbours take alike long, so they go to different processes.
        count = math.ceil(len(self.tests) / TESTS_PER_PROCESS)
        side_by_side((self.suite.run(self.tests[first::count], limits, pool) for first in range(count)), record)

    def sanitize(self, tool: str, limits: Limits, record: Record) -> None:
        if not shutil.which("compute-sanitizer"):
            return record(tool, Result(Outcome.SKIPPED, "there is no compute-sanitizer"))
        # It gives one verdict for a whole process, so each test has its own.
        side_by_side((self.suite.run([test], limits, tool=tool) for test in self.tests if test.startswith(SANITIZED)), record)

    def train(self, limits: Limits, record: Record) -> None:
        def training(program: str) -> Results:
            flags = ["--device", "cuda", "--out", str(self.scratch / program), *self.plan.trainings[program].split()]
            yield program, run_program([str(BUNDLE / program), *flags], self.plan.settings, limits)

        side_by_side(map(training, self.plan.trainings), record)


def compiled(cells: list[Cell]) -> list[Cell]:
    """Whole networks take longest to compile, so those that only infer come last."""
    return sorted((cell for cell in cells if "compile" in cell.mode), key=lambda cell: "_infer" in cell.case)


def uncompiled(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if "compile" not in cell.mode]
