"""WebAssembly modules, through their loaders under Node."""

import json
import shutil
import sys
import unittest

import numpy as np
import onnx
from harness import DIGITS, ROOT, Workplace, layers, parse

sys.path.insert(0, str(ROOT / "tools/python"))
import modelc

DECODER = ROOT / "examples/models/decoder.onnxtxt"
STATES = "past_key_values.*=present.*"
PRELUDE = """
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { load, ModelError } from "./m.mjs";
const model = await load();
const print = (value) => console.log(JSON.stringify(value));
"""
TSC = ("tsc", "--noEmit", "--strict", "--checkJs", "--target", "es2023", "--module", "nodenext")


class Modules(Workplace):
    def compile(self, model, *options, output="m.wasm"):
        model = self.save(model) if isinstance(model, onnx.ModelProto) else model
        self.modelc("compile", model, "--triple=wasm32", "-o", output, *options)

    def node(self, script):
        """Returns what it has printed."""
        (self.folder / "main.mjs").write_text(PRELUDE + script)
        return list(map(json.loads, self.call("node", "main.mjs").split("\n")[:-1]))

    def test_a_module_imports_nothing_and_classifies(self):
        image = np.load(DIGITS.with_name("sample.npy"))
        expected = modelc.load(self.native(DIGITS)).run({"image": image})["probabilities"]
        for cpu in ("generic", "generic+relaxed-simd"):
            self.compile(DIGITS, f"--cpu={cpu}")
            imports, shape, scores = self.node(f"""
              print(WebAssembly.Module.imports(new WebAssembly.Module(fs.readFileSync("m.wasm"))));
              const image = new Float32Array({image.ravel().tolist()});
              const {{ data, shape }} = model.run({{ image }}).probabilities;
              print(shape), print([...data]);""")
            self.assertEqual((imports, shape), ([], [1, 10]))
            np.testing.assert_allclose(scores, expected[0], rtol=1e-4)

    def native(self, model, *options):
        self.modelc("compile", model, "-o", "native.so", *options)
        return self.folder / "native.so"

    def test_states_match_the_native_library(self):
        for bound in ((), ("--dim=past_sequence_length=0..400",)):
            self.compile(DECODER, "--state", STATES, *bound)
            native = modelc.load(self.native(DECODER, "--state", STATES))
            # Past the room that an unbounded state starts with.
            steps = [[1, 2, 3], *([i % 4] for i in range(300))]
            expected = []
            for ids in steps:
                mask = np.ones((1, native.state_length() + len(ids)), "int64")
                logits = native.run({"input_ids": np.array([ids]), "attention_mask": mask})[
                    "logits"
                ]
                expected.append(logits[0, -1])
            (actual,) = self.node(f"""
              const step = (ids) => [...model.run({{
                input_ids: {{ data: BigInt64Array.from(ids, BigInt), shape: [1, ids.length] }},
                attention_mask: {{
                  data: new BigInt64Array(model.stateLength + ids.length).fill(1n),
                  shape: [1, model.stateLength + ids.length] }} }}).logits.data.slice(-4)];
              const all = {steps}.map(step);
              print(all);
              model.truncateState(3);
              const saved = model.states.map(({{ name }}) => [name, model.getState(name)]);
              assert.deepEqual(saved[0][1].shape, [1, 1, 3, 2]);
              assert.throws(() => step([9]), {{ name: "ModelError", status: 3 }});
              assert.deepEqual(step([0]), all[1]);
              model.resetState();
              assert.equal(model.stateLength, 0);
              for (const [name, value] of saved) model.setState(name, value);
              assert.deepEqual(step([0]), all[1]);""")
            np.testing.assert_allclose(actual, expected, atol=1e-4)

    def test_mistakes_are_named_and_leave_the_model_usable(self):
        self.compile(layers(), "--dim=n=1..100")
        self.node("""
          const x = new Float32Array(64);
          const before = model.run({ x });
          for (const [inputs, message] of [
            [x, /an object with the inputs by name/],
            [{}, /input 'x' is missing/],
            [{ x, z: x }, /no input 'z'; it has 'x'/],
            [{ x: new Float64Array(32) }, /takes a Float32Array, not Float64Array/],
            [{ x: [1, 2] }, /not Array/],
            [{ x: null }, /not Null/],
            [{ x: new Float32Array(33) }, /33 elements, which do not fill \\[n,32\\]/],
            [{ x: { data: x, shape: [3, 32] } }, /64 elements, but the shape \\[3,32\\]/],
            [{ x: { data: x, shape: [-2, -32] } }, /array of extents/],
            [{ x: { data: x, shape: [4, 16] } }, /has shape \\[4,16\\], but the model expects/],
            [{ x: new Float32Array(3232) }, /n in 1..100/],
          ])
            assert.throws(() => model.run(inputs), message);
          assert.throws(() => model.truncateState(0), ModelError);
          assert.deepEqual(model.run({ x: new Float32Array(70).subarray(3, 67) }), before);""")

    def test_addresses_beyond_two_gibibytes_work_and_more_memory_is_refused(self):
        self.compile(
            parse("""g (int32[n] x, int32[m] z) => (y, rows)
          <int64[1] one = {1}, int64 zero = {0}> {
          column = Unsqueeze(x, one)  y = Add(column, z)
          sums = CumSum(x, zero)  rows = Neg(sums) }""")
        )
        self.node("""
          const ramp = (length) => Int32Array.from({ length }, (_, i) => i);
          const huge = { x: ramp(40000), z: ramp(40000) };
          assert.throws(() => model.run(huge), /no buffer could hold/);
          const { y, rows } = model.run({ x: ramp(24000), z: ramp(24000) });
          for (const i of [0, 2 ** 29 - 1, 2 ** 29, 24000 ** 2 - 1])
            assert.equal(y.data[i], Math.floor(i / 24000) + (i % 24000));
          assert.equal(rows.data.at(-1), -12000 * 23999);""")

    def test_memory_is_reused_from_run_to_run(self):
        self.compile(layers())
        self.node("""
          let memory;
          const { instantiate } = WebAssembly;
          WebAssembly.instantiate = async (module) => {
            const instance = await instantiate(module);
            memory = instance.exports.memory;
            return instance;
          };
          const watched = await load();
          for (let n = 0; n < 2000; ++n) watched.run({ x: new Float32Array(32 * n) });
          assert.ok(memory.buffer.byteLength < 3e6, `${memory.buffer.byteLength} bytes`);""")

    def test_it_loads_from_any_source_but_only_its_own_files(self):
        self.compile(layers(1), "--weights=external", output="other/m.wasm")
        self.compile(layers(), "--weights=external", output="my #1 model.wasm")
        (self.folder / "my #1 model.mjs").rename(self.folder / "m.mjs")
        own, other = (
            json.dumps(str(next(self.folder.glob(f"{f}*.weights")))) for f in ("", "other/")
        )
        self.node(f"""
          const x = new Float32Array(32).fill(0.5);
          const bytes = fs.readFileSync("my #1 model.wasm"), weights = fs.readFileSync({own});
          for (const sources of [
            ["my #1 model.wasm", {own}],
            [bytes, new Uint8Array(weights).buffer],
            [new Response(bytes), new Response(weights)],
            [Promise.resolve(new Response(bytes)), new Blob([weights])],
            [new WebAssembly.Module(bytes)],
          ])
            assert.deepEqual((await load(...sources)).run({{ x }}), model.run({{ x }}));
          await assert.rejects(load("other/m.wasm"), /not the my #1 model.wasm that the loader/);
          await assert.rejects(load(bytes, {other}), /not those of/);
          await assert.rejects(load(bytes, weights.subarray(0, 300)), /has 300 bytes instead of/);
          await assert.rejects(load(null), /a Blob or bytes, not Null/);
          await assert.rejects(load("missing.wasm"), /ENOENT.*missing.wasm/);""")

    def test_names_stay_text(self):
        names = [
            "__proto__",
            '"); throw 1; //\n*/ ${x} `\u2028</script>',
            '  "@OUTPUTS@": never;\n',
        ]
        model = parse("g (float[1] a, string[n] b) => (c, d) { c = Neg(a)  d = Identity(b) }")
        for name, port, node in zip(names[1:], model.graph.input, model.graph.node, strict=True):
            port.name = node.input[0] = name
        model.graph.output[0].name = model.graph.node[0].output[0] = names[0]
        onnx.helper.set_model_props(model, {names[0]: names[1]})
        self.compile(model)
        outputs, metadata = self.node(f"""
          const names = {json.dumps(names)};
          const outputs = model.run({{ [names[1]]: Float32Array.of(2), [names[2]]: ["", "né"] }});
          print(Object.entries(outputs).map(([name, {{ data }}]) => [name, [...data]]));
          print(Object.entries(model.metadata));""")
        self.assertEqual(outputs, [[names[0], [-2]], ["d", ["", "né"]]])
        self.assertEqual(metadata, [names[:2]])
        self.call(*TSC, "m.d.mts")

    def test_the_seed_decides_the_draws_as_it_does_natively(self):
        file = self.save(parse("g () => (y) { y = RandomUniform<shape=[5]>() }"))
        self.compile(file)
        expected = modelc.load(self.native(file)).run({}, seed=2**40 + 1)["y"].tolist()
        self.assertEqual(
            self.node("print([...model.run({}, { seed: 2 ** 40 + 1 }).y.data])"), [expected]
        )

    def test_the_types_accept_the_example_and_refuse_a_wrong_input(self):
        shutil.copytree(ROOT / "examples/web", self.folder, dirs_exist_ok=True)
        self.compile(DIGITS, output="digits.wasm")
        self.call(*TSC, "main.mjs")
        (self.folder / "wrong.mts").write_text("""import { load } from "./digits.mjs";
            (await load()).run({ image: new Int8Array(64) }).logits;""")
        printed = self.call(*TSC, "wrong.mts", status=2)
        self.assertIn("Int8Array", printed)
        self.assertIn("'logits' does not exist", printed)


if __name__ == "__main__":
    unittest.main()
