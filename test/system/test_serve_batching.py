"""Which requests share a run, and that sharing changes no answer. Ray is not needed."""

import unittest

import modelc
import numpy as np
from harness import layers
from modelc.serve.batching import Batcher
from modelc.workers.interface import read_interface
from serving import (
    BELOW_MAXIMUM,
    LOOKUP,
    REQUANTIZED,
    RUNNING_SUM,
    Serving,
    lookup_inputs,
    lookup_outputs,
)

NEGATE = "g (float[n,length] x) => (y) { y = Neg(x) }"


class Recorder:
    """A model that notes the shape of its first input in each run."""

    def __init__(self, library):
        self.model, self.shapes = modelc.load(library, 1), []

    def run(self, inputs, *, timeout):
        self.shapes.append(inputs[self.model.inputs[0].name].shape)
        return self.model.run(inputs, timeout=timeout)


def numbered(*shapes):
    return [{"x": np.full(shape, tag + 1, "float32")} for tag, shape in enumerate(shapes)]


class Batching(Serving):
    def start_batcher(self, model, *options, most_rows=8, timeout=None):
        library = self.library(model, *options)
        self.recorder = Recorder(library)
        self.batcher = Batcher(self.recorder, read_interface(library), most_rows, timeout)

    def pass_first_checks(self, requests):
        for _ in range(16):
            self.batcher.run(requests)

    def check(self, requests, expected, shapes):
        """`expected` is a function of one request, and `shapes` are those of the runs."""
        self.recorder.shapes.clear()
        for request, outcome in zip(requests, self.batcher.run(requests), strict=True):
            self.check_tensors(outcome, expected(request))
        self.assertCountEqual(self.recorder.shapes, shapes)

    def check_negated(self, requests, shapes):
        self.check(requests, lambda request: {"y": -request["x"]}, shapes)

    def test_the_first_batches_and_a_few_later_ones_are_checked(self):
        self.start_batcher(LOOKUP)
        requests = [lookup_inputs(tag, rows) for tag, rows in enumerate((1, 3, 2))]
        for number in range(66):
            apart = [(1, 2), (3, 2), (2, 2)] if number < 16 or number == 64 else []
            self.check(requests, lookup_outputs, [(6, 2), *apart])

    def test_a_size_of_one_joins_nothing(self):
        self.start_batcher(NEGATE, most_rows=1)
        self.check_negated(numbered((1, 2), (1, 2)), [(1, 2), (1, 2)])

    def test_only_like_shapes_are_joined_and_only_up_to_the_size(self):
        self.start_batcher(NEGATE)
        self.pass_first_checks(numbered((1, 2), (1, 2)))
        requests = numbered((3, 2), (1, 5), (9, 2), (5, 2), (0, 2), (2, 5), (1, 2))
        self.check_negated(requests, [(8, 2), (3, 5), (9, 2), (0, 2), (1, 2)])

    def test_the_librarys_bounds_hold_for_batches_and_for_requests(self):
        self.start_batcher(NEGATE, "--dim=n=2..4")
        self.pass_first_checks(numbered((2, 1), (2, 1)))
        self.check_negated(numbered((2, 1), (2, 1), (2, 1)), [(4, 1), (2, 1)])
        too_few, enough = self.batcher.run(numbered((1, 1), (2, 1)))
        self.assertEqual(too_few.status, 400)
        self.assertEqual(enough["y"].tolist(), [[-2], [-2]])

    def test_a_long_string_does_not_widen_those_of_other_requests(self):
        self.start_batcher(LOOKUP)
        requests = [lookup_inputs(tag) for tag in range(3)]
        self.pass_first_checks(requests)
        requests[1]["word"][0] = "a" * 1000
        self.check(requests, lookup_outputs, [(2, 2), (1, 2)])

    def test_inputs_of_different_lengths_are_not_joined(self):
        self.start_batcher("g (float[a] x, float[b] z) => (y) { y = Add(x, z) }")
        one, two = np.array([10], "float32"), np.array([1, 2], "float32")
        even = [{"x": two, "z": two}, {"x": one, "z": one}]
        self.pass_first_checks(even)
        # Joined, these two would have three rows in each input.
        requests = [{"x": one, "z": two}, {"x": two, "z": one}, *even]
        self.check(requests, lambda r: {"y": r["x"] + r["z"]}, [(1,), (2,), (3,)])

    def test_an_error_reaches_only_its_own_request(self):
        self.start_batcher(LOOKUP)
        requests = [lookup_inputs(tag) for tag in range(4)]
        self.pass_first_checks(requests)
        requests[1]["index"][0], requests[2]["word"][0] = 4, "\0"
        first, bad_index, bad_word, last = self.batcher.run(requests)
        self.check_tensors(first, lookup_outputs(requests[0]))
        self.check_tensors(last, lookup_outputs(requests[3]))
        self.assertEqual((bad_index.status, bad_word.status), (400, 400))
        self.assertIn("out of range", str(bad_index))
        self.assertIn("element 0 of 'word' has a NUL", str(bad_word))
        self.check([requests[0], requests[3]], lookup_outputs, [(2, 2)])

    def test_rounding_does_not_end_batching(self):
        self.start_batcher(layers(), most_rows=64)
        x = np.random.default_rng(0).normal(size=(40, 1, 32)).astype("float32")
        with self.assertNoLogs("ray.serve"):
            self.pass_first_checks([{"x": row} for row in x])

    def test_rows_that_affect_each_other_end_batching_before_a_wrong_answer(self):
        for model, expected in {
            RUNNING_SUM: lambda request: {"y": request["x"].cumsum(0)},
            "g (float[n,2] x) => (y) { y = Concat<axis = 0>(x, x) }": lambda request: {
                "y": np.concatenate([request["x"]] * 2)
            },
        }.items():
            self.start_batcher(model)
            requests = numbered((1, 2), (2, 2))
            with self.assertLogs("ray.serve") as logs:
                self.check(requests, expected, [(3, 2), (1, 2), (2, 2)])
            self.assertIn("Batching is now off", logs.output[0])
            self.check(requests, expected, [(1, 2), (2, 2)])

    def test_copies_of_one_request_do_not_use_up_the_checks(self):
        self.start_batcher(BELOW_MAXIMUM)
        self.pass_first_checks(numbered((1, 2)) * 2)
        with self.assertLogs("ray.serve"):
            self.check(
                numbered((1, 2), (1, 2)), lambda r: {"y": 0 * r["x"]}, [(2, 2), (1, 2), (1, 2)]
            )

    def test_dynamic_quantization_is_never_batched(self):
        with self.assertLogs("ray.serve") as logs:
            self.start_batcher(REQUANTIZED)
        self.assertIn("one scale", logs.output[0])
        self.batcher.run(numbered((1, 2), (1, 2)))
        self.assertEqual(self.recorder.shapes, [(1, 2), (1, 2)])

    def test_an_endless_run_is_stopped(self):
        loop = """g (int64 trips, float[n] x) => (y) {
          y = Loop<body = b (int64 i, bool c, float[n] s) => (bool d, float[n] t) {
            d = Identity(c)  t = Sin(s) }>(trips, "", x) }"""
        self.start_batcher(loop, most_rows=1, timeout=0.05)
        [outcome] = self.batcher.run([{"trips": np.array(2**62), "x": np.ones(4, "float32")}])
        self.assertEqual(outcome.status, 504)
        self.assertIn("timeout of 0.05 s", str(outcome))


if __name__ == "__main__":
    unittest.main()
