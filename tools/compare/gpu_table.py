"""The table of times on a GPU: ours beside eager PyTorch, and beside PyTorch at its best."""

import math

from processes import Outcome, Result
from timings import OURS, Timings

COLUMNS = ["Case, ms", "oculograd", "PyTorch eager", "Ratio", "PyTorch best", "Ratio", "Best mode", "Modes missing"]


def number(value: float, form: str = "{:.3g}") -> str:
    return "" if math.isnan(value) else f"{value:,.0f}" if value >= 999.5 else form.format(value)


def time_or_reason(result: Result) -> str:
    return number(result.ms) if result.ms else result.outcome


def ratio(peer: Result, ours: Result) -> str:
    return f"{peer.ms / ours.ms:.2f}x" if peer.ms and ours.ms else ""


def row(results: dict[str, Result]) -> list[str]:
    ours, eager = results[OURS], results["eager"]
    faster = {mode: result for mode, result in results.items() if mode not in (OURS, "eager")}
    missing = ", ".join(f"{mode} {result.outcome}" for mode, result in faster.items() if not result.ms)
    if any(result.ms for result in faster.values()):
        winner = min(["eager", *faster], key=lambda mode: results[mode].ms or math.inf)
        best = results[winner]
    else:
        # The eager time alone must not pass for PyTorch's best.
        winner, best = "", next(iter(faster.values()), Result(Outcome.SKIPPED))
    times = [time_or_reason(ours), time_or_reason(eager), ratio(eager, ours), time_or_reason(best), ratio(best, ours)]
    return [*times, winner, missing]


def gpu_table(timings: Timings) -> str:
    cases: dict[str, dict[str, Result]] = {}
    for cell, result in timings.items():
        cases.setdefault(cell.id, {})[cell.mode] = result
    rows = [f"| {case_id} | {' | '.join(row(results))} |" for case_id, results in cases.items()]
    return "\n".join([f"| {' | '.join(COLUMNS)} |", "|---|--:|--:|--:|--:|--:|---|---|", *rows])
