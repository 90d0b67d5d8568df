"""modelc.compile: finding the compiler, passing options, and reporting what it says."""

import contextlib
import io
import os
import pickle
import shutil
import signal
import sys
import unittest
from pathlib import Path

import numpy as np
from harness import MODELC, ROOT, layers, parse
from python_harness import PythonWorkplace, modelc

NEGATE = "g (float[n,m] x) => (y) { y = Neg(x) }"


class Compiling(PythonWorkplace):
    def test_it_returns_the_library(self):
        source = self.save(parse(NEGATE), "-a model.onnx")
        self.enterContext(contextlib.chdir(self.folder))
        self.assertEqual(modelc.compile(source.name), Path("-a model.so"))
        library = modelc.compile(source, "out/n.so")
        self.assertEqual(modelc.load(library).run({"x": np.ones((1, 1), "f")})["y"], -1)

    def test_options_take_pythons_values(self):
        for options, shape in (
            ({"dim": {"n": 2, "m": 3}}, (2, 3)),
            ({"dim": ["n=2", "m=3"], "werror": True, "dry_run": False, "tuning": None}, (2, 3)),
            ({"shape": {"x": (None, 4)}}, ("n", 4)),
            ({"shape": "x=5x?", "cache_dir": self.folder / "kernels"}, (5, "m")),
        ):
            with self.subTest(options):
                self.assertEqual(self.load(parse(NEGATE), **options).inputs[0].shape, shape)
        model = self.load(parse(NEGATE), dim={"n": (1, 8)}, cpu=["native", "portable"])
        self.assertIn({"name": "n", "min": 1, "max": 8}, model.graph["dimensions"])
        self.assertGreater(len(model.provenance["cpu_levels"]), 1)

    def test_an_error_carries_the_compilers_message(self):
        bad = parse("g (float[2] a, float[3] b) => (y) { y = Add(a, b) }")
        for model, options, exit_code, message in (
            (bad, {}, 3, r"^/.*m.onnx: .*\[2\] and \[3\] do not broadcast"),
            (layers(), {"dim": {"k": 1}}, 2, r'no such dimension\n  note: .*\["n"\]$'),
            (layers(), {"no_such_option": 1}, 2, "--no-such-option"),
        ):
            with self.assertRaisesRegex(modelc.CompileError, message) as caught:
                self.load(model, **options)
            self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).exit_code, exit_code)
        self.assertFalse((self.folder / "m.so").exists())

    def test_warnings_are_pythons_and_only_what_is_asked_for_is_printed(self):
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            with self.assertWarnsRegex(RuntimeWarning, "^--cuda-arch .* no effect") as caught:
                self.load(layers(), cuda_arch="sm_80")
            self.assertEqual(Path(caught.filename).name, "python_harness.py")
            self.assertEqual(printed.getvalue(), "")
            self.load(layers(), time_passes=True)
            self.assertIn("import", printed.getvalue())

    def test_notes_go_to_the_log(self):
        self.set_variables(MODELC_COMPILER=self.script("notes", "echo 'note: 100% float' >&2"))
        with self.assertLogs("modelc", "INFO") as logs:
            modelc.compile("m.onnx")
        self.assertEqual(logs.output, ["INFO:modelc:100% float"])

    def test_a_compiler_that_dies_is_reported(self):
        self.set_variables(MODELC_COMPILER=self.script("dies", "kill -KILL $$"))
        self.assertRaisesRegex(modelc.CompileError, "ended by signal 9", self.load, layers())

    def test_an_error_is_seen_by_a_process_that_ignores_its_children(self):
        self.addCleanup(
            signal.signal, signal.SIGCHLD, signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        )
        self.assertRaisesRegex(modelc.CompileError, "absent.onnx", modelc.compile, "absent.onnx")

    def test_an_interrupt_ends_the_compiler_gently(self):
        body = "trap 'touch ended; exit' TERM; echo started; while :; do sleep 0.05; done"
        self.set_variables(MODELC_COMPILER=self.script("slow", body))
        script = """import modelc, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
modelc.compile("m.onnx")"""
        process = self.start(sys.executable, "-B", "-c", script)
        self.assertEqual(process.stdout.readline(), "started\n")
        # Gives Python the time to begin waiting.
        self.call("sleep", "0.3")
        process.send_signal(signal.SIGINT)
        self.assertIn("KeyboardInterrupt", self.finish(process, -signal.SIGINT, timeout=30))
        self.assertTrue((self.folder / "ended").exists())


class Finding(PythonWorkplace):
    def test_the_package_comes_before_the_variable_and_that_before_the_path(self):
        shutil.copytree(ROOT / "tools/python/modelc", self.folder / "site/modelc")
        packaged = self.script("site/modelc_compiler/bin/modelc", "echo packaged")
        chosen = self.script("chosen", "echo chosen")
        self.script("bin/modelc", "echo on the path")

        def used(variable):
            variables = {"PYTHONPATH": "site", "PATH": "bin", "MODELC_COMPILER": str(variable)}
            script = "import modelc; modelc.compile('m.onnx')"
            return self.call(sys.executable, "-B", "-c", script, env=os.environ | variables)

        self.assertEqual(used(chosen), "packaged\n")
        packaged.unlink()
        self.assertEqual(used(chosen), "chosen\n")
        self.assertEqual(used(""), "on the path\n")

    def test_without_a_compiler_the_error_says_how_to_get_one(self):
        self.set_variables(MODELC_COMPILER="/missing", PATH=MODELC.parent)
        self.assertRaisesRegex(modelc.CompileError, "is '/missing'", modelc.compile, "m.onnx")
        self.set_variables(MODELC_COMPILER="", PATH=self.folder)
        self.assertRaisesRegex(modelc.CompileError, "install the wheel", modelc.compile, "m.onnx")


if __name__ == "__main__":
    unittest.main()
