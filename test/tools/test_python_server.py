"""test_python_server.py MODELC: the Python package amid forks, signals and new builds.

Each test is a script in a process of its own, which must also exit cleanly.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMPILER = Path(sys.argv.pop(1)).resolve()
LOOP = """g (int64 trips, float[n] x) => (y) {{
  y = Loop<body = b (int64 i, bool c, float[n] s) => (bool d, float[n] t) {{
    d = Identity(c)  t = {}(s) }}>(trips, "", x) }}"""
PRELUDE = """
import os, pickle, shutil, signal, threading, time, unittest
import numpy as np
import modelc

check = unittest.TestCase()
x = np.ones(1 << 18, "float32")
once, forever = {"trips": 1, "x": x}, {"trips": 2**63 - 1, "x": x}

def result_of(model):
    return set(model.run(once)["y"][::1000])

def in_child(action):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        action()
        raise SystemExit
    check.assertEqual(os.waitpid(child, 0)[1], 0)
"""


class ServerTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for operator in ("Neg", "Identity"):
            (cls.folder / f"{operator}.onnxtxt").write_text(LOOP.format(operator))
            command = [COMPILER, "compile", f"{operator}.onnxtxt", "-q"]
            subprocess.run(command, cwd=cls.folder, check=True)

    def script(self, text):
        process = subprocess.run(
            [sys.executable, "-B", "-Wignore", "-c", PRELUDE + textwrap.dedent(text)],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(ROOT / "tools/python")},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        self.assertEqual((process.returncode, process.stderr), (0, ""), process.stderr)

    def test_a_timeout_ends_an_endless_loop(self):
        self.script("""
            for name, result in (("Neg.so", -1), ("Identity.so", 1)):
                model = modelc.load(name, threads=2)
                start = time.monotonic()
                with check.assertRaisesRegex(TimeoutError, "timeout of 0.3 s") as caught:
                    model.run(forever, timeout=0.3)
                check.assertGreaterEqual(time.monotonic() - start, 0.3)
                check.assertIsInstance(caught.exception, modelc.ModelError)
                check.assertEqual(pickle.loads(pickle.dumps(caught.exception)).status, 8)
                for timeout in (0, 0.01):
                    check.assertRaises(TimeoutError, model.bind(forever, timeout=timeout))
                    check.assertRaises(TimeoutError, model.run, forever, timeout=timeout)
                check.assertRaises(ValueError, model.run, once, timeout=-1)
                check.assertEqual(model.run(once, timeout=float("inf"))["y"][0], result)
                check.assertEqual(result_of(model), {result})
        """)

    def test_a_timeout_counts_the_wait_for_a_turn(self):
        self.script("""
            model = modelc.load("Neg.so")
            threading.Thread(target=model.run, args=(forever,), daemon=True).start()
            with check.assertRaises(TimeoutError):
                while True:
                    model.run({"trips": 0, "x": x[:1]}, timeout=0.2)
        """)

    def test_ctrl_c_ends_an_endless_loop(self):
        self.script("""
            signal.signal(signal.SIGINT, signal.default_int_handler)
            for name, result in (("Neg.so", -1), ("Identity.so", 1)):
                model = modelc.load(name, threads=2)
                for timeout in (None, 1000, None):
                    with check.assertRaises(KeyboardInterrupt):
                        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
                        model.run(forever, timeout=timeout)
                    check.assertEqual(result_of(model), {result})
        """)

    def test_a_signal_whose_handler_returns_lets_the_run_go_on(self):
        self.script("""
            handled = []
            signal.signal(signal.SIGALRM, lambda *_: handled.append(time.monotonic()))
            model = modelc.load("Neg.so")
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            check.assertRaises(TimeoutError, model.run, forever, timeout=1.5)
            check.assertGreater(time.monotonic() - handled[0], 0.2)
        """)

    def test_a_child_may_run_drop_or_reload_a_model(self):
        self.script("""
            def run():
                check.assertEqual(bound()["y"][-1], -1)
                check.assertEqual(result_of(model), {-1})
                check.assertRaises(TimeoutError, model.run, forever, timeout=0.05)

            def drop():
                global model, bound
                del model, bound

            def reload():
                fresh = modelc.load("Neg.so", threads=8)
                check.assertEqual(result_of(fresh), {-1})
                drop()
                check.assertEqual(result_of(fresh), {-1})

            model = modelc.load("Neg.so", threads=8)
            bound = model.bind(once)
            bound()
            for action in (run, drop, reload):
                in_child(action)
            threading.Thread(target=model.run, args=(forever,), daemon=True).start()
            time.sleep(0.2)
            for action in (run, drop, reload):
                in_child(action)
        """)

    def test_a_new_build_may_be_copied_or_renamed_over_a_loaded_one(self):
        self.script("""
            def rename(source, target):
                os.replace(shutil.copy(source, "staged.so"), target)

            models = []
            for replace in (shutil.copyfile, shutil.copy2, rename):
                for name, result in (("Neg.so", -1), ("Identity.so", 1)):
                    replace(name, "current.so")
                    models.append((modelc.load("current.so", threads=2), result))
                    time.sleep(0.06)
                    models.append((modelc.load("current.so", threads=2), result))
                    for model, expected in models:
                        check.assertEqual(result_of(model), {expected})
            os.truncate("current.so", 100)
            check.assertRaisesRegex(OSError, "truncated", modelc.load, "current.so")
            check.assertEqual(result_of(models.pop()[0]), {1})
        """)

    @unittest.skipUnless(platform.machine() == "x86_64", "the released libraries are for x86-64")
    def test_a_library_of_an_earlier_release(self):
        archive = ROOT / "test/system/released/2.tar.gz"
        shutil.unpack_archive(archive, self.folder / "released", filter="data")
        self.script("""
            model = modelc.load("released/cpu/model.so", threads=8)
            shape = [n if isinstance(n, int) else 4096 for n in model.inputs[0].shape]
            inputs = {"x": np.ones(shape, "float32")}
            expected = model.run(inputs)["y"]
            check.assertRaises(TimeoutError, model.run, inputs, timeout=0)
            np.testing.assert_array_equal(model.run(inputs, timeout=100)["y"], expected)

            def run_and_drop():
                global model
                np.testing.assert_array_equal(model.run(inputs)["y"], expected)
                del model

            in_child(run_and_drop)
        """)


if __name__ == "__main__":
    unittest.main()
