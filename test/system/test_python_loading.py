"""The Python package on libraries that need more than themselves: a GPU, or a plug-in's library."""

import os
import shutil
import sys
import unittest

from harness import BUILD, DIGITS, FOR_CUDA, MODELC, ROOT, TOOLCHAIN, Workplace, parse

BEGIN_SIMULATION = """
import ctypes, os, sys, unittest, modelc, numpy
check = unittest.TestCase()
message = ctypes.create_string_buffer(4096)
simulator = ctypes.CDLL(sys.argv[1])
simulator.modelc_begin_simulation(b"m.cu", b"sm_80", message, ctypes.c_size_t(len(message)))
check.assertEqual(message.value, b"")
"""
CHOOSE_GPU = """
check.assertRaisesRegex(modelc.ModelError, "no GPU 1", modelc.load, "m.so", device=1)
model, inputs = modelc.load("m.so", device=0), {"x": numpy.ones(2, "float32")}
if (child := os.fork()) == 0:
    check.assertRaisesRegex(modelc.ModelError, "does not survive a fork", model.run, inputs)
    del model
    sys.exit()
check.assertEqual(os.waitpid(child, 0)[1], 0)
check.assertEqual(list(model.run(inputs)["y"]), [-1, -1])
"""
KEEP_RESULTS_ON_GPU = """
from benchmarks.gpu.pack.device import Device
from benchmarks.gpu.pack.library import GpuTensor
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi))

class Tensor(GpuTensor):
    def __init__(self, array):
        super().__init__(device.upload(array), array)
        self.streams = []
    def __dlpack_device__(self):
        return 2, 0
    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        return new_capsule(ctypes.addressof(self.described), b"dltensor", None)
    def values(self):
        return device.download(self.address, self.like).tolist()

device, model = Device(), modelc.load("m.so")
x, y, z = (Tensor(numpy.array(values, "float32")) for values in ([1, 2], [0, 0], [0, 0]))
check.assertIs(model.run({"x": x}, outputs={"y": y})["y"], y)
check.assertEqual((y.values(), y.streams), ([-1, -2], [1]))
run = model.clone().bind({"x": y}, {"y": z})
run()
check.assertEqual((z.values(), z.streams), ([1, 2], [1, 1]))
"""
SESSION_ON_GPU = """
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
def session(providers, **options):
    options["cuda_arch"] = "sm_80"
    return modelc.InferenceSession("m.onnx", providers=providers, compile_options=options)

for made in (session([(CUDA, {"device_id": "0"}), CPU]), modelc.InferenceSession("m.so")):
    check.assertEqual(made.get_providers(), [CUDA, CPU])
    check.assertEqual(made.get_provider_options()[CUDA], {"device_id": "0"})
    check.assertEqual(made.run(None, {"x": [1, 2]})[0].tolist(), [-1, -2])

made = modelc.InferenceSession("m.onnx", providers=[CPU, CUDA])
check.assertEqual(made.get_providers(), [CPU])
with check.assertWarnsRegex(RuntimeWarning, "using the CPU .* no GPU 1"):
    made.set_providers([CUDA], [{"device_id": 1}])
with check.assertWarnsRegex(RuntimeWarning, "using the CPU .* no program at '/missing/nvcc'"):
    made = session([CUDA], nvcc="/missing/nvcc")
check.assertEqual(made.get_providers(), [CPU])
check.assertEqual(made.run(None, {"x": [1, 2]})[0].tolist(), [-1, -2])
"""
WITH_PLUGIN = """
import modelc, numpy, sys
for _ in range(2):
    modelc.load("deployed/digits.so").run({"image": numpy.load(sys.argv[1])})
print(open("/proc/self/maps").read())
"""


class Loading(Workplace):
    def python(self, script, *arguments, **variables):
        variables |= {"PYTHONPATH": f"{ROOT}/tools/python:{ROOT}"}
        return self.call(sys.executable, "-B", "-c", script, *arguments, env=os.environ | variables)

    def on_simulated_gpu(self, script):
        self.modelc("compile", self.save(parse("g (float[2] x) => (y) { y = Neg(x) }")), *FOR_CUDA)
        variables = {"MODELC_COMPILER": str(MODELC), "MODELC_CACHE": str(self.folder)}
        self.python(BEGIN_SIMULATION + script, BUILD / "lib/libmodelc_simulator.so", **variables)

    def test_a_gpu_is_chosen_by_ordinal_and_refused_after_a_fork(self):
        self.on_simulated_gpu(CHOOSE_GPU)

    def test_a_result_can_stay_on_the_gpu(self):
        self.on_simulated_gpu(KEEP_RESULTS_ON_GPU)

    def test_a_session_takes_the_gpu_if_it_can(self):
        self.on_simulated_gpu(SESSION_ON_GPU)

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
