"""one_case.py check|time CASE [SIMULATOR] prints one object of JSON.

Each case has a process of its own, so that a fault spoils no other.
"""

import contextlib
import ctypes as c
import importlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import modelc
import numpy as np
from device import Array, Device
from library import Job, Library


def read(data: Path, kind: str) -> list[Array]:
    count = len(list(data.glob(f"{kind}_*.npy")))
    return [np.load(data / f"{kind}_{index}.npy") for index in range(count)]


def error_of(actual: Array, expected: Array) -> float:
    """The relative L2 error; infinite for a wrong shape, a NaN or a wrong integer."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return np.inf
    if expected.dtype.kind != "f" or not expected.any():
        return 0 if np.array_equal(actual, expected) else np.inf
    wide = expected.astype("float64")
    error = float(np.linalg.norm(actual - wide) / np.linalg.norm(wide))
    return np.inf if np.isnan(error) else error


def check(case: Path, facts: dict[str, Any]) -> dict[str, Any]:
    """Runs from the host's buffers, and then back to back from three sets of the GPU's."""
    device, library, model = Device(), Library(case / "model.so"), modelc.load(case / "model.so")
    errors: list[float] = []
    for data in sorted(case.glob("data_*")):
        inputs, expected = read(data, "input"), read(data, "output")
        names = (port.name for port in model.inputs)
        staged = list(model.run(dict(zip(names, inputs, strict=True))).values())
        blanks = [np.full_like(output, 77) for output in expected]
        jobs = [Job(device, inputs, blanks, offset) for offset in (0, 0, 1)]
        for job in jobs:
            job.starter(library, device.stream)()
        library.wait()
        first, second, unaligned = (job.results() for job in jobs)
        if not all(map(np.array_equal, staged + staged, first + second)):
            sys.exit(f"{data.name}: the same inputs gave different bits")
        errors += map(error_of, staged + unaligned, expected + expected)
    if max(errors) > facts["limit"]:
        sys.exit(f"the relative L2 error is {max(errors):.1e}, over {facts['limit']:.0e}")
    return {"error": max(errors)}


def time(case: Path, facts: dict[str, Any], is_rehearsal: bool) -> dict[str, Any]:
    timing = importlib.import_module("timing")  # PyTorch takes seconds to load.
    inputs, outputs = read(case / "data_0", "input"), read(case / "data_0", "output")
    if is_rehearsal:
        return dict(timing.rehearse(facts["name"], inputs, outputs))
    if rows := facts["bandwidth_rows"]:
        inputs, outputs = (
            [np.resize(a, (rows, *a.shape[1:])) for a in arrays] for arrays in (inputs, outputs)
        )
    library = Library(case / "model.so")
    job = Job(Device(), inputs, [np.zeros_like(output) for output in outputs])
    start = job.starter(library, c.c_void_p(timing.LEGACY_STREAM))
    moved_bytes = sum(array.nbytes for array in inputs + outputs) if rows else 0
    times = dict(timing.compare(facts["name"], start, inputs, moved_bytes))
    library.wait()
    if max(map(error_of, job.results(), outputs)) > facts["limit"]:
        sys.exit("the runs that were timed gave a wrong result")
    return times


@contextlib.contextmanager
def simulation(simulator: str, source: Path) -> Iterator[None]:
    library, message = c.CDLL(simulator), c.create_string_buffer(4096)
    library.modelc_begin_simulation.restype = c.c_void_p
    handle = library.modelc_begin_simulation(
        bytes(source), b"sm_80", message, c.c_size_t(len(message))
    )
    if not handle:
        sys.exit(message.value.decode())
    try:
        yield
    finally:
        library.modelc_end_simulation(c.c_void_p(handle))


def main(action: str, folder: str, simulator: str = "") -> None:
    case = Path(folder).resolve()
    facts = json.loads((case / "case.json").read_text())
    if action == "time":
        print(json.dumps(time(case, facts, bool(simulator))))
        return
    if facts["name"] == "cublas" and not simulator:
        # PyTorch may have the machine's only cuBLAS.
        with contextlib.suppress(ImportError):
            importlib.import_module("torch")
    with simulation(simulator, case / "model.cu") if simulator else contextlib.nullcontext():
        print(json.dumps(check(case, facts)))


if __name__ == "__main__":
    main(*sys.argv[1:])
