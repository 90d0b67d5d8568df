"""Libraries for other CPUs, run under emulators."""

import json
import platform
import unittest
from pathlib import Path

import numpy as np
from harness import CLASSIFY, DIGITS, DIGITS_DATA, HERE, ROOT, TOOLCHAIN, TOOLS, Workplace

ARM_ROOT = TOOLS / "aarch64-conda-linux-gnu/sysroot"
RUN_RAW = (HERE / "run_raw.c", "-I", ROOT / "include", "-idirafter", TOOLCHAIN / "include")
# Each kind of CPU kernel, with threads, vector math and the runtime's conversions.
NETWORK = """g (float[2,8,18,18] x, float[16,8,3,3] w1, float[16,1,3,3] w2, float[81,81] w3) => (y)
  <int64[3] rows = {2,16,81}, float[1] step = {0.25}> {
  a = Conv<pads=[1,1,1,1]>(x, w1)  b = Tanh(a)  c = Conv<group=16, pads=[1,1,1,1]>(b, w2)
  d = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c)  q = Reshape(d, rows)
  k = Transpose<perm=[0,2,1]>(q)  s = MatMul(q, k)  t = Mul(s, step)  p = Softmax(t)
  o = MatMul(p, q)  m = MatMul(o, w3)  g = Gelu(m)
  sign = Cast<to=9>(w3)  bytes = Cast<to=3>(sign)  signs = Cast<to=9>(q)  ones = Cast<to=2>(signs)
  i = MatMulInteger(ones, bytes)  h = Cast<to=16>(i)  f = Cast<to=1>(h)  e = Sin(f)
  y = Add(g, e) }"""
QUANTIZED = """g (float[1,7,9,9] x, int8[21,7,3,3] w1, uint8[9,13] w2) => (y)
  <float step = {0.002}, float one = {1}, float wide = {256}, uint8 u = {99}, int8 s = {-7}> {
  q = QuantizeLinear(x, step, u)  none = Sub(s, s)
  c = QLinearConv<pads=[1,1,1,1]>(q, one, u, w1, one, none, wide, u)
  real = DequantizeLinear(c, one, u)  signed = QuantizeLinear(real, one, s)
  a = MatMulInteger(c, w2, u, u)  b = MatMulInteger(signed, w2, s)
  both = Concat<axis=1>(a, b)  y = Cast<to=1>(both) }"""
# A prompt and a single token, through each kind of weights and through attention.
DECODER = """<ir_version: 11, opset_import: ["" : 23, "com.microsoft" : 1]>
g (float[1,20,64] x, uint8[64,2,16] w, float[64,2] scales, float16[64,64] half) => (y)
  <int64[1] last = {19}> {
  token = Gather<axis=1>(x, last)
  q = com.microsoft.MatMulNBits<K=64, N=64, block_size=32, accuracy_level=4>(x, w, scales)
  k = com.microsoft.MatMulNBits<K=64, N=64, block_size=32>(x, w, scales)
  narrow = Cast<to=10>(x)  product = MatMul(narrow, half)  wide = Cast<to=1>(product)
  prompt = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1, scale=0.01>(q, k, x)
  a = com.microsoft.MatMulNBits<K=64, N=64, block_size=32, accuracy_level=4>(token, w, scales)
  b = com.microsoft.MatMulNBits<K=64, N=64, block_size=32>(token, w, scales)
  step = Attention<q_num_heads=2, kv_num_heads=2, scale=0.01>(a, k, x)
  y = Concat<axis=1>(prompt, step, a, b, wide) }"""


def uniform_arrays(shapes):
    random = np.random.default_rng(0)
    return {
        name: random.uniform(-0.3, 0.3, shape).astype("float32") for name, shape in shapes.items()
    }


def network_arrays():
    shapes = {"w1": (16, 8, 3, 3), "w2": (16, 1, 3, 3), "w3": (81, 81), "x": (2, 8, 18, 18)}
    return uniform_arrays(shapes)


def decoder_arrays():
    arrays = uniform_arrays({"scales": (64, 2), "half": (64, 64), "x": (1, 20, 64)})
    arrays["half"] = arrays["half"].astype("float16")
    arrays["w"] = np.random.default_rng(0).integers(0, 256, (64, 2, 16), "uint8")
    return arrays


@unittest.skipUnless(platform.machine() == "x86_64", "the emulators are chosen for an x86-64 host")
class Emulators(Workplace):
    def link_for_arm(self, *files):
        libc = ARM_ROOT / "usr/lib64"
        self.call(
            *(TOOLCHAIN / "bin/clang", "--no-default-config", "--target=aarch64-linux-gnu"),
            *(f"--sysroot={ARM_ROOT}", "-fuse-ld=lld", "-nostdlib", "-I.", "-o", "program"),
            *(libc / "Scrt1.o", libc / "crti.o", *files, "-lc", libc / "crtn.o"),
        )

    def run_on_arm(self, *arguments, cpu="max", status=0):
        emulator = (TOOLS / "bin/qemu-execve-aarch64", "-L", ARM_ROOT, "-cpu", cpu)
        return self.call(*emulator, "program", *arguments, status=status)

    def write_case(self, model, arrays):
        """Returns the options that make constants of all the arrays but x."""
        (self.folder / "m.onnxtxt").write_text(model)
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        arrays["x"].tofile(self.folder / "x.raw")
        inputs = (f"--input={name}={name}.npy" for name in arrays)
        self.modelc("run", "m.onnxtxt", "--output-dir=.", *inputs)
        return [f"--const={name}={name}.npy" for name in arrays if name != "x"]

    def check_result(self, limit=1e-5):
        expected = np.load(self.folder / "output_0.npy").ravel()
        error = np.fromfile(self.folder / "y.raw", "float32") - expected
        self.assertLess(np.linalg.norm(error), limit * np.linalg.norm(expected))
        (self.folder / "y.raw").unlink()

    def check_on_arm(self, model, arrays):
        constants = self.write_case(model, arrays)
        # By the emulated CPU, the level that it must take.
        portable = {
            "cortex-a53": "generic",
            "neoverse-n1": "generic+dotprod",
            "max": "generic+dotprod+i8mm+bf16",
        }
        for cpu, weights, levels in (
            ("generic", "embedded", {"max": "generic"}),
            ("portable", "embedded", portable),
            ("neoverse-n1", "external", {"max": "neoverse-n1"}),
        ):
            self.modelc(
                "compile",
                "m.onnxtxt",
                "--triple=aarch64-linux-gnu",
                f"--cpu={cpu}",
                f"--weights={weights}",
                *constants,
            )
            self.link_for_arm(*RUN_RAW, self.folder / "m.so")
            for emulated, level in levels.items():
                self.assertEqual(self.run_on_arm("x.raw", "y.raw", cpu=emulated), f"{level}\n")
                self.check_result()

    def build_portable(self, model, arrays):
        levels = "--cpu=portable,x86-64-v3+zen4"
        self.modelc("compile", "m.onnxtxt", levels, *self.write_case(model, arrays))
        self.call("cc", *RUN_RAW, self.folder / "m.so", "-o", "program")


class OtherCpus(Emulators):
    def test_aarch64_gives_the_interpreter_s_results(self):
        self.check_on_arm(NETWORK, network_arrays())
        self.assertIn("dotprod", self.run_on_arm("x.raw", "y.raw", cpu="cortex-a53", status=1))

    def test_aarch64_multiplies_bytes_of_either_sign(self):
        random = np.random.default_rng(0)
        arrays = uniform_arrays({"x": (1, 7, 9, 9)})
        arrays["w1"] = random.integers(-128, 128, (21, 7, 3, 3), "int8")
        arrays["w2"] = random.integers(0, 256, (9, 13), "uint8")
        self.check_on_arm(QUANTIZED, arrays)

    def test_aarch64_multiplies_bfloat16(self):
        constants = self.write_case(NETWORK, network_arrays())
        for level, emulated in (
            ("neoverse-v1", "max"),
            ("portable", "max"),
            ("portable", "cortex-a53"),
        ):
            arm = ("--triple=aarch64-linux-gnu", f"--cpu={level}")
            self.modelc("compile", "m.onnxtxt", *arm, "--precision=bf16", *constants)
            self.link_for_arm(*RUN_RAW, self.folder / "m.so")
            self.run_on_arm("x.raw", "y.raw", cpu=emulated)
            self.check_result(limit=2**-7)

    def test_aarch64_runs_the_kernels_of_a_decoder(self):
        self.check_on_arm(DECODER, decoder_arrays())
        plan = (self.folder / "m.graph.json").read_text()
        for schedule in ("integer gemm", "4-bit blocks", "flash attention", "decoding attention"):
            self.assertIn(schedule, plan)

    def test_an_aarch64_library_can_be_inspected_but_not_run_here(self):
        self.modelc("compile", DIGITS, "--triple=aarch64-linux-gnu")
        described = json.loads(self.modelc("inspect", "digits.so", "--json"))
        self.assertEqual(described, json.loads((self.folder / "digits.graph.json").read_text()))
        self.assertIn(
            "another architecture", self.modelc("run", "digits.so", "--data", DIGITS_DATA, status=4)
        )

    def test_each_x86_level_runs_where_it_can_and_is_refused_elsewhere(self):
        flags = Path("/proc/cpuinfo").read_text().split()
        for level, needed in (("v2", "sse4_2"), ("v3", "avx2"), ("v4", "avx512vl")):
            self.modelc("compile", DIGITS, f"--cpu=x86-64-{level}")
            self.modelc(
                "verify", "digits.so", "--data", DIGITS_DATA, status=0 if needed in flags else 4
            )
            self.call("cc", CLASSIFY, "-I.", self.folder / "digits.so", "-o", "classify")
            # Valgrind emulates a CPU that has no AVX-512.
            runs = level != "v4" and needed in flags
            output = self.call(
                TOOLS / "bin/valgrind", "-q", "--tool=none", "./classify", status=int(not runs)
            )
            self.assertIn("digit 3" if runs else "avx", output)

    @unittest.skipUnless("avx2" in Path("/proc/cpuinfo").read_text(), "Valgrind needs it too")
    def test_a_portable_library_runs_without_avx_512(self):
        self.build_portable(NETWORK, network_arrays())
        valgrind = (TOOLS / "bin/valgrind", "-q", "--tool=none")
        self.assertEqual(self.call(*valgrind, "./program", "x.raw", "y.raw"), "x86-64-v3\n")
        self.check_result()


if __name__ == "__main__":
    unittest.main()
