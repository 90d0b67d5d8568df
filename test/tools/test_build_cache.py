"""tools/dev in two checkouts that share one compiler cache."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = "modelc_ir_headers"
# One small source that is compiled with those headers, and includes some of them itself.
OBJECT = "lib/passes/CMakeFiles/modelc_passes.dir/cancel_transposes.cpp.o"


@unittest.skipUnless("MODELC_TEST_TOOLS" in os.environ, "needs the environment of tools/dev test")
class TwoCheckouts(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def build_in_copy(self, name, target):
        checkout = self.folder / name
        shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "build", "benchmarks"))
        run = subprocess.run(
            [checkout / "tools/dev", "build", target],
            env=os.environ | {"CCACHE_DIR": str(self.folder / "ccache")},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(run.returncode, 0, run.stderr)

    def test_one_is_not_given_the_precompiled_headers_of_the_other(self):
        self.build_in_copy("first", HEADERS)
        self.build_in_copy("second", OBJECT)


if __name__ == "__main__":
    unittest.main()
