"""test_python_tables.py MODELC: strings, ZipMap's labels and data frames in the Python package."""

import os
import subprocess
import sys
import tempfile
import unittest
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tools/python"))
import modelc  # noqa: E402

COMPILER = Path(sys.argv.pop(1)).resolve()
HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>\n'
WORDS = ["Oslo", "", "São Paulo", "東京", "sixteen bytes...", "Llanfairpwllgwyngyll"]


def load(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.onnxtxt").write_text(HEADER + text, encoding="utf-8")
        subprocess.run([COMPILER, "compile", "m.onnxtxt", "-q"], cwd=folder, check=True)
        return modelc.load(Path(folder, "m.so"), threads=1)


class StringTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.model = load("""g (string[n] x) => (string[n] same, int64[n] code, string[n] name) {
          same = Identity(x)
          code = ai.onnx.ml.LabelEncoder<keys_strings = ["Oslo", "東京", ""],
            values_int64s = [1, 2, 3], default_int64 = -1>(x)
          name = ai.onnx.ml.LabelEncoder<keys_int64s = [1, 2],
            values_strings = ["Norge", "日本"], default_string = "?">(code) }""")

    def check_words(self, results, copies=1):
        self.assertEqual([array.dtype for array in results.values()], [object, np.int64, object])
        self.assertEqual(results["same"].tolist(), WORDS * copies)
        self.assertEqual(results["code"].tolist(), [1, 3, -1, 2, -1, -1] * copies)
        self.assertEqual(results["name"].tolist(), ["Norge", "?", "?", "日本", "?", "?"] * copies)

    def test_ports_leave_out_the_bytes(self):
        text, code = np.dtype(object), np.dtype("int64")
        self.assertEqual(self.model.inputs, [modelc.Port("x", text, ("n",), False, True)])
        self.assertEqual(self.model.outputs[1], modelc.Port("code", code, ("n",), False))
        self.assertEqual(self.model.outputs[2], modelc.Port("name", text, ("n",), False, True))

    def test_every_kind_of_string_array(self):
        encoded = np.array([word.encode() for word in WORDS])
        raw = encoded.view("uint8").reshape(len(WORDS), -1)
        kinds = [np.array(WORDS, dtype) for dtype in ("U", ">U30", "T", object)]
        others = [WORDS, tuple(WORDS), encoded, encoded.astype(object), pd.Series(WORDS), raw]
        for given in (*kinds, *others, np.array(WORDS[::-1])[::-1]):
            with self.subTest(given=given):
                self.check_words(self.model.run({"x": given}))
                self.check_words(self.model.bind({"x": given})())

    def test_many_strings_or_none(self):
        for copies in (0, 5000, 5000):
            self.check_words(self.model.run({"x": WORDS * copies}), copies)

    def test_only_empty_strings(self):
        for given in (["", ""], np.empty((2, 0), "uint8")):
            results = self.model.run({"x": given})
            self.assertEqual(results["same"].tolist(), ["", ""])
            self.assertEqual(results["code"].tolist(), [3, 3])

    def test_nothing_is_left_of_a_longer_string(self):
        results = [self.model.run({"x": [word]}) for word in ("Oslo fjord", "Oslo")]
        self.assertEqual([result["same"][0] for result in results], ["Oslo fjord", "Oslo"])
        self.assertEqual([result["code"][0] for result in results], [-1, 1])

    def test_bytes_that_are_not_utf8_survive(self):
        same = self.model.run({"x": [b"caf\xe9"]})["same"]
        self.assertEqual(same.tolist(), ["caf\udce9"])
        self.assertEqual(self.model.run({"x": same})["same"].tolist(), ["caf\udce9"])

    def test_a_scalar_and_a_matrix(self):
        model = load("g (string a, string[n,2] b) => (c, d) { c = Identity(a)  d = Equal(a, b) }")
        results = model.run({"a": "é", "b": [["é", "e"], ["éé", "é"]]})
        self.assertEqual((results["c"].shape, results["c"].item()), ((), "é"))
        self.assertEqual(results["d"].tolist(), [[True, False], [False, True]])

    def test_strings_whose_number_depends_on_the_data(self):
        model = load("""g (string[n] x, bool[n] keep) => (y) <int64[1] flat = {-1}> {
          places = NonZero(keep)  indices = Reshape(places, flat)  y = Gather(x, indices) }""")
        for keep, kept in (([1, 0, 1], ["a", "ccc"]), ([0, 1, 0], ["bb"]), ([0, 0, 0], [])):
            inputs = {"x": ["a", "bb", "ccc"], "keep": np.array(keep, bool)}
            self.assertEqual(model.run(inputs)["y"].tolist(), kept)
            self.assertEqual(model.bind(inputs)()["y"].tolist(), kept)

    def test_mistakes_are_explained(self):
        nullable = np.dtypes.StringDType(na_object=None)
        for given, error, message in (
            (["a", None], TypeError, "element 1 of 'x' is None, not a string"),
            (["a", np.nan], TypeError, "element 1 of 'x' is nan, not a string"),
            (np.array([None], nullable), TypeError, "element 0 of 'x' is None, not a string"),
            (["a", "b\0c"], ValueError, "element 1 of 'x' has a NUL"),
            (np.array([b"b\0c"]), ValueError, "element 0 of 'x' has a NUL"),
            (["\ud800"], ValueError, "element 0 of 'x' has a lone surrogate"),
            (np.ones(2), TypeError, "'x' takes strings, not float64"),
            ([["a"]], ValueError, r"'x' takes strings of the shape \['n'\], not \[1, 1\]"),
        ):
            with self.subTest(message), self.assertRaisesRegex(error, message):
                self.model.run({"x": given})


class ZipMapTest(unittest.TestCase):
    def test_the_output_is_a_matrix_with_labels(self):
        for kind, attribute, labels in (
            ("string", 'classlabels_strings = ["oui", "déjà"]', ("oui", "déjà")),
            ("int64", "classlabels_int64s = [7, -2]", (7, -2)),
        ):
            model = load(f"""g (float[n,2] x) => (float[n,2] y, seq(map({kind}, float)) z) {{
              y = Neg(x)  z = ai.onnx.ml.ZipMap<{attribute}>(x) }}""")
            self.assertEqual([port.labels for port in model.outputs], [None, labels])
            x = np.array([[0.25, 0.75]], "float32")
            np.testing.assert_array_equal(model.run({"x": x})["z"], x, strict=True)


class FrameTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.model = load("""g (float[n,1] fare__usd_, int32[n] seats, bool[n] _2nd)
          => (fare, count, flag) {
          fare = Identity(fare__usd_)  count = Identity(seats)  flag = Identity(_2nd) }""")

    def run_with(self, frame_type, changes):
        columns = {"id": ["a", "b"], "2nd": [True, False], "seats": [1, 2], "fare (usd)": [0.5, 1]}
        return self.model.run(frame_type(columns | changes))

    def test_columns_are_matched_by_name(self):
        columns = {
            "id": ["a", "b"],
            "2nd": [True, False],
            "seats": [1, 2],
            "fare (usd)": [0.1, 2.0],
        }
        for frame in (pd.DataFrame(columns, index=[9, 4]), pl.DataFrame(columns)):
            for results in (self.model.run(frame), self.model.bind(frame)()):
                self.assertEqual(results["fare"].tolist(), [[np.float32(0.1)], [2]])
                self.assertEqual(results["count"].tolist(), [1, 2])
                self.assertEqual(results["flag"].tolist(), [True, False])
            self.assertEqual(self.model.run(frame[:0])["fare"].shape, (0, 1))

    def test_bind_copies_every_column(self):
        model = load("g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")
        frame = pd.DataFrame({"a": np.ones(1, "float32"), "b": np.ones(1)})
        run = model.bind(frame)
        frame.loc[0, "a"] = frame.loc[0, "b"] = 7
        self.assertEqual(run()["y"].tolist(), [2])

    def test_an_exact_name_comes_before_a_sanitized_one(self):
        results = self.run_with(pd.DataFrame, {"fare__usd_": [7, 8]})
        self.assertEqual(results["fare"].tolist(), [[7], [8]])

    def test_missing_floats_become_nan(self):
        in_pandas = ["Float64", "Int64", "boolean", "category", object]
        columns = [(pd.DataFrame, pd.Series([1, None], dtype=dtype)) for dtype in in_pandas]
        columns.append((pd.DataFrame, pd.Series([Decimal(1), pd.NA])))
        in_polars = [pl.Float64, pl.Int8, pl.Boolean, pl.Decimal(5, 2)]
        columns += [(pl.DataFrame, pl.Series([1, None]).cast(dtype)) for dtype in in_polars]
        for frame_type, column in columns:
            with self.subTest(dtype=column.dtype):
                results = self.run_with(frame_type, {"fare (usd)": column})
                np.testing.assert_array_equal(results["fare"], [[1], [np.nan]])

    def test_whole_numbers_become_integers(self):
        in_pandas = ["float64", "Int64", "uint8", "category", object]
        columns = [(pd.DataFrame, pd.Series([3, 4], dtype=dtype)) for dtype in in_pandas]
        columns += [(pl.DataFrame, pl.Series([3, 4]).cast(t)) for t in (pl.Float32, pl.UInt64)]
        for frame_type, column in columns:
            with self.subTest(dtype=column.dtype):
                self.assertEqual(
                    self.run_with(frame_type, {"seats": column})["count"].tolist(), [3, 4]
                )

    def test_what_would_lose_a_value_is_refused(self):
        day = np.array(["2020-01-01"] * 2, "datetime64[ms]")
        for name, column, error, message in (
            ("seats", [1.0, 1.5], ValueError, "1.5 in row 1, which int32 cannot hold"),
            ("seats", [1, None], ValueError, "a missing value in row 1"),
            ("seats", [1, 2**31], ValueError, "2147483648 in row 1"),
            ("seats", [Decimal(1), Decimal(2**70)], ValueError, f"{2**70} in row 1"),
            ("seats", ["1", "2"], TypeError, "'1' in row 0, and the model takes int32"),
            ("2nd", [1, 2], ValueError, "2 in row 1, which bool cannot hold"),
            ("2nd", [True, None], ValueError, "a missing value in row 1"),
            ("fare (usd)", [np.inf, 1e300], ValueError, r"1e\+300 in row 1"),
            ("fare (usd)", day, TypeError, "the type [Dd]atetime"),
        ):
            for frame_type in (pd.DataFrame, pl.DataFrame):
                with self.subTest(message), self.assertRaisesRegex(error, message) as caught:
                    self.run_with(frame_type, {name: column})
                self.assertIn(f"column '{name}' has", str(caught.exception))

    def test_a_missing_or_ambiguous_column_is_named(self):
        for frame_type in (pd.DataFrame, pl.DataFrame):
            with self.assertRaisesRegex(ValueError, r"\['fare \(usd\)'\] is the input 'seats'"):
                self.model.run(frame_type({"fare (usd)": [1]}))
            with self.assertRaisesRegex(ValueError, r"'fare__usd_' could be.*'fare \[usd\]'"):
                self.run_with(frame_type, {"fare [usd]": [1, 2]})
        with self.assertRaisesRegex(ValueError, "could be any of the columns"):
            self.model.run(pd.DataFrame([[1, 2]], columns=["fare__usd_"] * 2))
        with self.assertRaisesRegex(ValueError, "it takes a matrix"):
            load("g (float[n,2] X) => (y) { y = Neg(X) }").run(pd.DataFrame({"a": [1], "b": [2]}))

    def test_text_columns(self):
        model = load("g (string[n,1] city) => (y) { y = Identity(city) }")

        def frames(words):
            for dtype in (object, "string", "category"):
                yield pd.DataFrame({"city": words}, dtype=dtype)
            for dtype in (pl.String, pl.Categorical, pl.Enum(WORDS)):
                yield pl.DataFrame({"city": words}, schema={"city": dtype})

        for frame in frames(WORDS):
            self.assertEqual(model.run(frame)["y"].tolist(), [[word] for word in WORDS])
        for frame in (*frames(["Oslo", None]), pd.DataFrame({"city": np.ones(2, "uint8")})):
            with self.assertRaisesRegex(TypeError, "of 'city' is .*, not a string"):
                model.run(frame)

    def test_the_package_imports_neither_library(self):
        script = "import modelc, sys; print({'pandas', 'polars'} & set(sys.modules))"
        command = [sys.executable, "-B", "-c", script]
        printed = subprocess.check_output(command, cwd=ROOT / "tools/python", text=True)
        self.assertEqual(printed, "set()\n")


class ExampleTest(unittest.TestCase):
    def test_the_c_program_agrees_with_scikit_learn(self):
        out = Path(self.enterContext(tempfile.TemporaryDirectory()))
        command = [ROOT / "examples/table/demo", COMPILER, out]
        subprocess.run(command, env=os.environ | {"PYTHON": sys.executable}, check=True)
        ours, theirs = (
            pd.read_csv(out / name, header=None) for name in ("predicted.csv", "expected.csv")
        )
        self.assertEqual(set(theirs[0]), {"early", "late", "on time"})
        self.assertEqual(ours[0].tolist(), theirs[0].tolist())
        np.testing.assert_allclose(ours.iloc[:, 1:], theirs.iloc[:, 1:], rtol=0, atol=1e-5)


if __name__ == "__main__":
    unittest.main()
