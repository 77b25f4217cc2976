"""Tests and times oculograd on this machine's GPU, and leaves a report and an archive."""

import argparse
import re
import signal
import sys
import tempfile
import threading
import time
import traceback
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from plan import REHEARSAL, Plan
from processes import STOP, Limits, Outcome, Result, complaint
from report import Report
from steps import Step, Steps

MINUTES = 10
# The rest of the 10 minutes is for ending the last program and for packing.
WORKING_SECONDS = 570


@dataclass(frozen=True)
class Runner:
    report: Report
    start: float
    # What every time limit is multiplied by.
    patience: float

    def run(self, step: Step) -> None:
        start, record = time.monotonic(), partial(self.report.record, step.name)
        deadline = min(start + step.seconds * self.patience, self.start + WORKING_SECONDS * self.patience)
        log = self.report.logs / (re.sub(r"\W+", "-", step.name) + ".log")
        try:
            step.run(Limits(step.part_seconds * self.patience, deadline, log), record)
        except Exception:
            # A mistake in these scripts must not cost the other steps either.
            with log.open("a") as file:
                traceback.print_exc(file=file)
            record("the script itself", Result(Outcome.FAILED, complaint(traceback.format_exc())))
        self.report.finish(step.name, time.monotonic() - start)

    def run_all(self, steps: list[Step]) -> None:
        self.report.steps = {step.name: {} for step in steps}
        background: list[threading.Thread] = []
        for step in steps:
            while step.timed and background:
                background.pop().join()
            if step.background:
                background.append(threading.Thread(target=self.run, args=[step]))
                background[-1].start()
            else:
                self.run(step)
        for thread in background:
            thread.join()

    def passed(self, step: Step) -> bool:
        outcome = self.report.outcome(step.name)
        return outcome in (Outcome.OK, Outcome.SKIPPED) or (step.optional and outcome is Outcome.NOT_REACHED)


def pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run.sh", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("logs"), help="for the results; default: logs")
    parser.add_argument("--rehearse", action="store_true", help="on the PTX simulator, with PyTorch on the CPU")
    parser.add_argument("--tests", type=pattern, help="a pattern; default: all, or a few in a rehearsal")
    parser.add_argument("--cases", type=pattern, help="a pattern; default: the main cases, or two in a rehearsal")
    parser.add_argument("--minutes", type=float, default=MINUTES, help=f"scales every time limit; default: {MINUTES}")
    return parser.parse_args()


def main() -> None:
    start, arguments = time.monotonic(), parse_arguments()
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, lambda *_: STOP.set())
    chosen = {name: value for name in ("tests", "cases") if (value := getattr(arguments, name)) is not None}
    plan = replace(REHEARSAL if arguments.rehearse else Plan(), **chosen)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as logs, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        report = Report(arguments.folder, Path(logs), plan.cells(leading=True) + plan.cells(leading=False), plan.rehearsal)
        steps = Steps(plan, report, Path(scratch)).in_order()
        runner = Runner(report, start, arguments.minutes / MINUTES)
        runner.run_all(steps)
    print(f"\n{report.text()}\nThis report and the logs are in {report.archive}.")
    sys.exit(STOP.is_set() or not all(map(runner.passed, steps)))


if __name__ == "__main__":
    main()
