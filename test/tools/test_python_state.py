"""test_python_state.py MODELC: the Python package, on libraries compiled with --state."""

import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/python"))
import modelc

COMPILER = Path(sys.argv.pop(1)).resolve()
CACHE = """g (float[1,n,2] x, float[1,length,2] past) => (y, present) <int64[1] axes = {1}> {
  present = Concat<axis=1>(past, x)  y = ReduceSum<keepdims=0>(present, axes) }"""
ACCUMULATOR = """g (float[2] x, float[2] total) => (y, next) {
  next = Add(total, x)  y = Neg(next) }"""


def compiled(text, *options):
    folder = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    (folder / "m.onnxtxt").write_text(text)
    subprocess.run([COMPILER, "compile", "m.onnxtxt", "-q", *options], cwd=folder, check=True)
    return folder / "m.so"


def positions(*values):
    return np.array([[(value, -value) for value in values]], "float32")


def append(model, *values):
    """Returns the sum of all the values in the cache."""
    return model.run({"x": positions(*values)})["y"][0, 0]


class CacheTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.library = compiled(CACHE, "--state", "past=present")

    def setUp(self):
        self.model = modelc.load(self.library, threads=2)

    def test_a_state_is_not_a_port(self):
        sides = (self.model.inputs, self.model.outputs, self.model.states)
        self.assertEqual([[port.name for port in side] for side in sides], [["x"], ["y"], ["past"]])
        self.assertEqual(self.model.states[0].dtype, np.float32)
        self.assertEqual(self.model.states[0].shape, (1, "length", 2))

    def test_runs_append(self):
        self.assertEqual(self.model.state_length(), 0)
        self.assertEqual(self.model.get_state("past").shape, (1, 0, 2))
        self.assertEqual([append(self.model, 1, 2), append(self.model, 4)], [3, 7])
        self.assertEqual(self.model.state_length(), 3)
        np.testing.assert_array_equal(self.model.get_state("past"), positions(1, 2, 4))

    def test_truncating_keeps_the_first_positions(self):
        append(self.model, 1, 2, 4)
        self.model.truncate_state(1)
        self.assertEqual(append(self.model, 8), 9)

    def test_truncating_to_a_length_it_never_had_changes_nothing(self):
        append(self.model, 1, 2)
        for length in (3, -1):
            self.assertRaises(modelc.ModelError, self.model.truncate_state, length)
        self.assertRaises(OverflowError, self.model.truncate_state, 2**64 + 1)
        self.assertRaises(TypeError, self.model.truncate_state, 1.0)
        self.assertEqual(append(self.model, 4), 7)

    def test_resetting_empties_it(self):
        append(self.model, 1, 2)
        self.model.reset_state()
        self.assertEqual(append(self.model, 4), 4)

    def test_a_state_moves_to_another_model_by_copy(self):
        append(self.model, 1, 2)
        other, saved = modelc.load(self.library), self.model.get_state("past")
        other.set_state("past", saved)
        saved[:] = 0
        self.assertEqual([append(other, 4), append(self.model, 8)], [7, 11])

    def test_a_strided_array_can_be_set(self):
        self.model.set_state("past", positions(1, 2, 4)[:, ::-2])
        np.testing.assert_array_equal(self.model.get_state("past"), positions(4, 1))

    def test_a_wrong_array_changes_nothing(self):
        append(self.model, 1)
        for wrong in (np.ones((1, 2, 3), "float32"), np.ones((1, 2, 2), "int32")):
            self.assertRaises(modelc.ModelError, self.model.set_state, "past", wrong)
        self.assertEqual(append(self.model, 2), 3)

    def test_a_wrong_name_is_answered_with_the_right_ones(self):
        with self.assertRaisesRegex(ValueError, r"\['past'\], not 'present'"):
            self.model.get_state("present")
        with self.assertRaisesRegex(ValueError, r"\['past'\], not 'present'"):
            self.model.set_state("present", positions(1))

    def test_running_past_the_bound_changes_nothing(self):
        options = ("--state", "past=present", "--dim", "length=0..4")
        model = modelc.load(compiled(CACHE, *options))
        append(model, 1, 2, 4)
        with self.assertRaisesRegex(modelc.ModelError, "length"):
            append(model, 1, 1, 1)
        self.assertEqual(append(model, 8), 15)

    def test_reading_takes_turns_with_runs(self):
        def append_and_read(_):
            append(self.model, 1)
            return set(self.model.get_state("past")[0, :, 0])

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(append_and_read, range(200))), [{1}] * 200)
        self.assertEqual(self.model.state_length(), 200)

    def test_the_child_of_a_fork_has_a_copy(self):
        append(self.model, 1, 2)
        if (child := os.fork()) == 0:
            try:
                os._exit(int(append(self.model, 4)))
            finally:
                os._exit(1)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 7)
        self.assertEqual(append(self.model, 8), 11)


class AccumulatorTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.library = compiled(ACCUMULATOR, "--state", "total=next")

    def setUp(self):
        self.model = modelc.load(self.library)
        self.step = self.model.bind({"x": np.array([1, 2], "float32")})

    def test_it_starts_as_zeros(self):
        self.assertEqual([list(self.step()["y"]) for _ in range(2)], [[-1, -2], [-2, -4]])
        self.assertEqual(list(self.model.get_state("total")), [2, 4])

    def test_a_bound_run_sees_what_was_set(self):
        self.model.set_state("total", np.array([10, 20], "float32"))
        self.assertEqual(list(self.step()["y"]), [-11, -22])

    def test_resetting_zeroes_it(self):
        self.step()
        self.model.reset_state()
        self.assertEqual(list(self.model.get_state("total")), [0, 0])


class StatelessTest(unittest.TestCase):
    def test_each_call_says_what_is_missing(self):
        model = modelc.load(compiled(ACCUMULATOR))
        self.assertEqual(model.states, [])
        for method, *arguments in [
            (model.reset_state,),
            (model.state_length,),
            (model.truncate_state, 0),
            (model.get_state, "total"),
            (model.set_state, "total", np.zeros(2, "float32")),
        ]:
            self.assertRaisesRegex(ValueError, "compile it with --state", method, *arguments)


if __name__ == "__main__":
    unittest.main()
