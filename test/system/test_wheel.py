"""The wheel, in bare virtual environments. It builds modelc twice, and needs PyPI."""

import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from harness import CLASSIFY, DIGITS, DIGITS_DATA, FOR_CUDA, ROOT, TOOLCHAIN, Workplace

SESSION = """
import modelc, numpy, sys
session = modelc.InferenceSession(sys.argv[1])
print(session.run(None, {"image": numpy.load(sys.argv[2])})[0].argmax())
"""
PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(classify C)
find_package(modelc REQUIRED)
modelc_add_model(digits digits.onnx)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE digits)
"""


class Wheel(Workplace):
    @classmethod
    def setUpClass(cls):
        cls.wheel = Path(subprocess.check_output([ROOT / "tools/dev", "wheel"], text=True).strip())

    def install(self, requirement, name="an environment"):
        """Returns variables with which only that environment's programs are found."""
        programs = self.folder / name / "bin"
        self.call(sys.executable, "-m", "venv", programs.parent)
        self.call(programs / "python", "-m", "pip", "install", requirement, timeout=3600)
        return {"PATH": str(programs), "HOME": str(self.folder)}

    def test_it_is_a_manylinux_wheel_that_pypi_would_take(self):
        self.assertRegex(self.wheel.name, r"modelc-[\d.]+-py3-none-manylinux_2_34_\w+\.whl")
        self.assertLessEqual(self.wheel.stat().st_size, 100_000_000)

    def test_it_compiles_for_the_cpu_with_nothing_else(self):
        bare = self.install(self.wheel)
        for options in ((), ("--backend=dnnl",)):
            loaded = self.call(
                "modelc", "compile", DIGITS, *options, env=bare | {"LD_DEBUG": "libs"}
            )
            self.assertNotIn(str(TOOLCHAIN), loaded)
            verdict = self.call("modelc", "verify", "digits.so", "--data", DIGITS_DATA, env=bare)
            self.assertIn("probabilities: ok", verdict)
        sample = DIGITS.with_name("sample.npy")
        self.assertEqual(self.call("python", "-c", SESSION, DIGITS, sample, env=bare), "2\n")

    def test_cmake_finds_it(self):
        bare = self.install(self.wheel)
        prefix = self.call("python", "-m", "modelc_compiler", env=bare).strip()
        (self.folder / "CMakeLists.txt").write_text(PROJECT)
        for file in (CLASSIFY, DIGITS):
            shutil.copy(file, self.folder)
        self.call(TOOLCHAIN / "bin/cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.call(TOOLCHAIN / "bin/cmake", "--build", "out")
        self.assertIn("digit 3", self.call(self.folder / "out/classify"))

    def test_the_extra_brings_nvcc(self):
        variables = self.install(f"{self.wheel}[cuda]")
        command = ("modelc", "compile", DIGITS, *FOR_CUDA, "--precision=fp16")
        self.assertIn("NVCC_CCBIN", self.call(*command, env=variables, status=4))
        variables["PATH"] += f":{Path(shutil.which('g++')).parent}"
        self.call(*command, env=variables)
        verify = ("modelc", "verify", "digits.so", "--data", DIGITS_DATA, "--simulate")
        self.assertIn("probabilities: ok", self.call(*verify, env=variables))

    def test_a_git_url_gives_the_same_compiler(self):
        """Of the last commit, so this fails if the working tree compiles the model otherwise."""
        libraries = []
        for name, source in (("wheel", self.wheel), ("git", f"git+file://{ROOT}")):
            self.call("modelc", "compile", DIGITS, env=self.install(source, name))
            libraries.append((self.folder / "digits.so").read_bytes())
        self.assertEqual(*libraries)


if __name__ == "__main__":
    unittest.main()
