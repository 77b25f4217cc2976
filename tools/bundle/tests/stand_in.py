"""Stands in for each program that the bundle runs, by the name under which it is called.

`FAULTS` maps parts to what they do in place of their work. Each part is noted in the file `TRACE` as it starts and ends.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

TESTS = [f"suite::{letter}" for letter in "abcde"] + ["tiles::products", "transfers::uploads_of_many_pieces_arrive_whole"]
SIMULATOR_ONLY = ["budgets::launches", "runtime::waits"]
PYTORCH_MS = {"eager": 8.0, "graph": 4.0, "compile": 6.0, "compile+graph": 3.0}
FAULTS = json.loads(os.environ["FAULTS"])
arguments = sys.argv[1:]


def note(event, part):
    with open(os.environ["TRACE"], "a") as trace:
        trace.write(json.dumps([event, part, os.getpid()]) + "\n")


def do(part):
    """Says whether the part went well."""
    note("start", part)
    fault = FAULTS.get(part)
    if fault == "crash":
        # The child holds the output open, as a compiler's workers do.
        subprocess.Popen(["sleep", "60"])
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "raise":
        raise RuntimeError("planted")
    if fault == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(60)
    if fault == "slow":
        time.sleep(1.5)
    if fault == "quit":
        sys.exit()
    note("end", part)
    return fault != "fail"


def tests():
    if "--list" in arguments:
        return print("\n".join(f"{name}: test" for name in sorted(TESTS + SIMULATOR_ONLY)))
    setting = os.environ.get("TOOL") or os.environ["OCULOGRAD_CUDA_POOL"]
    poisoned = False
    for name in sorted(name for name in TESTS + SIMULATOR_ONLY if name in arguments):
        print(f"test {name} ... testing on {os.environ['DEVICE']}", flush=True)
        poisoned = poisoned or not do(f"{name} {setting}")
        print("thread panicked at a.rs:1:1:\nan illegal address\nFAILED" if poisoned else "ok", flush=True)
    sys.exit(101 * poisoned)


def sanitizer():
    tool = arguments[1]
    if FAULTS.get(tool) == "refuse":
        sys.exit("========= Error: Device not supported. Please refer to the documentation")
    subprocess.run(arguments[4:], env=os.environ | {"TOOL": tool}, check=True)
    if FAULTS.get(tool) == "find":
        sys.exit("========= ERROR SUMMARY: 1 error")


def bench():
    case = arguments[-1].strip("^$")
    if "--by-kernel" in arguments:
        do(f"{case} by kernel")
        print(f"## {case}\n\n| Kernel | ms |\n|---|--:|\n| product | 1 |")
    else:
        do(f"{case} oculograd")
        print(f"test {case} ... bench:   2,000,000 ns/iter (+/- 5)")


def pytorch():
    group = arguments[arguments.index("--device") + 1] + "-bf16" * ("--bf16" in arguments)
    for part in (argument for argument in arguments if ":" in argument):
        case, mode = part.split(":")
        if "--precompile" in arguments:
            do(f"{group}/{case} precompile")
        else:
            do(f"{group}/{case} {mode}")
            print(json.dumps({"case": part, "ms": PYTORCH_MS[mode], "version": "0.0"}), flush=True)


name = Path(sys.argv[0]).name
{"tests": tests, "compute-sanitizer": sanitizer, "bench": bench, "torch_cases.py": pytorch}.get(name, lambda: do(name))()
