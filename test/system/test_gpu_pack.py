"""The pack for a GPU's machine, rehearsed against the simulator. The tests have no PyTorch, so
they leave out the networks and the peers."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
from harness import BUILD, ROOT, TOOLCHAIN, Workplace

sys.path.insert(0, str(ROOT))
from benchmarks.commands import CheckError
from benchmarks.gpu import pack_gpu
from benchmarks.gpu.pack import product_models, tile_fit, tile_model

FAILED, UNFINISHED = 1, 3


def install(prefix):
    script = ROOT / "tools/setup/bundle.py"
    subprocess.run([sys.executable, script, BUILD, prefix, TOOLCHAIN], check=True)


class Pack(Workplace):
    @classmethod
    def setUpClass(cls):
        cls.outer = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        install(cls.outer / "installed")
        # The real preset takes minutes.
        with mock.patch.multiple(pack_gpu, XZ_PRESET=0, LARGEST_BYTES=90_000_000):
            cls.pack = pack_gpu.run(cls.outer / "installed/bin/modelc", cls.outer)
        shutil.rmtree(cls.outer / "installed")

    def rehearse(self, *arguments, status=0):
        """Programs in the folder `bin` stand in for the machine's."""
        path = f"{self.folder / 'bin'}:{os.environ['PATH']}"
        env = os.environ | {"TMPDIR": str(self.outer), "PATH": path, "CUDA_HOME": ""}
        command = (sys.executable, self.pack, "--rehearse", "--work=work", "--results=out")
        return self.call(*command, *arguments, env=env, status=status)

    def report(self):
        return (self.folder / "out/gpu-rehearsal.md").read_text()

    def test_it_times_and_decodes_and_then_has_nothing_left_to_do(self):
        arguments = ("time", "decode", "--models", "pointwise_stream", "tiny_llama_int4")
        self.assertIn("time: 1 ok\ndecode: 1 ok", self.rehearse(*arguments))
        report = self.report()
        self.assertIn("none of its times is a GPU's", report)
        self.assertRegex(report, r"pointwise_stream: 100x1024 \| [\d.]+ ±.*of a copy's bandwidth")
        self.assertRegex(report, r"tiny_llama_int4, after 20 \| \d\.\de-0[34] ")

        shutil.rmtree(self.folder / "out")
        self.assertNotIn("tiny_llama", self.rehearse(*arguments))
        self.assertEqual(self.report(), report)
        self.assertEqual(len(list((self.folder / "out").iterdir())), 3)

    def test_it_checks_dependent_launch(self):
        self.assertIn(": 1 ok", self.rehearse("dependent-launch", "--models", "windows"))
        self.assertIn("--dependent-launch", (self.folder / "out/gpu-rehearsal.log").read_text())

    def test_its_tile_model_mirrors_the_compilers(self):
        """If this fails after a change to tiling.cpp, make the same change to tile_model.py."""
        self.assertIn("tune: 3 ok", self.rehearse("tune", "--models", "tiny_products*"))
        self.assertIn("| `latencyCycles` |", self.report())

    def test_a_wrong_result_fails_its_case_and_no_other(self):
        arguments = ("check", "--models", "loop", "nonzero")
        self.assertIn("check: 2 ok", self.rehearse(*arguments))
        expected = self.folder / "work/gpu-rehearsal/models/loop/data_1/output_0.npy"
        np.save(expected, np.load(expected) * 1.001)
        self.assertIn("1 FAILED, 1 ok", self.rehearse("--again", *arguments, status=FAILED))
        self.assertIn("loop-fp32: 1x2x16: the relative L2 error is 1.0e-03", self.report())

    def test_a_job_that_is_cut_off_is_done_by_the_next_run(self):
        real = shutil.which("nvcc")
        self.script("bin/nvcc", f'[ "$1" = --version ] && exec {real} "$1"\nexec sleep 600')
        arguments = ("check", "--models", "transpose")
        self.assertIn("cut off", self.rehearse("--minutes=0.1", *arguments, status=UNFINISHED))
        self.assertIn("| transpose | not run |", self.report())
        (self.folder / "bin/nvcc").unlink()
        self.assertIn("check: 1 ok", self.rehearse(*arguments))

    def test_it_tells_the_sanitizers_findings_from_its_refusal(self):
        self.script(
            "bin/compute-sanitizer",
            """tool=$1; shift 3
            echo '========= COMPUTE-SANITIZER'
            case $tool in
            *memcheck) "$@"; echo '========= ERROR SUMMARY: 0 errors' ;;
            *racecheck) "$@"; echo '========= RACECHECK SUMMARY: 2 hazards displayed' ;;
            *) echo '========= Error: Device not supported'; exit 1 ;;
            esac""",
        )
        self.rehearse("sanitize", "--models", "transpose", status=FAILED)
        self.assertIn("| transpose-fp32 | clean | FAILED | skipped |", self.report())
        self.assertIn("2 hazards", self.report())

    def test_it_leaves_the_results_of_another_gpu_alone(self):
        self.rehearse("cpu", "--models", "transpose")
        file = self.folder / "out/gpu-rehearsal.json"
        results = json.loads(file.read_text())
        results["facts"]["gpu"] = "another"
        file.write_text(text := json.dumps(results))
        self.assertIn("from another pack or GPU", self.rehearse("cpu", status=1))
        self.assertEqual(file.read_text(), text)


class TileFit(unittest.TestCase):
    def test_it_finds_the_constants_behind_noisy_times(self):
        gpu, random = tile_model.usual_gpu("sm_90"), np.random.default_rng(0)
        rows = [
            {
                "key": str((m, n, k)),
                "product": [16, m, n, k],
                "schedule": f"mma {tile}, 4 warps, {stages} stages, split-K {splits}",
            }
            for m, n, k in product_models.TRANSFORMER
            for tile, stages, splits in product(["64x64x64", "128x64x32"], [4, 6], [1, 2, 3, 6])
        ]
        true = tile_model.CONSTANTS | {"latencyCycles": 1500, "sumsPerCycle": 5}
        times = (8 + tile_model.Tilings(rows).cycles(true, gpu) / 2000) * random.normal(
            1, 0.01, len(rows)
        )
        rows = [row | {"microseconds": time} for row, time in zip(rows, times, strict=True)]
        fit = tile_fit.fit(rows, gpu, megahertz=2000)
        for name in ("latencyCycles", "sumsPerCycle"):
            self.assertAlmostEqual(fit.constants[name] / true[name], 1, delta=0.1)
            self.assertNotIn(name, fit.unsettled)
        self.assertIn("scalarProductsPerCycle", fit.unsettled)


class Packing(Workplace):
    def test_a_pack_over_the_limit_is_refused(self):
        def write_large(_installed, _commit, file):
            file.touch()
            os.truncate(file, 61_000_000)

        with (
            mock.patch.object(pack_gpu, "write_pack", write_large),
            self.assertRaisesRegex(CheckError, "would take 61.0 MB, and may take 60 MB"),
        ):
            pack_gpu.run(self.folder / "bin/modelc", self.folder)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_program_that_is_not_installed_is_refused(self):
        with self.assertRaisesRegex(CheckError, "is not an installed modelc"):
            pack_gpu.run(self.script("bin/modelc", "true"), self.folder)


if __name__ == "__main__":
    unittest.main()
