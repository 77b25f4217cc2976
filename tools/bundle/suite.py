"""Lists and runs the tests of the Rust test program."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from plan import BUNDLE, SIMULATOR_ONLY, Plan
from processes import Limits, Outcome, Reader, Result, run_parts, run_program

PROGRAM = str(BUNDLE / "tests")
VERDICTS = {"ok": Outcome.OK, "FAILED": Outcome.FAILED, "ignored": Outcome.SKIPPED}
# What compute-sanitizer says on some virtual machines.
REFUSAL = "Device not supported"


def reader(test: str) -> Reader:
    # What a test prints comes between its name and its verdict.
    verdict = re.compile(rf"(?:test {re.escape(test)}(?: - should panic)? \.\.\. )?(ok|FAILED|ignored)(?:, .*)?")

    def read(line: str) -> Result | None:
        if REFUSAL in line and "=====" in line:
            return Result(Outcome.SKIPPED, "compute-sanitizer refuses this device")
        found = verdict.fullmatch(line)
        return Result(VERDICTS[found[1]]) if found else None

    return read


@dataclass(frozen=True)
class Suite:
    plan: Plan

    def list_tests(self, limits: Limits) -> tuple[Result, list[str]]:
        """The chosen tests, in the order in which the program runs them."""
        listing = run_program([PROGRAM, "--list"], self.plan.settings, limits)
        names = re.findall(r"^(\S+): test$", listing.output, re.MULTILINE)
        return listing, [name for name in names if re.search(self.plan.tests, name) and not name.startswith(SIMULATOR_ONLY)]

    def run(self, tests: list[str], limits: Limits, pool: str = "off", tool: str = "") -> Iterator[tuple[str, Result]]:
        """One at a time, so that a fault is known by the test that is under way. `tool` is one of compute-sanitizer's."""
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"] if tool else []
        command += [PROGRAM, "--test-threads", "1", "--nocapture", "--color", "never", "--exact"]
        # The ignored tests are too large for the simulator.
        command += [] if self.plan.rehearsal else ["--include-ignored"]
        settings = self.plan.settings | {"OCULOGRAD_CUDA_POOL": pool}
        return run_parts(tests, lambda left: command + left, reader, settings, limits)
