"""The Python package on libraries that need more than themselves: a GPU, or a plug-in's library."""

import os
import shutil
import sys
import unittest

from harness import BUILD, DIGITS, FOR_CUDA, ROOT, TOOLCHAIN, Workplace, parse

ON_SIMULATED_GPU = """
import ctypes, os, sys, unittest, modelc, numpy
check = unittest.TestCase()
message = ctypes.create_string_buffer(4096)
simulator = ctypes.CDLL(sys.argv[1])
simulator.modelc_begin_simulation(b"m.cu", b"sm_80", message, ctypes.c_size_t(len(message)))
check.assertEqual(message.value, b"")

check.assertRaisesRegex(modelc.ModelError, "no GPU 1", modelc.load, "m.so", device=1)
model, inputs = modelc.load("m.so", device=0), {"x": numpy.ones(2, "float32")}
if (child := os.fork()) == 0:
    check.assertRaisesRegex(modelc.ModelError, "does not survive a fork", model.run, inputs)
    del model
    sys.exit()
check.assertEqual(os.waitpid(child, 0)[1], 0)
check.assertEqual(list(model.run(inputs)["y"]), [-1, -1])
"""
WITH_PLUGIN = """
import modelc, numpy, sys
for _ in range(2):
    modelc.load("deployed/digits.so").run({"image": numpy.load(sys.argv[1])})
print(open("/proc/self/maps").read())
"""


class Loading(Workplace):
    def python(self, script, *arguments, **variables):
        variables |= {"PYTHONPATH": str(ROOT / "tools/python")}
        return self.call(sys.executable, "-B", "-c", script, *arguments, env=os.environ | variables)

    def test_a_gpu_is_chosen_by_ordinal_and_refused_after_a_fork(self):
        self.modelc("compile", self.save(parse("g (float[2] x) => (y) { y = Neg(x) }")), *FOR_CUDA)
        self.python(ON_SIMULATED_GPU, BUILD / "lib/libmodelc_simulator.so")

    def test_a_plugins_library_is_found_beside_the_model_and_stays_loaded(self):
        options = ("--backend=dnnl", "--backend-option=dnnl:min-weights=0")
        self.modelc("compile", DIGITS, "-o", "deployed/digits.so", *options)
        beside = shutil.copy(TOOLCHAIN / "lib/libdnnl.so.3", self.folder / "deployed")
        # The copy's own dependencies are not beside it.
        maps = self.python(
            WITH_PLUGIN, DIGITS.with_name("sample.npy"), LD_LIBRARY_PATH=str(TOOLCHAIN / "lib")
        )
        self.assertIn(str(beside), maps)


if __name__ == "__main__":
    unittest.main()
