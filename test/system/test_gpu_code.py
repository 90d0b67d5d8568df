"""What nvcc makes of the kernels, and the simulator's tensor cores against NVIDIA's description."""

import json
import os
import re
import unittest

from harness import HERE, ROOT, TOOLS, Workplace

MODEL = """g (float[1,32,20,20] image, float[64,32,3,3] filter, float[2,96,64] q, float[2,64,96] k,
            float[2,96,64] v, float[64,128] w, float[64,256] a, float[256] b) => (c, y, sum) {
  c = Conv<pads=[1,1,1,1]>(image, filter)
  s = MatMul(q, k)  p = Softmax(s)  o = MatMul(p, v)  y = MatMul(o, w)  sum = Add(a, b) }"""
INSTRUCTIONS = {
    "tf32": r"HMMA\.1688\.F32\.TF32",
    "fp16": r"HMMA\.(16816|1688)\.F32 ",
    "bf16": r"HMMA\.16816\.F32\.BF16",
}


class MachineCode(Workplace):
    def disassemble(self, precision, architecture, model=MODEL):
        """The kernels of the graph JSON, and the machine code of each function."""
        (self.folder / "m.onnxtxt").write_text(model)
        options = (f"--precision={precision}", f"--cuda-arch={architecture}", "--keep-temps=temps")
        self.modelc("compile", "m.onnxtxt", "--target=cuda", *options)
        variables = os.environ | {"NVDISASM_PATH": str(TOOLS / "bin")}
        listing = self.call(
            TOOLS / "bin/cuobjdump", "--dump-sass", "temps/kernels.fatbin", env=variables
        )
        pieces = re.split(r"Function : (\w+)", listing)[1:]
        graph = json.loads((self.folder / "m.graph.json").read_text())
        return graph["kernels"], dict(zip(pieces[::2], pieces[1::2], strict=True))

    def test_products_use_tensor_cores_and_nothing_spills(self):
        for precision, architecture in (
            ("tf32", "sm_80"),
            ("bf16", "sm_90"),
            ("fp16", "sm_90"),
            ("fp16", "sm_75"),
        ):
            with self.subTest(precision=precision, architecture=architecture):
                kernels, code = self.disassemble(precision, architecture)
                best = [kernel["variants"][0] for kernel in kernels]
                products = [variant["function"] for variant in best if "tile" in variant]
                self.assertEqual(
                    [name.split("_")[0] for name in products], ["conv", "attention", "matmul"]
                )
                for name in products:
                    self.assertRegex(code[name], INSTRUCTIONS[precision])
                    self.assertEqual("LDGSTS" in code[name], architecture != "sm_75")
                self.assertRegex(code[best[-1]["function"]], r"LDG\S*\.128(?s:.*)STG\S*\.128")
                for variant in (variant for kernel in kernels for variant in kernel["variants"]):
                    (used,) = variant["resources"]
                    self.assertEqual(used["architecture"], architecture)
                    self.assertEqual(used["spill_bytes"], 0)
                    self.assertNotRegex(code[variant["function"]], r"\b(STL|LDL)\b")

    def test_integer_products_use_tensor_cores(self):
        model = "g (uint8[64,256] x, int8[256,64] w) => (y) { y = MatMulInteger(x, w) }"
        for architecture, shape in (("sm_75", "8816"), ("sm_90", "16832")):
            kernels, code = self.disassemble("fp32", architecture, model)
            self.assertIn(f"IMMA.{shape}.U8.S8", code[kernels[-1]["name"]])

    def test_softmax_over_a_dynamic_axis_has_no_float64_instruction(self):
        _, code = self.disassemble("fp32", "sm_90", "g (float[m,n] x) => (y) { y = Softmax(x) }")
        self.assertRegex("".join(code.values()), r"\bFADD\b")
        self.assertNotRegex("".join(code.values()), r"\bD(ADD|MUL|FMA|SETP)\b|\.F64\b")

    def test_a_split_takes_one_fence(self):
        model = "g (float[16,8192] x, float[8192,64] w) => (y) { y = MatMul(x, w) }"
        kernels, code = self.disassemble("tf32", "sm_90", model)
        self.assertEqual(code[kernels[-1]["name"]].count("MEMBAR"), 1)

    def test_what_other_threads_wrote_is_loaded_after_the_barrier(self):
        weights = ", ".join(str(i) for i in range(64 * 3))
        model = f"""g (float[1,64] x, float[1,1024] d, int64[1,3] i) => (y)
          <float[64,3] w = {{{weights}}}> {{
          u = MatMul(x, w)  s = ScatterElements<axis=1, reduction="add">(d, i, u)  y = Relu(s) }}"""
        (kernel,), code = self.disassemble("fp32", "sm_90", model)
        for variant in kernel["variants"]:
            self.assertIn(
                "LDG", code[variant["function"]].rpartition("BAR.SYNC")[2].split("STG")[0]
            )

    def test_the_report_is_that_of_the_machine_code(self):
        (self.folder / "m.onnxtxt").write_text(MODEL)
        self.modelc(
            "compile", "m.onnxtxt", "--target=cuda", "--precision=fp16", "--keep-temps=temps", "-j4"
        )
        listing = self.call(
            TOOLS / "bin/cuobjdump", "--dump-resource-usage", "temps/kernels.fatbin"
        )
        actual = {
            (name, part.split()[0], int(registers))
            for part in listing.split("arch = ")[1:]
            for name, registers in re.findall(r"Function (\w+):\s+REG:(\d+)", part)
        }
        reported = {
            (variant["function"], used["architecture"], used["registers"])
            for kernel in json.loads(self.modelc("inspect", "m.so", "--json"))["kernels"]
            for variant in kernel["variants"]
            for used in variant["resources"]
        }
        self.assertEqual(reported, actual)
        self.assertRegex(self.modelc("inspect", "m.so"), r"sm_90: \d+ registers, .* occupancy \d+%")

    def test_fragments_lie_as_cute_says(self):
        includes = ("-I", ROOT / "targets", "-I", TOOLS / "include")
        self.call(
            "nvcc",
            "-std=c++17",
            "-w",
            "--cudart=none",
            *includes,
            "-x",
            "c++",
            HERE / "cute_layouts.cu",
            "-o",
            "layouts",
        )
        self.assertEqual(self.call("./layouts"), "0 of 3968 differ\n")


if __name__ == "__main__":
    unittest.main()
