"""Static libraries, linked with the machine's own cc."""

import unittest

import numpy as np
from harness import (
    BUILD,
    CLASSIFY,
    DIGITS,
    FOR_CUDA,
    HERE,
    ROOT,
    TOOLCHAIN,
    Workplace,
    layers,
    parse,
)

STRICT = ("-I.", "-Wl,--fatal-warnings")
TWO_MODELS = r"""
#include "first.h"
#include "second.h"
#include <stdio.h>

static void run(const ModelcApi *api, int64_t length) {
  float x[] = {1, 2, 3}, y[3];
  const DLTensor input = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, NULL, 0};
  const DLTensor output = {y, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, NULL, 0};
  ModelcModel *model;
  ModelcContext *context;
  ModelcError error;
  if (api->create_model(NULL, &model, &error) ||
      api->create_context(model, NULL, &context, &error) ||
      api->run(context, &input, 1, &output, 1, NULL, &error))
    puts(error.message);
  else
    printf("%s %.3f %.3f\n", api->name(), y[0], y[1]);
}

int main(void) {
  run(first_get_api(1), 2), run(second_get_api(1), 3);
  run(first_get_api(1), 3), run(second_get_api(1), 2);
}"""
SIMULATED = r"""
#include <stddef.h>
void *modelc_begin_simulation(const char *, const char *, char *, size_t);
__attribute__((constructor)) static void begin(void) {
  char message[256];
  modelc_begin_simulation("digits.cu", "sm_80", message, sizeof message);
}"""


class StaticLibraries(Workplace):
    def test_two_models_keep_their_own_code_weights_and_ports(self):
        first = "g (float[2] a) => (y) <float[2] w = {10, 20}> { y = Add(a, w) }"
        second = "g (float[3] b) => (y) <float[3] w = {1, 2, 3}> { t = Mul(b, w)  y = Sin(t) }"
        for name, graph in (("first", first), ("second", second)):
            self.modelc("compile", self.save(parse(graph)), "-o", f"{name}.a", "--cpu=portable")
        (self.folder / "main.c").write_text(TWO_MODELS)
        for options in ((), ("-no-pie", "-Wl,--gc-sections")):
            self.call("cc", *STRICT, *options, "main.c", "first.a", "second.a", "-lm")
            self.assertEqual(
                self.call("./a.out").splitlines(),
                [
                    "first 11.000 22.000",
                    "second 0.841 -0.757",
                    "input 'a' has shape [3], but the model expects [2]",
                    "input 'b' has shape [2], but the model expects [3]",
                ],
            )

    def test_it_gives_the_shared_librarys_bits_under_the_common_name(self):
        x = np.random.default_rng(0).uniform(-1, 1, (500, 32)).astype("float32")
        x.tofile(self.folder / "x.raw")
        program = HERE / "run_raw.c", "-I", ROOT / "include", "-idirafter", TOOLCHAIN / "include"
        results = []
        for library in ("./m.so", "./m.a"):
            self.modelc("compile", self.save(layers()), "--dim=n=500", "-o", library)
            self.call("cc", *STRICT, *program, library, "-lm")
            self.call("./a.out", "x.raw", "y.raw")
            results.append(np.fromfile(self.folder / "y.raw", "float32"))
        np.testing.assert_array_equal(*results)
        np.testing.assert_allclose(results[0].reshape(500, 8).sum(axis=1), 1, rtol=1e-5)

    def test_the_header_is_that_of_the_shared_library(self):
        self.modelc("compile", DIGITS, "-o", "shared/digits.so")
        self.modelc("compile", DIGITS, "-o", "digits.a")
        shared = (self.folder / "shared/digits.h").read_text()
        static = (self.folder / "digits.h").read_text()
        self.assertEqual(static, shared.replace("digits.so", "digits.a"))

    def test_external_weights_lie_beside_the_program_or_the_library_that_holds_it(self):
        self.modelc("compile", DIGITS, "-o", "digits.a", "--weights=external")
        (self.folder / "bin").mkdir()
        self.call("cc", *STRICT, CLASSIFY, "digits.a", "-lm", "-o", "bin/dynamic")
        self.call("cc", "-I.", "-static", CLASSIFY, "digits.a", "-lm", "-o", "bin/static")
        self.call("cc", *STRICT, "-shared", "-udigits_get_api", "digits.a", "-lm", "-o", "bin/l.so")
        self.call("cc", *STRICT, CLASSIFY, "bin/l.so", "-o", "through_library")
        programs = "bin/dynamic", "bin/static", "./through_library"
        for program in programs:
            self.assertRegex(self.call(program, status=1), r"bin/digits.*: No such file")
        weights = next(self.folder.glob("*.weights"))
        weights.rename(self.folder / "bin" / weights.name)
        for program in programs:
            self.assertIn("digit 3", self.call(program))

    def test_one_for_cuda_links_without_the_toolkit_and_runs_on_the_simulator(self):
        self.modelc("compile", DIGITS, "-o", "digits.a", *FOR_CUDA, "--no-fallback")
        self.call("cc", *STRICT, CLASSIFY, "digits.a", "-lm")
        (self.folder / "begin.c").write_text(SIMULATED)
        simulator = next(BUILD.glob("lib/libmodelc_simulator.so"))
        self.call(
            "cc",
            "-I.",
            CLASSIFY,
            "begin.c",
            "digits.a",
            simulator,
            "-lm",
            f"-Wl,-rpath,{simulator.parent},--allow-shlib-undefined",
        )
        self.assertIn("digit 3", self.call("./a.out"))

    def test_a_plug_ins_shared_library_is_named_for_the_program_to_link(self):
        printed = self.modelc("compile", DIGITS, "-o", "digits.a", "--backend=dnnl")
        needed = [line.partition("link with ")[2] for line in printed.splitlines()]
        self.call(
            "cc",
            "-I.",
            CLASSIFY,
            "digits.a",
            *filter(None, needed),
            "-lm",
            f"-Wl,-rpath,{TOOLCHAIN}/lib,--allow-shlib-undefined",
        )
        self.assertIn("digit 3", self.call("./a.out"))

    def test_the_bytes_do_not_depend_on_the_folder(self):
        for triple, name in (("", "m.a"), ("thumbv7em-none-eabihf", "m.a"), ("wasm32", "m.wasm")):
            for folder, jobs in (("one", 1), ("another/one", 2)):
                options = [f"--triple={triple}"] if triple else []
                self.modelc("compile", DIGITS, "-o", f"{folder}/{name}", f"-j{jobs}", *options)
            first, second = (self.folder / f / name for f in ("one", "another/one"))
            self.assertEqual(first.read_bytes(), second.read_bytes())


if __name__ == "__main__":
    unittest.main()
