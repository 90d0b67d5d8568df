"""Times the CPU target beside ONNX Runtime, each in a process of its own."""

import importlib.util
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import output_of
from benchmarks.cpu import time_engine
from benchmarks.gpu.pack.data_sets import checked_error, limit_of, read_data_sets
from benchmarks.gpu.pack.timing import summary

ROUNDS, SECONDS = 3, 0.4


def thread_counts(cores: int) -> list[int]:
    """The two ends come first."""
    return list(dict.fromkeys([cores, *(1 << power for power in range(cores.bit_length()))]))


def time_threads(model: Path, library: Path, threads: int, is_rehearsal: bool) -> dict[str, Any]:
    data, files = read_data_sets(model)[0], {"modelc": library}
    if importlib.util.find_spec("onnxruntime"):
        files["onnxruntime"] = model / "model.onnx"
    ports = json.loads(library.with_suffix(".graph.json").read_text())["inputs"]
    feeds: dict[str, Any] = {port["name"]: x for port, x in zip(ports, data.inputs, strict=True)}
    times: dict[str, list[float]] = {engine: [] for engine in files}
    order, rounds = list(files), 1 if is_rehearsal else ROUNDS
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        np.savez(inputs, **feeds)
        for _ in range(rounds):
            for engine in order:
                arguments = (engine, files[engine], inputs, outputs, threads, SECONDS)
                printed = output_of(sys.executable, "-P", time_engine.__file__, *arguments)
                results = list(np.load(outputs).values())
                checked_error(engine, results, data.outputs, limit_of(model, "fp32"))
                times[engine].append(json.loads(printed)[0])
            order.reverse()
    return {engine: summary(samples) for engine, samples in times.items()}
