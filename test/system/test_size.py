"""Models beyond 32 bits. These take minutes, 12 GB of memory and 12 GB of disk."""

import sys
import unittest

import numpy as np
import onnx
from harness import FOR_CUDA, ROOT, Workplace, parse

sys.path.insert(0, str(ROOT / "tools/python"))
import modelc


class Size(Workplace):
    def save_with_weights(self, model, shape):
        """Its w is the file m.data."""
        stored = model.graph.initializer.add(name="w", dims=shape, data_type=onnx.TensorProto.FLOAT)
        stored.data_location = onnx.TensorProto.EXTERNAL
        stored.external_data.add(key="location", value="m.data")
        (self.folder / "m.onnx").write_bytes(model.SerializeToString())

    def test_over_two_gibibytes_of_weights(self):
        rows, columns = 16384, 36000
        weights = np.memmap(self.folder / "m.data", "float32", "w+", shape=(rows, columns))
        random = np.random.default_rng(0)
        random.random(out=weights, dtype="float32")
        self.assertGreater(weights.nbytes, 1 << 31)
        x = random.uniform(-1, 1, (2, rows)).astype("float32")
        np.save(self.folder / "x.npy", x)
        expected = x @ weights

        model = parse(f"g (float[2,{rows}] x) => (y) {{ y = MatMul(x, w) }}")
        self.save_with_weights(model, weights.shape)
        for options, running in (
            ((), ()),
            (("--weights=embedded",), ()),
            (FOR_CUDA, ("--simulate", "--thread-order=forward")),
        ):
            with self.subTest(options):
                self.modelc("compile", "m.onnx", *options)
                self.modelc("run", "m.so", "--input=x=x.npy", "--output-dir=.", *running)
                error = np.load(self.folder / "output_0.npy") - expected
                self.assertLess(np.linalg.norm(error), 1e-4 * np.linalg.norm(expected))
                for file in self.folder.glob("*.weights"):
                    file.unlink()

    def test_a_module_with_over_two_gibibytes_of_weights(self):
        rows, columns = 700_000, 1024
        picked = [0, rows // 2, rows - 1]
        table = np.memmap(self.folder / "m.data", "float32", "w+", shape=(rows, columns))
        table[picked] = np.add.outer(picked, np.arange(columns))
        table.flush()
        model = parse("g (int32[3] i) => (y) { y = Gather(w, i) }")
        self.save_with_weights(model, table.shape)
        self.modelc("compile", "m.onnx", "--triple=wasm32")
        script = f"""const model = await (await import("./m.mjs")).load();
            console.log(model.run({{ i: Int32Array.from({picked}) }}).y.data.join(" "));"""
        printed = self.call("node", "--input-type=module", "--eval", script)
        self.assertEqual(list(map(float, printed.split())), table[picked].ravel().tolist())

    def test_a_modules_output_grows_without_headroom_if_there_is_no_room_for_that(self):
        self.save(parse("g (int32[1] x, int64[1] shape) => (y) { y = Expand(x, shape) }"))
        self.modelc("compile", "m.onnx", "--triple=wasm32")
        script = """const model = await (await import("./m.mjs")).load();
            for (const n of [1000n, 750000000n]) {
              const { data } = model.run({ x: Int32Array.of(7), shape: BigInt64Array.of(n) }).y;
              console.log(data.length, data.at(-1));
            }"""
        printed = self.call("node", "--input-type=module", "--eval", script)
        self.assertEqual(printed, "1000 7\n750000000 7\n")

    def test_a_tensor_of_over_two_to_the_31_elements(self):
        rows, columns = 46400, 46336
        self.assertGreater(rows * columns, 1 << 31)
        random = np.random.default_rng(0)
        a, b = (random.integers(0, 128, shape, "uint8") for shape in ((rows, 1), (columns,)))
        graph = """g (uint8[m,1] a, uint8[n] b) => (y, peaks) <int64[1] last = {1}> {
          y = Add(a, b)  peaks = ReduceMax(y, last) }"""

        def check(y, peaks):
            np.testing.assert_array_equal(peaks, a + b.max())
            for start in range(0, rows, 1000):
                self.assertTrue(
                    np.array_equal(y[start : start + 1000], a[start : start + 1000] + b)
                )

        self.save(parse(graph))
        fixed = (f"--dim=m={rows}", f"--dim=n={columns}")
        for name, options in (("dynamic.so", ()), ("fixed.so", fixed)):
            self.modelc("compile", "m.onnx", "-o", name, *options)
            check(**modelc.load(self.folder / name).run({"a": a, "b": b}))

        np.save(self.folder / "a.npy", a)
        np.save(self.folder / "b.npy", b)
        self.modelc("compile", "m.onnx", *fixed, *FOR_CUDA)
        self.modelc(
            "run",
            "m.so",
            "--input=a=a.npy",
            "--input=b=b.npy",
            "--output-dir=.",
            "--simulate",
            "--thread-order=forward",
        )
        check(*(np.load(self.folder / f"output_{i}.npy", "r") for i in range(2)))


if __name__ == "__main__":
    unittest.main()
