"""Runs the bundle's scripts on stand-in programs. Run it as: python3 -B -m unittest discover tools/bundle/tests"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent.parent
PROGRAMS = ["tests", "bench", "mambapupil_train", "cyclegan_segment", "compute-sanitizer", "compare/torch_cases.py"]


class BundleTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.bundle, self.folder, self.trace = self.root / "gpu-bundle", self.root / "results", self.root / "trace"
        for scripts in ("bundle", "compare"):
            shutil.copytree(TOOLS / scripts, self.bundle / scripts)
        shutil.copy(TOOLS / "bundle/run.sh", self.bundle)
        for program in PROGRAMS:
            (self.bundle / program).write_text(f"#!{sys.executable} -S\n{(HERE / 'stand_in.py').read_text()}")
            (self.bundle / program).chmod(0o755)
        self.trace.touch()

    def start(self, command, faults, device="a GPU"):
        path = os.pathsep.join([str(self.bundle), str(Path(sys.executable).parent), os.environ["PATH"]])
        settings = {"FAULTS": json.dumps(faults), "TRACE": str(self.trace), "DEVICE": device, "PATH": path}
        process = subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.enterContext(process)
        self.addCleanup(process.terminate)
        return process

    def start_bundle(self, faults, minutes=10, cases="cyclegan_step|gru|softmax", **options):
        return self.start([self.bundle / "run.sh", self.folder, "--cases", cases, "--minutes", str(minutes)], faults, **options)

    def finish(self, process):
        self.printed, errors = process.communicate(timeout=120)
        self.assertNotIn("Traceback", errors)
        return process.returncode

    def events(self):
        return [json.loads(line) for line in self.trace.read_text().split("\n")[:-1]]

    def wait_for(self, part):
        """Gives the id of the process that has started on it."""
        deadline = time.monotonic() + 60
        while not (found := [pid for _, name, pid in self.events() if name == part]):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
        return found[0]

    def results(self):
        return [json.loads(line) for line in (self.folder / "results.jsonl").read_text().splitlines()]

    def lost(self):
        return {(each["step"], each["part"]): each["outcome"] for each in self.results() if each["outcome"] != "ok"}

    def archived(self, name):
        with tarfile.open(self.folder / "gpu-bundle-results.tar.gz") as archive:
            return archive.extractfile(f"gpu-bundle-results/{name}").read().decode()

    def test_a_clean_run_has_every_result_and_never_shares_the_gpu_with_a_timing(self):
        self.assertEqual(self.finish(self.start_bundle({"cuda/cyclegan_step precompile": "slow"})), 0)
        self.assertEqual(self.lost(), {})
        report = self.archived("report.md")
        self.assertIn(report, self.printed)
        self.assertIn("# a GPU beside PyTorch 0.0", report)
        self.assertIn("| cuda-bf16/cyclegan_step | 2 | 8 | 4.00x | 3 | 1.50x | compile+graph |  |", report)
        self.assertIn("| cuda/gru | 2 | 8 | 4.00x | 4 | 2.00x | graph |  |", report)
        self.assertIn("## cuda-bf16/cyclegan_step\n\n| Kernel |", report)
        self.assertEqual(len(list(self.folder.iterdir())), 3)

        parts = {part for _, part, _ in self.events()}
        self.assertLessEqual({"suite::a off", "suite::a on", "tiles::products racecheck", "mambapupil_train"}, parts)
        self.assertFalse([part for part in parts if part.startswith(("budgets::", "runtime::"))])
        running = {}
        for event, part, pid in self.events():
            running = running | {pid: part} if event == "start" else {key: running[key] for key in running if key != pid}
            if any(part.startswith("cuda") and "precompile" not in part for part in running.values()):
                self.assertEqual(len(running), 1, running)

    def test_a_crash_an_exception_and_a_sticky_fault_each_cost_one_row(self):
        faults = {
            "suite::a off": "crash",
            "suite::b on": "fail",
            "suite::d on": "quit",
            "cuda/gru oculograd": "crash",
            "cuda/gru graph": "raise",
            "cuda/cyclegan_step eager": "crash",
            "cuda/cyclegan_step by kernel": "crash",
            "cuda/cyclegan_step precompile": "raise",
            "cuda/cyclegan_step compile+graph": "raise",
            "memcheck": "find",
        }
        (self.bundle / "cyclegan_segment").unlink()
        self.assertEqual(self.finish(self.start_bundle(faults)), 1)
        rows = [
            ("tests, pool off", "suite::a"),
            ("tests, pool on", "suite::b"),
            ("tests, pool on", "suite::d"),
            ("other cases", "cuda/gru (oculograd)"),
            ("other cases", "cuda/gru (graph)"),
            ("leading cases", "cuda/cyclegan_step (eager)"),
            ("time by kernel", "cuda/cyclegan_step"),
            ("leading cases, compiled", "cuda/cyclegan_step (compile+graph)"),
            ("memcheck", "tiles::products"),
            ("training", "cyclegan_segment"),
        ]
        lost = {row: outcome for row, outcome in self.lost().items() if row[0] != "precompilation"}
        self.assertEqual(lost, dict.fromkeys(rows, "failed"))
        self.assertIn("| cuda/gru | failed | 8 |  | failed |  |  | graph failed |", self.printed)
        self.assertIn("| cuda/cyclegan_step | 2 | failed |  | 4 | 2.00x | graph | compile+graph failed |", self.printed)
        self.assertRegex(self.printed, r"\| tests, pool on \| failed \| \d+ \| 5 ok, 2 failed \|")
        for reason in ("RuntimeError: planted", "an illegal address", "ERROR SUMMARY: 1 error"):
            self.assertIn(reason, self.printed)
        self.assertIn("Traceback", self.archived("logs/other-cases.log"))

    def test_an_exception_in_pytorch_alone_fails_the_run(self):
        self.assertEqual(self.finish(self.start_bundle({"cuda/softmax compile": "raise"}, cases="softmax")), 1)
        self.assertEqual(self.lost(), {("other cases, compiled", "cuda/softmax (compile)"): "failed"})

    def test_a_hang_costs_one_row(self):
        faults = {"suite::b on": "hang", "cuda/gru eager": "hang"}
        self.assertEqual(self.finish(self.start_bundle(faults, minutes=0.7, cases="gru")), 1)
        rows = [("tests, pool on", "suite::b"), ("other cases", "cuda/gru (eager)")]
        self.assertEqual(self.lost(), dict.fromkeys(rows, "timed out"))
        self.assertIn("| cuda/gru | 2 | timed out |  | 4 | 2.00x | graph |  |", self.printed)

    def test_it_ends_in_time_when_everything_hangs(self):
        script = self.bundle / "compare/torch_cases.py"
        script.write_text("import time; time.sleep(60)")
        (self.bundle / "bench").write_text("#!/bin/sh\nsleep 60")
        start = time.monotonic()
        process = self.start([self.bundle / "run.sh", "--rehearse", self.folder, "--cases", ".", "--minutes", "0.05"], {})
        self.assertEqual(self.finish(process), 1)
        # Three seconds, and some for a busy machine.
        self.assertLess(time.monotonic() - start, 8)
        self.assertIn("| cuda/depthwise_b16 | not reached | not reached |  | not reached |", self.archived("report.md"))

    def test_sigterm_leaves_the_report_and_no_process(self):
        process = self.start_bundle({"suite::c on": "hang"})
        hung = self.wait_for("suite::c on")
        process.send_signal(signal.SIGTERM)
        self.assertEqual(self.finish(process), 1)
        self.assertIn(self.archived("report.md"), self.printed)
        self.assertIn("| 4 | 2.00x | graph | compile not reached, compile+graph not reached |", self.printed)
        self.assertIn("| cuda/gru | not reached | not reached |", self.printed)
        self.assertRaises(ProcessLookupError, os.kill, hung, 0)

    def test_sigkill_leaves_the_results_so_far(self):
        process = self.start_bundle({"cuda/softmax eager": "hang"}, cases="gru|softmax")
        hung = self.wait_for("cuda/softmax eager")
        self.addCleanup(os.kill, hung, signal.SIGKILL)
        row, deadline = "| cuda/gru | 2 | 8 | 4.00x | 4 |", time.monotonic() + 60
        while row not in (self.folder / "report.md").read_text():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
        process.kill()
        self.finish(process)
        self.assertEqual(self.results()[-1]["part"], "cuda/gru (graph)")
        self.assertIn("| tests, pool on | ok |", self.archived("report.md"))

    def test_a_sanitizer_that_refuses_the_device_is_skipped(self):
        self.assertEqual(self.finish(self.start_bundle({"memcheck": "refuse"}, cases="gru")), 0)
        self.assertIn("skipped: compute-sanitizer refuses this device", self.printed)

    def test_nothing_is_measured_without_a_real_gpu(self):
        self.assertEqual(self.finish(self.start_bundle({}, device="the PTX simulator")), 1)
        self.assertIn("there is none, so nothing is measured", self.archived("report.md"))
        self.assertFalse([part for _, part, _ in self.events() if not part.startswith("transfers::")])

    def test_compare_loses_one_cell_to_an_exception_and_fails(self):
        command = [sys.executable, "-B", self.bundle / "compare/compare.py", "gru|scan", "--bench", self.bundle / "bench"]
        self.assertEqual(self.finish(self.start(command, {"cpu/gru eager": "raise"})), 1)
        self.assertIn("| gru | 2 | failed |  |", self.printed)
        self.assertIn("| scan | 2 | 8 | 4.00x |", self.printed)
        self.assertEqual(self.finish(self.start([*command, "--device", "cuda"], {})), 0)
        self.assertIn("| cuda/scan | 2 | 8 | 4.00x | 4 | 2.00x | graph |  |", self.printed)
