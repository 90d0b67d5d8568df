"""What the tests of serving and of batch scoring share."""

import numpy as np
from harness import Workplace, parse

# Each row's answer is exact, and tells which row it was. An index over 3 is an error.
LOOKUP = """g (float[n,2] x, int64[n] index, string[n] word) => (y, echo) {
  table = Constant<value = float[4,2] {0, 1, 10, 11, 20, 21, 30, 31}>()
  row = Gather(table, index)  y = Add(x, row)  echo = Identity(word) }"""
TABLE = np.array([[0, 1], [10, 11], [20, 21], [30, 31]], "float32")
# Its shapes are those of a model whose rows are independent.
RUNNING_SUM = """g (float[n,2] x) => (y) {
  axis = Constant<value_int = 0>()  y = CumSum(x, axis) }"""
# A row comes out as it does alone only if it holds the batch's maximum.
BELOW_MAXIMUM = "g (float[n,2] x) => (y) { top = ReduceMax(x)  y = Sub(x, top) }"
REQUANTIZED = """g (float[n,2] x) => (y) {
  q, scale, zero = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, scale, zero) }"""


def lookup_inputs(tag, rows=1):
    numbers = np.arange(rows)
    return {
        "x": (100 * tag + np.arange(2 * rows)).reshape(rows, 2).astype("float32"),
        "index": (tag + numbers) % 4,
        "word": np.array([f"é{tag}/{row}" for row in numbers], object),
    }


def lookup_outputs(inputs):
    return {"y": inputs["x"] + TABLE[inputs["index"]], "echo": inputs["word"]}


class Serving(Workplace):
    def library(self, model, *options, name="m.so"):
        source = self.save(parse(model) if isinstance(model, str) else model)
        self.modelc("compile", source, "-o", name, *options)
        return self.folder / name

    def check_tensors(self, actual, expected):
        self.assertIsInstance(actual, dict)
        self.assertEqual(actual.keys(), expected.keys())
        for name, array in expected.items():
            np.testing.assert_array_equal(actual[name], array, name, strict=True)
