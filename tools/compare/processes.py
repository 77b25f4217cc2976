"""Runs programs so that a crash, an error or a hang costs only the part that was under way."""

import contextlib
import enum
import math
import os
import re
import select
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

Part = TypeVar("Part")

# Set, it ends every program as if its deadline had come.
STOP = threading.Event()
POLL_SECONDS = 0.1
# A process that is stuck in a driver may never die.
DYING_SECONDS = 3
# Of one part's output, the end is kept.
KEPT_CHARACTERS = 100_000
# Rust's panics, Python's exceptions, and compute-sanitizer's summaries.
COMPLAINT = re.compile(r"panicked at .*\n.*|^[\w.]*(?:Error|Exception)\b.*|^=+ \w+ SUMMARY.*", re.MULTILINE)


class Outcome(enum.StrEnum):
    """From the worst to the best."""

    FAILED = "failed"
    TIMED_OUT = "timed out"
    NOT_REACHED = "not reached"
    OK = "ok"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    detail: str = ""
    ms: float | None = None
    output: str = ""

    def __str__(self) -> str:
        return f"{self.outcome}: {self.detail}" if self.detail else self.outcome

    @property
    def broke(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.TIMED_OUT)


@dataclass(frozen=True)
class Limits:
    # For each part.
    seconds: float = math.inf
    # For them all, by `time.monotonic`.
    deadline: float = math.inf
    log: Path | None = None

    def expired(self) -> bool:
        return STOP.is_set() or time.monotonic() >= self.deadline


# A part's result, if this line of output gives it.
Reader = Callable[[str], Result | None]


def complaint(output: str) -> str:
    """The line of `output` that most likely says what went wrong."""
    candidates = COMPLAINT.findall(output) or output.strip().splitlines() or [""]
    return " ".join(candidates[-1].split())[:300]


class Process:
    """A running program, with whatever it starts."""

    def __init__(self, command: list[str], settings: dict[str, str], limits: Limits) -> None:
        self.command, self.limits = command, limits
        self.child = subprocess.Popen(
            command,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        assert self.child.stdout
        self.pipe = self.child.stdout
        self.unread = ""
        self.transcript = ""

    def receive(self) -> bool:
        """Waits a moment for output, and says whether any came."""
        if not select.select([self.pipe], [], [], POLL_SECONDS)[0]:
            return False
        text = os.read(self.pipe.fileno(), 1 << 16).decode(errors="replace")
        if not text:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.child.wait(POLL_SECONDS)
        self.unread = self.unread[-KEPT_CHARACTERS:] + text
        self.transcript = self.transcript[-KEPT_CHARACTERS:] + text
        return bool(text)

    def next_result(self, read: Reader | None) -> Result:
        """Waits for the line that `read` knows. With no reader, it waits for the program's end."""
        limit, output = time.monotonic() + self.limits.seconds, ""
        while True:
            while "\n" in self.unread:
                line, self.unread = self.unread.split("\n", 1)
                output += line + "\n"
                if read and (result := read(line)):
                    return replace(result, detail=complaint(output) if result.broke else result.detail, output=output)
            output = output[-KEPT_CHARACTERS:]
            if time.monotonic() >= limit:
                return Result(Outcome.TIMED_OUT, f"after {self.limits.seconds:.3g} s", output=output)
            if self.limits.expired():
                return Result(Outcome.NOT_REACHED, "cut short", output=output)
            # The pipe's end is no sign: the program's children may hold it open.
            status = self.child.poll()
            if not self.receive() and status is not None:
                return ending(status, output + self.unread, result_due=read is not None)

    def close(self) -> None:
        # macOS refuses to signal a group of zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(DYING_SECONDS)
        self.receive()
        self.pipe.close()
        if self.limits.log:
            with self.limits.log.open("a") as log:
                log.write(f"$ {shlex.join(self.command)}\n{self.transcript}\n")


def ending(status: int, output: str, result_due: bool) -> Result:
    if status == 0 and not result_due:
        return Result(Outcome.OK, output=output)
    if status == 0:
        how = "it ended with no result"
    else:
        how = f"exit status {status}" if status > 0 else signal.strsignal(-status) or f"signal {-status}"
    return Result(Outcome.FAILED, f"{how}. {complaint(output)}".strip(), output=output)


def run_parts(
    parts: Sequence[Part],
    command: Callable[[list[Part]], list[str]],
    reader: Callable[[Part], Reader | None],
    settings: dict[str, str],
    limits: Limits,
) -> Iterator[tuple[Part, Result]]:
    """Gives each part's result as it comes, from a program that does the parts in order.

    A fault on a GPU spoils its process for good, so the parts after a bad one get a new process.
    """
    left = list(parts)
    while left and not limits.expired():
        try:
            process = Process(command(left), settings, limits)
        except OSError as error:
            yield left.pop(0), Result(Outcome.FAILED, str(error))
            continue
        with contextlib.closing(process):
            while left:
                part = left.pop(0)
                read = reader(part)
                result = process.next_result(read)
                if read and not left and result.outcome is Outcome.OK:
                    # A sanitizer gives its verdict as it ends.
                    end = process.next_result(None)
                    result = result if end.outcome is Outcome.OK else replace(end, output=result.output + end.output)
                yield part, result
                if result.outcome not in (Outcome.OK, Outcome.SKIPPED):
                    break
    yield from ((part, Result(Outcome.NOT_REACHED)) for part in left)


def run_program(command: list[str], settings: dict[str, str], limits: Limits, read: Reader | None = None) -> Result:
    [(_, result)] = run_parts([command], lambda _: command, lambda _: read, settings, limits)
    return result
