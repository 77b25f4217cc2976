"""Keeps the results: each on the disk as it comes, all in a report, and those with the logs in one archive."""

import contextlib
import io
import json
import tarfile
import threading
from collections import Counter
from pathlib import Path

from gpu_table import gpu_table
from processes import Outcome, Result
from timings import Cell, Timings

NAME = "gpu-bundle-results"
# Of a longer log, the archive has the start and the end. That keeps it under 16 MiB.
MOST_LOG_BYTES = 1_000_000
MOST_BROKEN_ROWS = 40
REHEARSAL_NOTE = "A rehearsal: our times are the simulator's and PyTorch's are the CPU's. They say nothing of a GPU."


class Report:
    def __init__(self, folder: Path, logs: Path, cells: list[Cell], rehearsal: bool) -> None:
        self.logs, self.rehearsal = logs, rehearsal
        self.page, self.journal, self.archive = folder / "report.md", folder / "results.jsonl", folder / f"{NAME}.tar.gz"
        self.device = ""
        self.steps: dict[str, dict[str, Result]] = {}
        self.seconds: dict[str, float] = {}
        self.timings: Timings = dict.fromkeys(cells, Result(Outcome.NOT_REACHED))
        self.kernel_tables: list[str] = []
        self.lock = threading.Lock()
        self.journal.write_text("")

    def record(self, step: str, part: str | Cell, result: Result) -> None:
        entry = {"step": step, "part": str(part), "outcome": result.outcome, "detail": result.detail, "ms": result.ms}
        with self.lock:
            self.steps[step][str(part)] = result
            if isinstance(part, Cell):
                self.timings[part] = result
            with self.journal.open("a") as journal:
                journal.write(json.dumps(entry) + "\n")
            replace_file(self.page, self.text().encode())

    def finish(self, step: str, seconds: float) -> None:
        with self.lock:
            self.seconds[step] = seconds
            self.pack()
            # Whoever reads the output may be gone, and the files still count.
            with contextlib.suppress(OSError):
                print(f"{step}: {self.outcome(step)}, {seconds:.0f} s", flush=True)

    def outcome(self, step: str) -> Outcome:
        """That of its worst part."""
        outcomes = [result.outcome for result in self.steps[step].values()]
        without_parts = Outcome.SKIPPED if step in self.seconds else Outcome.NOT_REACHED
        return min(outcomes, key=list(Outcome).index, default=without_parts)

    def step_row(self, step: str) -> str:
        results = self.steps[step].values()
        counts = Counter(str(result) if result.outcome is Outcome.SKIPPED else result.outcome for result in results)
        parts = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        if step in self.seconds:
            return f"| {step} | {self.outcome(step)} | {self.seconds[step]:.0f} | {parts} |"
        return f"| {step} | {'unfinished' if parts else Outcome.NOT_REACHED} | | {parts} |"

    def broken_rows(self) -> list[str]:
        rows = [
            f"| {step} | {part} | {str(result).replace('|', '/')} |"
            for step, results in self.steps.items()
            for part, result in results.items()
            if result.broke
        ]
        if len(rows) > MOST_BROKEN_ROWS:
            rows[MOST_BROKEN_ROWS:] = [f"| | {len(rows) - MOST_BROKEN_ROWS} more | See {self.journal.name}. |"]
        return ["| Step | Part | What went wrong |", "|---|---|---|", *rows] if rows else []

    def text(self) -> str:
        peers = {result.detail for result in self.timings.values() if result.ms and result.detail}
        sections = [
            "# " + " beside ".join([self.device or "No device", *sorted(peers)]),
            REHEARSAL_NOTE if self.rehearsal else "",
            "\n".join(["| Step | Outcome | Seconds | Parts |", "|---|---|--:|---|", *map(self.step_row, self.steps)]),
            "\n".join(self.broken_rows()),
            gpu_table(self.timings),
            *self.kernel_tables,
        ]
        return "\n\n".join(filter(None, sections)) + "\n"

    def pack(self) -> None:
        replace_file(self.page, self.text().encode())
        files = {path.name: path.read_bytes() for path in (self.page, self.journal)}
        files |= {f"logs/{path.name}": shortened(path.read_bytes()) for path in sorted(self.logs.iterdir())}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(f"{NAME}/{name}")
                member.size, member.mtime = len(content), int(self.page.stat().st_mtime)
                archive.addfile(member, io.BytesIO(content))
        replace_file(self.archive, packed.getvalue())


def shortened(log: bytes) -> bytes:
    half = MOST_LOG_BYTES // 2
    return log if len(log) <= MOST_LOG_BYTES else log[:half] + b"\n[...]\n" + log[-half:]


def replace_file(path: Path, content: bytes) -> None:
    """If the script is killed meanwhile, the old file stays whole."""
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(content)
    partial.replace(path)
