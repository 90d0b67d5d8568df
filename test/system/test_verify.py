"""`modelc verify` passes right libraries and fails wrong ones."""

import json
import unittest

import numpy as np
import onnx
from harness import Workplace, parse

NEGATE = "g (float[n] x) => (float[n] y) { y = Neg(x) }"


def normalized_embeddings(table):
    """Normalizes each feature over the positions, with the variance as E[x²] - E[x]²."""
    model = parse("""g (int32[2048] tokens) => (y) <int64[1] axes = {0}, float eps = {1e-6}> {
      x = Gather(table, tokens)
      mean = ReduceMean(x, axes)  squares = Mul(x, x)  meanSquare = ReduceMean(squares, axes)
      squaredMean = Mul(mean, mean)  variance = Sub(meanSquare, squaredMean)
      padded = Add(variance, eps)  deviation = Sqrt(padded)
      centred = Sub(x, mean)  y = Div(centred, deviation) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table.astype("float32"), "table"))
    return model


class Verify(Workplace):
    def write_data(self, folder, **tensors):
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for name, values in tensors.items():
            tensor = onnx.numpy_helper.from_array(np.array(values, "float32"))
            onnx.save_tensor(tensor, self.folder / folder / f"{name}_0.pb")

    def compile(self, model, *options):
        self.modelc("compile", self.save(model), "-q", *options)

    def report(self, *options, status=0):
        return json.loads(self.modelc("verify", "m.so", "--json", "-q", *options, status=status))

    def test_a_kept_input_need_not_be_named_again(self):
        model = parse("g (float[3] x, float[3] bias = {1, 2, 3}) => (y) { y = Add(x, bias) }")
        self.compile(model, "--keep-input=bias")
        self.assertTrue(self.report("--model=m.onnx")["matches"])

    def test_seeded_integers_are_varied_where_the_model_allows(self):
        table = np.random.default_rng(0).normal(size=(256, 16))
        table[1] = table[0] * 1.05
        self.compile(normalized_embeddings(table))
        output = self.report("--model=m.onnx")["data_sets"][0]["outputs"][0]
        self.assertLess(output["relative_l2"], 1e-5)
        self.assertEqual(output["warnings"], [])

        table[77] = 0
        self.save(normalized_embeddings(table), "other.onnx")
        found = self.report("--model=other.onnx", status=1)["data_sets"][0]["first_difference"]
        self.assertIn("kernel", found)

    def test_a_right_library_passes_where_rounding_is_amplified(self):
        row = np.random.default_rng(0).uniform(1, 2, 16)
        self.compile(normalized_embeddings(np.array([row, row * 1.1])))
        self.modelc("verify", "m.so", "--model=m.onnx", "--rel-l2=1e-4", status=1)
        printed = self.modelc("verify", "m.so", "--model=m.onnx")
        self.assertRegex(printed, r"y: ok: relative L2 error [^,]+,")
        self.assertIn("warning: y: on these inputs rounding alone", printed)

        self.save(normalized_embeddings(np.array([row * 1.1, row])), "other.onnx")
        self.modelc("verify", "m.so", "--model=other.onnx", status=1)

    def test_seeded_inputs_that_give_only_nan_are_a_warning(self):
        self.compile(parse("g (float[4] x) => (y) { a = Abs(x)  n = Neg(a)  y = Log(n) }"))
        self.assertIn("every element is NaN", self.modelc("verify", "m.so", "--model=m.onnx"))

    def test_a_case_folder(self):
        self.compile(parse(NEGATE))
        for number in (0, 2, 10):
            self.write_data(f"case/test_data_set_{number}", input=[number], output=[-number])
        lines = self.modelc("verify", "m.so", "--data=case").splitlines()
        self.assertEqual(
            [line.split(": rel")[0] for line in lines],
            [f"test_data_set_{number}: y: ok" for number in (0, 2, 10)],
        )
        self.assertIn("the first of 3", self.modelc("run", "m.so", "--data=case"))

        self.write_data("case/test_data_set_2", output=[-2.5])
        report = self.report("--data=case", status=1)
        self.assertFalse(report["matches"])
        self.assertEqual([each["matches"] for each in report["data_sets"]], [True, False, True])
        self.assertAlmostEqual(report["data_sets"][1]["outputs"][0]["relative_l2"], 0.2)

        (self.folder / "case/data.json").write_text('{"rtol": 0.1, "atol": 0.3}')
        self.assertTrue(self.report("--data=case")["matches"])
        self.report("--data=case", "--rel-l2=0.1", status=1)
        (self.folder / "case/data.json").write_text('{"rtol": "loose"}')
        self.assertIn("'rtol'", self.modelc("verify", "m.so", "--data=case", status=2))

    def test_json_has_no_error_for_another_shape(self):
        self.compile(parse(NEGATE))
        self.write_data("data", input=[1], output=[-1, 0])
        output = self.report("--data=data", status=1)["data_sets"][0]["outputs"][0]
        self.assertIsNone(output["relative_l2"])
        self.assertEqual(output["summary"], "is float32[1], expected float32[2]")

    def test_a_bare_simulate_works_on_any_library(self):
        verify = ("verify", "m.so", "--model=m.onnx", "--dim=n=5")
        self.compile(parse(NEGATE))
        self.assertIn("nothing to simulate", self.modelc(*verify, "--simulate"))
        self.compile(parse(NEGATE), "--target=cuda", "--cuda-arch=sm_90")
        self.assertIn("simulating an sm_90 GPU", self.modelc(*verify, "--simulate"))
        self.assertIn("a bare --simulate", self.modelc(*verify, "--simulate=sm_80", status=4))


if __name__ == "__main__":
    unittest.main()
