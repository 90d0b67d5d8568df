"""Checks WebAssembly modules against ONNX Runtime, and times them against the native library."""

import json
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.check_models import error_within_limit
from benchmarks.commands import compile_model, output_of
from benchmarks.cpu.compare_cpu import Timing, take_sample
from benchmarks.models import suite
from benchmarks.models.case import Case
from benchmarks.models.reference import read_tensors
from benchmarks.models.suite import Model
from benchmarks.report import LimitError, Row, print_table

HERE = Path(__file__).resolve().parent
SETUP = HERE.parents[1] / "tools/setup"
# A name is that of the suite's model, or CHECK/MODEL/VARIANT.
MODELS = ["mobilenet_v2", "minilm_l6", "published/minilm/fp32"]
MODELS += ["int8/mobilenet_v2/per_channel_qdq", "published/minilm/quantized"]
CPUS = ["generic", "generic+relaxed-simd"]
MOST_CODE_BYTES = 300_000


@dataclass(frozen=True)
class Module:
    node: Path
    model: Model
    file: Path

    def run(self, data: Path, seconds: float = 0) -> tuple[float, float]:
        """The error, and the median milliseconds of a run."""
        inputs: list[dict[str, object]] = []
        for name, array in read_tensors(data, "input").items():
            array.tofile(file := self.file.with_name(f"input_{len(inputs)}"))
            inputs.append(
                {"name": name, "file": str(file), "dtype": array.dtype.name, "shape": array.shape}
            )
        listing = self.file.with_name("tensors.json")
        listing.write_text(json.dumps(inputs))
        command = self.node, HERE / "time_module.mjs", self.file.with_suffix(".mjs"), listing
        median_ms, shapes = json.loads(output_of(*command, seconds))
        outputs = [np.fromfile(f"{listing}.{i}", "f").reshape(s) for i, s in enumerate(shapes)]
        return error_within_limit(Case.load(self.model.folder), outputs, data), median_ms

    @property
    def weights_bytes(self) -> int:
        graph = json.loads(self.file.with_suffix(".graph.json").read_text())
        return int(graph["memory"]["weights_bytes"])

    @property
    def code_bytes(self) -> int:
        """All that a page fetches beside the weights."""
        files = self.file, self.file.with_suffix(".mjs")
        return sum(file.stat().st_size for file in files) - self.weights_bytes


def measure(modelc: Path, node: Path, model: Model, timing: Timing, folder: Path) -> list[str]:
    native = compile_model(modelc, model, folder, "--cpu=x86-64-v3")
    modules = [Module(node, model, folder / cpu / "model.wasm") for cpu in CPUS]
    for cpu, module in zip(CPUS, modules, strict=True):
        options = *model.options, "--triple=wasm32", f"--cpu={cpu}"
        output_of(modelc, "compile", model.onnx_file, "-o", module.file, *options)
    error = max(module.run(data)[0] for module in modules for data in model.data_sets)

    rounds = [
        [take_sample(native, "modelc", 1, timing).median_ms]
        + [module.run(model.timed_data, timing.seconds)[1] for module in modules]
        for _ in range(timing.rounds)
    ]
    code = modules[0].code_bytes
    cells = [f"{error:.1e}", f"{code / 1e3:.0f}", f"{modules[0].weights_bytes / 1e6:.1f}"]
    cells += [f"{statistics.median(times[i] for times in rounds):.3g}" for i in (0, 1)]
    for i in (1, 2):
        shares = [100 * times[0] / times[i] for times in rounds]
        cells.append(f"**{statistics.median(shares):.0f}%** ({min(shares):.0f}-{max(shares):.0f})")
    if code > MOST_CODE_BYTES:
        raise LimitError(f"the code has {code} bytes", cells)
    return cells


def find_model(name: str, folder: Path | None) -> Model:
    check, _, case = name.partition("/")
    if case:
        return suite.load_cases(check, folder or suite.default_folder(check), [case])[0]
    return suite.load(folder or suite.default_folder(None), [name])[0]


def run(modelc: Path, folder: Path | None, names: list[str], timing: Timing) -> bool:
    environment = output_of(SETUP / "make_environment", SETUP / "javascript.yml")
    node = Path(environment.strip(), "bin/node")
    version = output_of(node, "--version").strip()
    print(
        f"Under Node {version}; medians of {timing.rounds} alternating "
        f"rounds of {timing.seconds:g} s.\nA share is the time of `--cpu=x86-64-v3` on one thread "
        "over the module's, with its range over the rounds.\nThe error is the largest relative L2 "
        "error of both modules, against ONNX Runtime. Code includes the loader.\n"
    )
    rows: dict[str, Row] = {
        name: partial(measure, modelc, node, find_model(name, folder), timing)
        for name in names or MODELS
    }
    columns = ["Error", "Code kB", "Weights MB", "AVX2 ms", "Module ms", "Share"]
    return print_table([*columns, "With relaxed SIMD"], rows)
