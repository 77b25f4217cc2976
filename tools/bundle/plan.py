"""What the bundle runs: on a GPU, and in a rehearsal."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from floors import WORK
from timings import MAIN_CASES, OURS, Cell, modes_of

BUNDLE = Path(__file__).resolve().parent.parent
# These need the source tree or the simulator's counters.
SIMULATOR_ONLY = ("budgets::", "coverage::", "failures::", "full_size::", "runtime::", "shipped::", "traffic::")
SANITIZED = ("tiles::", "precisions::fragments", "captured::", "networks::mambapupil_trains_as")
DEVICE_TEST = "transfers::uploads_of_many_pieces_arrive_whole"


@dataclass(frozen=True)
class Plan:
    rehearsal: bool = False
    # Patterns.
    tests: str = ""
    cases: str = MAIN_CASES
    # The cases that matter most. They are timed first, in bf16 too, and kernel by kernel.
    leading: tuple[str, ...] = ("mambapupil_step", "cyclegan_step")
    pytorch_device: str = "cuda"
    # The environment of our programs.
    settings: dict[str, str] = field(default_factory=dict)
    # Each program's flags.
    trainings: dict[str, str] = field(default_factory=lambda: {"mambapupil_train": "", "cyclegan_segment": ""})
    training_seconds: float = 45

    def cells(self, leading: bool) -> list[Cell]:
        cases = [case for case in WORK if re.search(self.cases, case) and (case in self.leading) == leading]
        rows = [("cuda", case) for case in cases] + [("cuda-bf16", case) for case in cases if leading or case.endswith("_step")]
        return [Cell(group, case, mode) for group, case in rows for mode in [OURS, *modes_of(case, self.pytorch_device)]]


REHEARSAL = Plan(
    rehearsal=True,
    tests="^(transfers::|precisions::fragments|captured::dropout)",
    cases="^(lsgan|conv_transpose)$",
    leading=("lsgan",),
    pytorch_device="cpu",
    settings={"LD_PRELOAD": str(BUNDLE / "liboculograd_simulator.so")},
    trainings={
        "mambapupil_train": "--steps 3 --evaluate-every 3 --leave-out synthetic_0 "
        "--batch 1 --window 10 --channels 2 2 2 --hidden 2",
        "cyclegan_segment": "--steps 3 --evaluate-every 3 --threshold 0.5 --size 32 --width 2 --blocks 1",
    },
    training_seconds=200,
)
