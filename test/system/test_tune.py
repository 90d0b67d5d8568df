"""`modelc tune` and `compile --tuning`, as a user runs them. No test needs a candidate to win."""

import json
import platform
import signal
import time
import unittest
from pathlib import Path
from typing import Any

from harness import DIGITS, DIGITS_DATA, MODELC, Workplace, contents, layers

OTHER_TRIPLE = "aarch64-linux-gnu" if platform.machine() == "x86_64" else "x86_64-linux-gnu"
# Its one kernel has three candidates, so tuning ends long before its budget does.
SOFTMAX = "g (float[9,64] x) => (y) { y = Softmax(x) }"
AMPLE = "--seconds=600"


class Tune(Workplace):
    def setUp(self) -> None:
        super().setUp()
        self.file = self.folder / "t.json"
        (self.folder / "softmax.onnxtxt").write_text(SOFTMAX)

    def kernels(self) -> dict[str, Any]:
        (cpu,) = json.loads(self.file.read_text())["cpus"].values()
        return dict(cpu["kernels"])

    def tune_softmax(self, *options: str) -> str:
        return str(self.modelc("tune", "softmax.onnxtxt", "-o", self.file, AMPLE, *options))

    def schedule_built(self, *options: str) -> tuple[str, str]:
        """The softmax's schedule, and what compiling it printed."""
        log = self.modelc("compile", "softmax.onnxtxt", "--tuning", self.file, "-v", *options)
        graph = json.loads((self.folder / "softmax.graph.json").read_text())
        return graph["kernels"][0]["variants"][-1]["schedule"], log

    def test_a_gpu_is_tuned_beside_the_cpus(self) -> None:
        self.tune_softmax()
        cpus = json.loads(self.file.read_text())["cpus"]
        cuda = ("--target=cuda", "--cuda-arch=sm_90")
        self.tune_softmax(*cuda, "--simulate")
        document = json.loads(self.file.read_text())
        self.assertEqual(document["cpus"], cpus)
        (kernel,) = document["gpus"]["sm_90"]["kernels"].values()
        for schedule in ("threads", "rows"):
            kernel["schedule"] = schedule
            self.file.write_text(json.dumps(document))
            built, log = self.schedule_built(*cuda)
            self.assertEqual(built, schedule)
            self.assertIn("tuned in the simulator", log)
        self.assertIn("nothing for sm_80", self.schedule_built(cuda[0], "--cuda-arch=sm_80")[1])
        self.file.write_text(json.dumps(document | {"cpus": {}}))
        self.assertNotIn("another CPU", self.schedule_built()[1])

    def test_only_the_range_of_rows_that_runs_is_tuned(self) -> None:
        product = "g (float[n,8] x, float[8,8] w) => (y) { y = MatMul(x, w) }"
        (self.folder / "rows.onnxtxt").write_text(product)
        cuda = ("--target=cuda", "--cuda-arch=sm_90", "--simulate", "--typical", "n=200")
        self.modelc("tune", "rows.onnxtxt", "-o", self.file, AMPLE, *cuda)
        (key,) = json.loads(self.file.read_text())["gpus"]["sm_90"]["kernels"]
        self.assertTrue(key.endswith("/up to 256 rows"), key)

    def test_compile_follows_the_file_and_falls_back_to_the_cost_model(self) -> None:
        table = [row.split("\t") for row in self.tune_softmax("--candidates", "-q").splitlines()]
        rows = [dict(zip(table[0], row, strict=True)) for row in table[1:]]
        self.assertTrue(all(float(row["microseconds"]) > 0 for row in rows))
        ((key, kernel),) = self.kernels().items()
        text = self.file.read_text()

        for row in rows:
            self.file.write_text(text.replace(kernel["schedule"], row["schedule"]))
            schedule, log = self.schedule_built()
            self.assertEqual(schedule, row["schedule"])
            self.assertIn("1 kernel from the tuning file, 0 from the cost model", log)
            self.modelc("verify", "softmax.so", "--model", "softmax.onnxtxt")

        for old, remark in ((key, "model\n"), (kernel["schedule"], "model (1 whose recorded")):
            self.file.write_text(text.replace(old, "gone"))
            schedule, log = self.schedule_built()
            self.assertEqual(schedule, rows[0]["schedule"])
            self.assertIn(f"0 kernels from the tuning file, 1 from the cost {remark}", log)

    def test_a_build_with_the_file_is_reproducible_and_depends_on_it(self) -> None:
        self.tune_softmax()
        for folder in ("a", "b"):
            self.modelc("compile", "softmax.onnxtxt", "--tuning=t.json", "-o", f"{folder}/m.so")
        self.assertEqual(contents(self.folder / "a"), contents(self.folder / "b"))
        self.modelc("compile", "softmax.onnxtxt", "--tuning=t.json", "--depfile=m.d")
        self.assertIn("t.json", (self.folder / "m.d").read_text())
        self.modelc("compile", "softmax.onnxtxt", "--tuning=t.json", "--depfile=t.json", status=2)

    def wait_until_more_kernels_than(self, count: int) -> None:
        deadline = time.monotonic() + 300
        while len(self.kernels()) <= count:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.005)

    def test_an_interrupt_keeps_what_was_there_and_what_was_measured(self) -> None:
        self.tune_softmax()
        before = self.kernels()
        tuning = self.start(
            *(MODELC, "tune", DIGITS, "--data", DIGITS_DATA, "-o", self.file, AMPLE),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.wait_until_more_kernels_than(len(before))
        tuning.send_signal(signal.SIGINT)
        self.finish(tuning, -signal.SIGINT)
        self.assertEqual(self.kernels(), self.kernels() | before)
        self.assertEqual(contents(self.temporary), {})
        self.assertEqual(sorted(contents(self.folder)), ["softmax.onnxtxt", "t.json"])
        self.modelc("compile", DIGITS, "--tuning", self.file, "-o", "digits.so", "--werror")
        self.modelc("verify", "digits.so", "--data", DIGITS_DATA)

    def test_a_folder_that_an_interrupt_removes_does_not_come_back(self) -> None:
        # The signal must come just after the folder is made, which about one try in ten achieves.
        for _ in range(40):
            tuning = self.start(
                *(MODELC, "tune", "softmax.onnxtxt", "-o", self.file, AMPLE),
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            while tuning.poll() is None and not any(self.temporary.iterdir()):
                pass
            tuning.send_signal(signal.SIGINT)
            tuning.communicate()
            self.assertEqual(contents(self.temporary), {})

    def test_a_budget_too_small_is_said(self) -> None:
        model = self.save(layers())
        log = self.modelc("tune", model, "--typical=n=40", "-o", self.file, "--seconds=0")
        self.assertIn("left no time for a trial", log)
        self.assertEqual(self.kernels(), {})

    def test_a_file_for_another_cpu_is_said_and_kept(self) -> None:
        self.tune_softmax()
        other = ("--triple", OTHER_TRIPLE)
        _, log = self.schedule_built(*other)
        self.assertIn("t.json was tuned for another CPU", log)
        self.assertIn("0 kernels from the tuning file", log)

        document = json.loads(self.file.read_text())
        for cpu in document["cpus"].values():
            cpu["measured_on"] = "pentium4"
        self.file.write_text(json.dumps(document))
        self.check_refused(("-o", self.file), 2, "measured on another CPU, pentium4")

    def test_of_a_portable_library_only_the_level_that_was_tuned_changes(self) -> None:
        table = self.tune_softmax("--cpu=portable", "--candidates", "-q")
        last = table.splitlines()[-1].split("\t")[3]
        ((level, _),) = json.loads(self.file.read_text())["cpus"].items()
        (kernel,) = self.kernels().values()
        self.file.write_text(self.file.read_text().replace(kernel["schedule"], last))
        _, log = self.schedule_built("--cpu=portable")
        self.assertIn(f"schedules for {level}: 1 kernel from the tuning file", log)
        self.assertEqual(log.count("1 kernel from the tuning file"), 1)
        self.assertIn(f"CPU level {level}\n", self.modelc("inspect", "softmax.so"))
        self.modelc("verify", "softmax.so", "--model", "softmax.onnxtxt")

    def check_refused(self, options: tuple[str | Path, ...], status: int, message: str) -> None:
        before = contents(self.folder)
        self.assertIn(message, self.modelc("tune", "softmax.onnxtxt", *options, status=status))
        self.assertEqual(contents(self.folder), before)

    def test_what_cannot_be_tuned_is_refused_and_nothing_is_written(self) -> None:
        output = ("-o", "new.json")
        if not Path("/dev/nvidiactl").exists():
            self.check_refused((*output, "--target=cuda", "--cuda-arch=sm_90"), 4, "GPU")
        self.check_refused((*output, "--simulate"), 2, "--target=cuda")
        self.check_refused((*output, "--triple", OTHER_TRIPLE), 4, "cannot run code for")
        self.check_refused((*output, "--seconds=-1"), 2, "--seconds")
        self.check_refused((*output, "--tuning=missing.json"), 2, "missing.json")
        self.check_refused(("-o", "softmax.onnxtxt"), 2, "not a tuning file")
        self.check_refused(("-o", ""), 2, "must name a file")
        self.check_refused(("-o", "softmax.onnxtxt/x.json"), 4, "cannot create the folder")
        self.check_refused(("-o", "."), 2, "it is a folder")
        if platform.machine() == "x86_64" and "xop" not in Path("/proc/cpuinfo").read_text():
            self.check_refused((*output, "--cpu=bdver2"), 4, "cannot run code for bdver2")


if __name__ == "__main__":
    unittest.main()
