"""time_engine.py ENGINE FILE ROWS.npy SCORES.npy THREADS SECONDS BATCH...

Runs one engine through its plain Python call, and imports no other. Saves the second class's
probability for all the rows at each batch size, and prints as JSON the microseconds of a call.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

MIN_PASSES = 3
# What is timed on a batch, and what finds the second class's probabilities in its result.
Started = tuple[Callable[[Any], Any], Callable[[Any], Any]]


def start_modelc(file: str, threads: int) -> Started:
    import modelc

    model = modelc.load(file, threads)
    run, name, scores = model.run, model.inputs[0].name, model.outputs[1].name
    return lambda rows: run({name: rows}), lambda results: results[scores][:, 1]


def start_onnxruntime(file: str, threads: int) -> Started:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # onnxmltools declares one label for any number of rows, of which each run would warn.
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    run, name = session.run, session.get_inputs()[0].name
    return lambda rows: run(None, {name: rows}), lambda results: results[1][:, 1]


def start_lleaves(file: str, threads: int) -> Started:
    import lleaves

    model = lleaves.Model(file)
    model.compile()
    # Its documentation asks for one job on one row.
    return lambda rows: model.predict(rows, n_jobs=min(threads, len(rows))), np.ravel


def start_tl2cgen(file: str, threads: int) -> Started:
    import tl2cgen

    predictor = tl2cgen.Predictor(file, nthread=threads)
    predict, matrix, dtype = predictor.predict, tl2cgen.DMatrix, np.dtype(predictor.threshold_type)
    return lambda rows: predict(matrix(np.asarray(rows, dtype))), lambda results: results[:, 0, -1]


def microseconds(run: Callable[[Any], Any], batches: list[Any], seconds: float) -> float:
    """The mean over a pass through all the batches, in the median pass."""
    passes: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(passes) < MIN_PASSES:
        for batch in batches:
            run(batch)
        passes.append(time.perf_counter() - start)
    return 1e6 * statistics.median(passes) / len(batches)


def main(
    engine: str, file: str, rows: str, scores: str, threads: str, seconds: str, *sizes: str
) -> None:
    start = {
        "modelc": start_modelc,
        "onnxruntime": start_onnxruntime,
        "lleaves": start_lleaves,
        "tl2cgen": start_tl2cgen,
    }
    run, scores_of = start[engine](file, int(threads))
    table, found, times = np.load(rows), [], []
    for size in sizes:
        batches = np.split(table, len(table) // int(size))
        # This also warms up.
        found.append(np.concatenate([scores_of(run(batch)) for batch in batches]))
        times.append(microseconds(run, batches, float(seconds) / len(sizes)))
    np.save(scores, found)
    print(json.dumps(times))


if __name__ == "__main__":
    if len(sys.argv) < 8:
        sys.exit(__doc__)
    main(*sys.argv[1:])
