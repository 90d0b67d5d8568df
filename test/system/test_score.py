"""The predictor for Ray Data, on batches as Ray makes them in NumPy's form, but without Ray."""

import unittest

import numpy as np
import pandas as pd
from modelc.batch import Predictor
from modelc.workers.shipping import ship_by_value
from serving import (
    BELOW_MAXIMUM,
    LOOKUP,
    REQUANTIZED,
    RUNNING_SUM,
    Serving,
    lookup_inputs,
    lookup_outputs,
)

COLUMNS = """g (float[?,1] fare__usd_, int64[?,1] seats) => (total) {
  count = Cast<to = 1>(seats)  total = Mul(fare__usd_, count) }"""


def lists(rows):
    """A column of lists, which Ray gives as an array of arrays."""
    column = np.empty(len(rows), object)
    for index, row in enumerate(rows):
        column[index] = lists(row) if np.ndim(row) > 1 else row
    return column


class Scoring(Serving):
    def predictor(self, model, *options, **arguments):
        library = self.library(model, *options)
        shipment = ship_by_value(library, shared_weights=False, most_bytes=1 << 28)
        return Predictor(shipment, **arguments)

    def test_one_input_for_each_column(self):
        predict = self.predictor(COLUMNS)
        batch = {"id": np.arange(2), "fare (usd)": np.array([1.5, 2]), "seats": np.array([2.0, 3])}
        self.check_tensors(predict(batch), batch | {"total": np.array([[3], [6]], "float32")})
        with self.assertRaisesRegex(ValueError, "column 'seats' has a missing value in row 1"):
            predict(batch | {"seats": np.array([2, np.nan])})
        with self.assertRaisesRegex(ValueError, "none of the columns .* is the input 'seats'"):
            predict({"fare (usd)": np.ones(2)})
        with self.assertRaisesRegex(TypeError, "must be 'numpy' or 'pyarrow'"):
            predict(pd.DataFrame(batch))

    def test_a_matrix_of_several_columns(self):
        model = "g (float[n,3] x) => (y) { y = Neg(x) }"
        batch = {"a": np.array([1, 2]), "b": np.array([0.5, np.nan]), "c": lists([[3, 4], [5, 6]])}
        for labels, x in (
            ("bab", [[0.5, 1, 0.5], [np.nan, 2, np.nan]]),
            ("ca", [[3, 4, 1], [5, 6, 2]]),
        ):
            predict = self.predictor(model, columns={"x": list(labels)}, keep=[])
            self.check_tensors(predict(batch), {"y": -np.array(x, "float32")})
        for cause, columns in {
            r"as in columns=\{'x': \[": None,
            r"input 'x' needs \['d'\]": {"x": ["a", "b", "d"]},
            "input 'x'.*3": {"x": "c"},
            "of 0 columns": {"x": []},
            "'z'": {"z": "a"},
        }.items():
            with self.assertRaisesRegex((ValueError, RuntimeError), cause):
                self.predictor(model, columns=columns)(batch)

    def test_strings_and_tensors_in_runs_within_the_librarys_bound(self):
        predict = self.predictor(LOOKUP, "--dim=n=0..4", keep=[])
        for rows in (1, 4, 11):
            batch = lookup_inputs(3, rows)
            self.check_tensors(predict(batch), lookup_outputs(batch))
        batch["word"][2] = None
        self.assertRaisesRegex(TypeError, "element 2 of 'word' is None", predict, batch)

    def test_lists_may_be_flat_or_nested(self):
        predict = self.predictor("g (float[n,2,3] x) => (y) { y = Neg(x) }", keep=[])
        x = np.arange(24.0).reshape(4, 2, 3)
        for column in (x, lists(x), lists(x.reshape(4, 6))):
            self.check_tensors(predict({"x": column}), {"y": -x.astype("float32")})
        for cause, column in {
            r"rows of the shapes \[6\] and \[5\]": lists([np.ones(6), np.ones(5)]),
            "a missing value in row 0": lists([None, np.ones(6)]),
            "input 'x'": x.reshape(4, 3, 2),
        }.items():
            self.assertRaisesRegex((ValueError, RuntimeError), cause, predict, {"x": column})

    def test_a_model_for_one_row_runs_once_for_each(self):
        predict = self.predictor(RUNNING_SUM, "--dim=n=1", keep=[])
        x = np.ones((3, 2), "float32")
        self.check_tensors(predict({"x": x}), {"y": x})
        self.assertEqual(predict({"x": x[:0]}), {})

    def test_rows_that_affect_each_other_are_scored_alone(self):
        predict, x = self.predictor(RUNNING_SUM, keep=[]), np.ones((5, 2), "float32")
        with self.assertLogs("modelc") as logs:
            self.check_tensors(predict({"x": x}), {"y": x})
        self.assertIn("one row at a time", logs.output[0])

    def test_so_they_are_wherever_the_row_that_decides_is(self):
        for deciding in ([0], [2], [4], [0, 1, 4]):
            x = np.ones((5, 2), "float32")
            x[deciding] = 9
            with self.assertLogs("modelc"):
                self.check_tensors(self.predictor(BELOW_MAXIMUM, keep=[])({"x": x}), {"y": 0 * x})

    def test_each_row_is_quantized_alone(self):
        x = np.array([[0, 255], [0, 255 / 1024], [0, 255]], "float32")
        with self.assertNoLogs("modelc"):
            self.check_tensors(self.predictor(REQUANTIZED, keep=[])({"x": x}), {"y": x})

    def test_models_without_a_result_for_each_row(self):
        with self.assertRaisesRegex(ValueError, "cannot score rows: output 'y' has the shape"):
            self.predictor("g (float[n,2] x) => (y) { y = ReduceSum(x) }")
        with self.assertRaisesRegex(ValueError, r"the shape \[2, 1\] for one row"):
            self.predictor("g (float[1,2] x) => (y) { y = Transpose(x) }")
        with self.assertRaisesRegex(ValueError, "no fewer than 2"):
            self.predictor(RUNNING_SUM, "--dim=n=2..8")
        predict = self.predictor("g (float[n] x) => (y) { y = Concat<axis = 0>(x, x) }")
        self.assertRaisesRegex(ValueError, "not a result for each", predict, {"x": np.ones(3)})

    def test_kept_columns(self):
        batch = lookup_inputs(0) | {"y": np.zeros(1)}
        for keep in (["word"], "word"):
            self.assertEqual(list(self.predictor(LOOKUP, keep=keep)(batch)), ["word", "y", "echo"])
        self.assertRaisesRegex(ValueError, "'y' would replace", self.predictor(LOOKUP), batch)
        with self.assertRaisesRegex(ValueError, r"cannot keep \['id'\]"):
            self.predictor(LOOKUP, keep=["id"])(batch)


if __name__ == "__main__":
    unittest.main()
