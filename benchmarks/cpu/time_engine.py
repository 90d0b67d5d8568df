"""time_engine.py ENGINE FILE INPUTS.npz OUTPUTS.npz THREADS SECONDS [PRECISION]

Runs one engine with its buffers bound in advance, saves its outputs, and prints as JSON the median
time of a run, the clock at its first result and its peak memory. It imports no other engine.
Only OpenVINO is told the precision: modelc's is compiled in, and ONNX Runtime has just float32.
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

MIN_RUNS = 5
Tensors = dict[str, Any]
# The first results, and a function that makes them again.
Started = tuple[list[Any], Callable[[], object]]


def start_modelc(file: str, inputs: Tensors, threads: int) -> Started:
    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/python"))
    import modelc

    run = modelc.load(file, threads).bind(inputs)
    return list(run().values()), run


def start_onnxruntime(file: str, inputs: Tensors, threads: int) -> Started:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    outputs = session.run(None, inputs)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    return outputs, lambda: session.run_with_iobinding(binding)


def start_openvino(file: str, inputs: Tensors, threads: int, precision: str) -> Started:
    # Importing OpenVINO would otherwise report its use over the network.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": {"fp32": "f32", "bf16": "bf16"}[precision],
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    outputs = request.infer(inputs)
    return list(outputs.values()), lambda: request.infer(share_outputs=True)


def median_seconds(run: Callable[[], object], seconds: float, runs: int) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < runs:
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main(
    engine: str,
    file: str,
    inputs: str,
    outputs: str,
    threads: str,
    seconds: str,
    precision: str = "fp32",
) -> None:
    start: dict[str, Callable[[str, Tensors, int], Started]] = {
        "modelc": start_modelc,
        "onnxruntime": start_onnxruntime,
        "openvino": partial(start_openvino, precision=precision),
    }
    results, run = start[engine](file, dict(np.load(inputs)), int(threads))
    first_result = time.monotonic()
    median_seconds(run, float(seconds) / 10, 1)  # Warm up.
    median = median_seconds(run, float(seconds), MIN_RUNS)
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    np.savez(outputs, *results)
    print(json.dumps([1000 * median, first_result, int(peak_kib) * 1024 / 1e6]))


if __name__ == "__main__":
    if len(sys.argv) not in {7, 8}:
        sys.exit(__doc__)
    main(*sys.argv[1:])
