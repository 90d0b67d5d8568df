"""test_python.py MODELC: the Python package, on libraries that MODELC compiles."""

import platform
import subprocess
import sys
import tempfile
import time
import tracemalloc
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/python"))
import modelc

COMPILER = sys.argv.pop(1)
MODEL = """g (float[n,3] x, bool flip) => (y, places) {
  negated = Neg(x)  y = Where(flip, negated, x)  places = NonZero(x) }"""


class Foreign:
    """A tensor of some other library."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


class OnGpu:
    """Says that it is on a GPU, and notes which stream it is asked to order."""

    def __init__(self, array, device_type):
        self.array, self.device_type, self.streams = array, device_type, []

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, *, stream=None):
        self.streams.append(stream)
        return self.array.__dlpack__()


class PackageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (folder / "m.onnxtxt").write_text(MODEL)
        subprocess.run([COMPILER, "compile", "m.onnxtxt", "-q"], cwd=folder, check=True)
        cls.library = folder / "m.so"
        cls.model = modelc.load(cls.library, threads=2)

    def test_ports(self):
        self.assertEqual(
            self.model.inputs[0], modelc.Port("x", np.dtype("float32"), ("n", 3), False)
        )
        self.assertTrue(self.model.outputs[1].has_data_dependent_shape)
        self.assertEqual(self.model.graph["target"], "cpu")

    def test_arrays_of_any_layout_and_size(self):
        x = np.arange(6, dtype="float32").reshape(2, 3)
        for given in (x, np.asfortranarray(x), x.astype(">f4"), x[::-1], x[:0]):
            results = self.model.run({"x": given, "flip": True})
            np.testing.assert_array_equal(results["y"], -given)
            np.testing.assert_array_equal(results["places"], np.nonzero(given))

    def test_inputs_are_not_copied(self):
        for wrap in (np.asarray, Foreign):
            x = np.zeros((1, 3), "float32")
            run = self.model.bind({"x": wrap(x), "flip": False})
            x[:] = 7
            np.testing.assert_array_equal(run()["y"], x)

    def test_a_gpu_tensor_is_ordered_before_each_run(self):
        cpu, cuda, pinned, managed = 1, 2, 3, 13
        for device_type in (cpu, cuda, pinned, managed):
            x = OnGpu(np.ones((1, 3), "float32"), device_type)
            self.model.run({"x": x, "flip": True})
            is_on_gpu = device_type in (cuda, managed)
            self.assertEqual(x.streams, [1 if is_on_gpu else None])
            run = self.model.bind({"x": x, "flip": True})
            x.streams.clear()
            run()
            run()
            self.assertEqual(x.streams, [1, 1] if is_on_gpu else [])

    def test_threads_take_turns(self):
        def count(rows):
            return self.model.run({"x": np.ones((rows, 3), "float32"), "flip": True})[
                "places"
            ].shape[1]

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(count, range(200))), list(range(0, 600, 3)))

    def test_repeated_runs_read_new_inputs_and_return_new_arrays(self):
        # The first size is copied through the model's own arrays, and the second is too large.
        for rows in (2, 10_000):
            x = np.arange(3 * rows, dtype="float32").reshape(rows, 3)
            unaligned = np.frombuffer(b"\0" + x.tobytes(), "float32", offset=1).reshape(x.shape)
            read_only = np.frombuffer(x.tobytes(), "float32").reshape(x.shape)
            arrays = [
                x,
                x % 2,
                read_only,
                np.asfortranarray(x),
                x[::-1],
                unaligned,
                x.astype(">f4"),
            ]
            arrays *= 2
            results = [self.model.run({"x": given, "flip": np.array(True)}) for given in arrays]
            for given, result in zip(arrays, results, strict=True):
                self.assertEqual(list(result), ["y", "places"])
                np.testing.assert_array_equal(result["y"], -given)
                np.testing.assert_array_equal(result["places"], np.nonzero(given))

    def test_threads_with_the_same_shapes_get_their_own_results(self):
        def negate(value):
            inputs = {"x": np.full((100, 3), value, "float32"), "flip": np.array(True)}
            return set(self.model.run(inputs)["y"].flat)

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(negate, range(500))), [{-n} for n in range(500)])

    def test_a_run_that_is_repeated_is_checked_again(self):
        x, flip = np.ones((5, 3), "float32"), np.array(True)
        self.model.run({"x": x, "flip": flip})
        np.testing.assert_array_equal(self.model.run({"flip": flip, "x": x})["y"], -x)
        with self.assertRaisesRegex(modelc.ModelError, "'x'.*int32"):
            self.model.run({"x": x.view("int32"), "flip": flip})
        with self.assertRaisesRegex(ValueError, "extra"):
            self.model.run({"x": x, "flip": flip, "extra": x})
        with self.assertRaisesRegex(ValueError, "timeout"):
            self.model.run({"x": x, "flip": flip}, timeout=-1)

    def test_a_model_keeps_no_array_of_a_caller(self):
        model = modelc.load(self.library)
        for rows in (2, 10_000):
            x = np.ones((rows, 3), "float32")
            results = model.run({"x": x, "flip": True})
            references = [weakref.ref(array) for array in (x, *results.values())]
            del x, results
            self.assertEqual([reference() for reference in references], [None] * 3)

    def test_ever_new_shapes_take_bounded_memory(self):
        model, x = modelc.load(self.library), np.zeros((4000, 3), "float32")
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        for rows in range(4000):
            self.assertEqual(len(model.run({"x": x[:rows], "flip": True})["y"]), rows)
        self.assertLess(tracemalloc.get_traced_memory()[0], 1 << 20)

    def compile(self, folder, operator, *options):
        (folder / "m.onnxtxt").write_text(
            f"g (float[2] x) => (y) <float[2] k = {{2, 4}}> {{ y = {operator}(x, k) }}"
        )
        subprocess.run([COMPILER, "compile", "m.onnxtxt", "-q", *options], cwd=folder, check=True)
        return folder / "m.so"

    def test_a_library_that_was_compiled_again_is_loaded_again(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        expected = {"Add": [10, 12], "Sub": [6, 4], "Mul": [16, 32], "Div": [4, 2]}
        models = {
            name: modelc.load(self.compile(folder, name, "--weights=external")) for name in expected
        }
        for name, model in models.items():
            self.assertEqual(list(model.run({"x": np.full(2, 8, "float32")})["y"]), expected[name])

    def test_weights_may_lie_elsewhere(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        library = self.compile(folder, "Add", "--weights=external")
        moved = next(folder.glob("*.weights")).rename(folder / "moved")
        with self.assertRaisesRegex(modelc.ModelError, "weights file"):
            modelc.load(library)
        model = modelc.load(library, weights_file=moved)
        self.assertEqual(list(model.run({"x": np.ones(2, "float32")})["y"]), [3, 5])

    def test_a_cpu_level_may_be_forced(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        library = self.compile(folder, "Add", "--cpu=baseline,native")
        best = modelc.load(library)
        lowest, highest = best.graph["provenance"]["cpu_levels"]
        self.assertEqual(best.cpu_level, highest)
        forced = modelc.load(library, cpu_level=lowest)
        self.assertEqual(forced.cpu_level, lowest)
        self.assertEqual(list(forced.run({"x": np.ones(2, "float32")})["y"]), [3, 5])
        with self.assertRaisesRegex(modelc.ModelError, f"no CPU level 'z80'; it has {lowest}"):
            modelc.load(library, cpu_level="z80")

    def test_another_architecture_is_named(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        other = "x86_64" if platform.machine() == "aarch64" else "aarch64"
        with self.assertRaisesRegex(OSError, f"compiled for {other}"):
            modelc.load(self.compile(folder, "Add", f"--triple={other}-linux-gnu"))

    def test_a_library_that_is_cut_short_is_refused(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        library = self.compile(folder, "Add")
        whole = library.read_bytes()
        half = len(whole) // 2
        for contents in (
            b"",
            whole[:40],
            whole[:half],
            whole[:-1],
            whole[:half].ljust(len(whole), b"\0"),
        ):
            library.write_bytes(contents)
            with self.assertRaisesRegex(OSError, "truncated"):
                modelc.load(library)

    def test_models_share_one_copy_of_a_library_until_the_last_goes(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        library = self.compile(folder, "Add").rename(folder / "shared.so")
        time.sleep(0.1)

        def copies():
            lines = Path("/proc/self/maps").read_text().splitlines()
            return len({line.split()[4] for line in lines if "shared.so" in line})

        first, second = modelc.load(library), modelc.load(library)
        self.assertEqual(copies(), 1)
        run = second.bind({"x": np.ones(2, "float32")})
        del first, second
        self.assertEqual(list(run()["y"]), [3, 5])
        del run
        self.assertEqual(copies(), 0)

    def test_mistakes_are_explained(self):
        with self.assertRaisesRegex(modelc.ModelError, "'x'.*float64.*float32"):
            self.model.run({"x": np.zeros((1, 3)), "flip": True})
        with self.assertRaisesRegex(ValueError, "flip"):
            self.model.run({"x": np.zeros((1, 3), "float32")})
        with self.assertRaisesRegex(ValueError, "not compiled by modelc"):
            modelc.load(np._core._multiarray_umath.__file__)


if __name__ == "__main__":
    unittest.main()
