"""The pack for a GPU's machine, rehearsed against the simulator."""

import sys
import unittest

import numpy as np
from harness import BUILD, MODELC, ROOT, Workplace

sys.path.insert(0, str(ROOT))
from benchmarks.gpu import pack_gpu


class Pack(Workplace):
    def test_it_passes_right_results_and_fails_wrong_ones(self):
        pack_gpu.run(MODELC, ["pointwise_stream", "loop", "cublas"], [], self.folder / "pack")
        simulator = BUILD / "lib/libmodelc_simulator.so"
        command = (sys.executable, "pack/part_1/check.py", "--simulator", simulator, "--no-timing")
        self.assertIn("6 of 6 cases pass", self.call(*command))

        expected = self.folder / "pack/part_1/cases/loop-fp32/data_1/output_0.npy"
        np.save(expected, np.load(expected) * 1.001)
        self.assertIn("relative L2 error is 1.0e-03", self.call(*command, "loop*", status=1))


if __name__ == "__main__":
    unittest.main()
