"""Runs the modelc program."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.models.suite import Model


class CheckError(Exception):
    """One model failed; the others are still worth running."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    run = subprocess.run(words, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        details = (run.stdout + run.stderr).rstrip()
        message = f"{shlex.join(words)} exited with {run.returncode}\n{details}"
        raise CheckError(message, run.returncode)
    return run.stdout


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def cost_of(*command: object) -> Cost:
    start = time.perf_counter()
    printed = output_of(sys.executable, Path(__file__).with_name("peak_memory.py"), *command)
    *_, peak_kib, cpu_seconds = printed.split()
    return Cost(time.perf_counter() - start, float(cpu_seconds), int(peak_kib) * 1024)


@dataclass(frozen=True)
class Library:
    """A compiled model."""

    modelc: Path
    model: Model
    path: Path
    graph: dict[str, Any]
    cost: Cost

    def verify(self, *options: str) -> list[str]:
        """Returns what modelc prints for each data set."""
        return [
            output_of(self.modelc, "verify", self.path, "--data", data, *options)
            for data in self.model.data_sets
        ]


def compile_model(
    modelc: Path, model: Model, folder: Path, *options: str, launcher: Sequence[str] = ()
) -> Library:
    path = folder / f"{model.name}.so"
    cost = cost_of(
        *launcher, modelc, "compile", model.onnx_file, "-o", path, *model.options, *options
    )
    graph = json.loads(path.with_suffix(".graph.json").read_text())
    if model.name == "pointwise" and len(graph["kernels"]) != 1:
        raise CheckError(f"expected one kernel, found {len(graph['kernels'])}")
    return Library(modelc, model, path, graph, cost)
