"""examples/firmware, on an emulated Cortex-M4. tools/setup/cortex_m installs what this needs."""

import os
import re
import sys
import unittest

import numpy as np
from harness import MODELC, ROOT, Workplace


class Firmware(Workplace):
    def test_the_keyword_spotter_gives_the_interpreters_scores_in_little_memory(self):
        demo = ROOT / "examples/firmware/demo"
        printed = self.call(demo, MODELC, ".", env=os.environ | {"PYTHON": sys.executable})
        self.assertNotIn("warning", printed)
        lines = re.findall(r"^\d{3}(?: \d{3}){11}$", printed, re.MULTILINE)
        features = np.fromfile(self.folder / "input.raw", "int8").reshape(-1, 1, 49, 10, 1)
        winners = set()
        for line, sample in zip(lines, features, strict=True):
            np.save(self.folder / "x.npy", sample)
            self.modelc("run", "keywords.onnx", "--input=features=x.npy", "--output-dir=.")
            expected = np.load(self.folder / "output_0.npy")[0].astype(int) + 128
            self.assertEqual(list(map(int, line.split())), expected.tolist())
            winners.add(expected.argmax())
        self.assertGreater(len(winners), 4)

        sizes = self.call("arm-none-eabi-size", "firmware.elf").splitlines()[1].split()
        text, data, bss = map(int, sizes[:3])
        flash, ram = (int(re.search(rf"note: {n}: (\d+)", printed)[1]) for n in ("flash", "RAM"))
        self.assertLessEqual(text + data, 64 * 1024)
        self.assertLessEqual(data + bss, 24 * 1024)
        # The program adds its start-up code, libgcc, a buffer for messages and spare stack.
        self.assertAlmostEqual(flash, text + data, delta=3000)
        self.assertAlmostEqual(ram, data + bss, delta=2500)

        code = self.call("arm-none-eabi-objdump", "--disassemble", "firmware.elf")
        self.assertIn("smlad", code)
        self.assertNotRegex(code, "malloc|sbrk")


if __name__ == "__main__":
    unittest.main()
