"""Checks a library's results."""

import numpy as np

from benchmarks.commands import CheckError
from benchmarks.gpu.pack.data_sets import DataSet, checked_error
from benchmarks.gpu.pack.library import GpuRun, Library


def check_data_set(library: Library, data: DataSet, limit: float) -> float:
    """Runs from the host's buffers, and then back to back from several sets of the GPU's."""
    staged = library.run_from_host(data.inputs)
    error = checked_error(data.label, staged, data.outputs, limit)
    # A kernel that reads too early would otherwise find the right values of the run before.
    shuffled = DataSet([np.flip(array).copy() for array in data.inputs], data.outputs)
    runs = [GpuRun(library, tensors) for tensors in (data, shuffled, data)]
    unaligned = GpuRun(library, data, offset=1)
    for run in [*runs, unaligned]:
        run.start()
    for run in (runs[0], runs[2]):
        if not all(map(np.array_equal, staged, run.results())):
            raise CheckError(f"{data.label}: the same inputs gave different bits")
    what = f"{data.label}, unaligned"
    return max(error, checked_error(what, unaligned.results(), data.outputs, limit))
