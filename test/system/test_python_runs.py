"""A Python model's own outputs, seeds, clones and origin."""

import gc
import hashlib
import platform
import shutil
import unittest

import numpy as np
import onnx
from harness import HERE, layers, parse
from numpy.testing import assert_array_equal
from python_harness import Foreign, PythonWorkplace, modelc

SEVERAL = """g (float[n,3] x, string[1] s) => (y, z, places, t) {
  y = Neg(x)  z = Abs(x)  places = NonZero(x)  t = Identity(s) }"""


class Outputs(PythonWorkplace):
    def setUp(self):
        super().setUp()
        self.model = self.load(parse(SEVERAL))
        self.x = np.arange(6, dtype="float32").reshape(2, 3)
        self.inputs = {"x": self.x, "s": ["a"]}

    def test_a_run_writes_into_the_callers_tensors_and_makes_the_rest(self):
        for wrap in (np.asarray, Foreign):
            rows = np.zeros((4, 3), "float32")
            given = wrap(rows[1:3])
            results = self.model.run(self.inputs, outputs={"y": given}, timeout=60)
            self.assertIs(results["y"], given)
            self.assertEqual(list(results), ["y", "z", "places", "t"])
            assert_array_equal(results["z"], self.x)
            # A later run must have forgotten it.
            self.model.run(self.inputs | {"x": self.x + 1})
            assert_array_equal(rows, np.pad(-self.x, ((1, 1), (0, 0))))

    def test_a_bound_run_does_too(self):
        y = np.zeros_like(self.x)
        run = self.model.bind(self.inputs, {"y": y})
        self.x += 1
        run()
        assert_array_equal(y, -self.x)

    def test_what_cannot_be_written_in_place_is_refused(self):
        y, frozen = np.zeros_like(self.x), np.zeros_like(self.x)
        frozen.flags.writeable = False
        for outputs, error, message in (
            ({"y": frozen}, ValueError, "'y' is read-only"),
            ({"y": np.asfortranarray(y)}, ValueError, "'y' is strided"),
            ({"y": y.astype(">f4")}, ValueError, "byte-swapped"),
            ({"y": Foreign(np.asfortranarray(y))}, modelc.ModelError, "'y' is not contiguous"),
            ({"y": y.tolist()}, TypeError, "'y' needs a NumPy array .* not a list"),
            ({"y": y[:1]}, modelc.ModelError, r"'y' has shape \[1,3\]"),
            ({"y": y.astype("float64")}, modelc.ModelError, "'y' has type float64"),
            ({"y": self.x}, modelc.ModelError, "'y' overlaps input 'x'"),
            ({"y": y, "z": y}, modelc.ModelError, "'z' overlaps output 'y'"),
            ({"w": y}, ValueError, "outputs are .* not 'w'"),
            ({"places": y}, ValueError, "'places' has a shape that the data decides"),
            ({"t": y}, ValueError, "'t' holds strings"),
            ([y], TypeError, "outputs must map names to tensors"),
        ):
            with self.subTest(message), self.assertRaisesRegex(error, message):
                self.model.run(self.inputs, outputs)
        assert_array_equal(y, 0)


class Seeds(PythonWorkplace):
    def test_a_seed_decides_the_draws_on_every_path(self):
        model = self.load(parse("g (float[n] x) => (y) { y = RandomUniformLike(x) }"))
        for size in (8, 4096):
            x = np.zeros(size, "float32")
            first, seventh = model.run({"x": x})["y"], model.run({"x": x}, seed=7)["y"]
            self.assertFalse(np.array_equal(first, seventh))
            self.assertFalse(np.array_equal(model.run({"x": x}, seed=2**63 + 7)["y"], seventh))
            assert_array_equal(model.run({"x": x})["y"], first)
            assert_array_equal(model.run({"x": x}, seed=np.int8(7), timeout=60)["y"], seventh)
            assert_array_equal(model.run({"x": Foreign(x)}, seed=7)["y"], seventh)
            assert_array_equal(model.run({"x": x}, {"y": x.copy()}, seed=7)["y"], seventh)
        for seed, error in ((-1, ValueError), (2**64, ValueError), (1.5, TypeError)):
            self.assertRaises(error, model.run, {"x": x}, seed=seed)


class Clones(PythonWorkplace):
    def test_a_clone_needs_neither_the_files_nor_the_original(self):
        model, inputs = self.load(layers(), weights="external"), {"x": np.ones((2, 32), "f")}
        expected = model.run(inputs)["y"]
        for file in self.folder.iterdir():
            file.unlink()
        clone = model.clone(threads=1)
        del model
        gc.collect()
        assert_array_equal(clone.run(inputs)["y"], expected)

    def test_a_clone_has_a_state_of_its_own(self):
        counter = parse("g (float[1] x, float[1] s) => (y, t) { t = Add(s, x)  y = Neg(t) }")
        model, inputs = self.load(counter, state={"s": "t"}), {"x": np.ones(1, "float32")}
        model.run(inputs)
        self.assertEqual([m.run(inputs)["y"][0] for m in (model.clone(), model)], [-1, -2])


class Origin(PythonWorkplace):
    def test_a_model_knows_where_it_came_from(self):
        source = layers()
        onnx.helper.set_model_props(source, {"labels": "é\n猫"})
        model = self.load(source)
        model.metadata.clear()
        self.assertEqual(model.metadata, {"labels": "é\n猫"})
        digest = hashlib.sha256(source.SerializeToString()).hexdigest()
        self.assertEqual(model.provenance["model_sha256"], digest)
        self.assertIn(model.provenance["version"], self.modelc("--version"))

    @unittest.skipUnless(platform.machine() == "x86_64", "the released libraries are for x86-64")
    def test_an_older_library_knows_nothing_and_refuses_a_seed(self):
        oldest = min((HERE / "released").glob("*.tar.gz"))
        shutil.unpack_archive(oldest, self.folder, filter="data")
        library = self.folder / "cpu/model.so"
        model = modelc.load(library)
        self.assertEqual((model.metadata, model.provenance), ({}, {}))
        self.assertRaisesRegex(ValueError, "too old to take a seed", model.run, {}, seed=7)
        inputs = {
            port.name: onnx.numpy_helper.to_array(
                onnx.load_tensor(self.folder / f"test_data_set_0/input_{index}.pb")
            )
            for index, port in enumerate(model.inputs)
        }
        session = modelc.InferenceSession(library)
        self.assertEqual(session.get_modelmeta().custom_metadata_map, {})
        np.testing.assert_equal(session.run(None, inputs), list(model.run(inputs).values()))


if __name__ == "__main__":
    unittest.main()
