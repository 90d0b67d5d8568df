"""Whether the rows of a model's first axis may share a run.

Shapes can only rule that out: a Softmax along the first axis has the shapes of a Relu. So whoever
batches also compares some rows with what they give alone.
"""

import numpy as np

from modelc.ports import Port
from modelc.tensors import Array
from modelc.workers.interface import Interface, Tensors, shape_text

# A batch may take other kernels than its rows would alone, and these round differently. Each is
# well above that difference, which is no reason to stop batching.
_TOLERANCE = 1e-3
_REDUCED_TOLERANCE = 2e-2


def batch_sizes(interface: Interface) -> range:
    """The numbers of rows that a run may have. Raises ValueError if the ports have no rows."""
    if not interface.inputs:
        raise ValueError("the model has no inputs")
    for port in interface.inputs:
        if not port.shape or port.shape[0] not in interface.dimensions:
            raise _misfit("input", port, "first axis is not a dynamic dimension")
    batch_axes = {str(port.shape[0]) for port in interface.inputs}
    other_axes = interface.dimensions.keys() - batch_axes
    for port in interface.outputs:
        if _depends_on_data(port):
            raise _misfit("output", port, "extents depend on the data")
        # A formula may come to the number of rows, as that of a broadcast does. A run will tell.
        if not port.shape or isinstance(port.shape[0], int) or port.shape[0] in other_axes:
            raise _misfit("output", port, "first axis is not that of the inputs")
    for side, ports in (("input", interface.inputs), ("output", interface.outputs)):
        for port in ports:
            if batch_axes.intersection(port.shape[1:]):
                raise _misfit(side, port, "other axes grow with the number of rows")
    bounds = [interface.dimensions[axis] for axis in batch_axes]
    return range(max(each.start for each in bounds), min(each.stop for each in bounds))


def has_rows(tensors: Tensors, count: int) -> bool:
    return all(array.shape[:1] == (count,) for array in tensors.values())


def slice_rows(tensors: Tensors, start: int, stop: int) -> Tensors:
    return {name: array[start:stop] for name, array in tensors.items()}


def join_rows(parts: list[Tensors]) -> Tensors:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def are_equal(a: Tensors, b: Tensors) -> bool:
    return all(np.array_equal(a[name], b[name], equal_nan=a[name].dtype.kind == "f") for name in a)


def agrees(interface: Interface, batch: Tensors, start: int, alone: Tensors) -> bool:
    """Whether the batch's outputs, from the row `start`, are what those rows give alone."""
    for name, expected in alone.items():
        actual = batch[name][start : start + len(expected)]
        if actual.shape != expected.shape:
            return False
        if actual.dtype.kind == "f":
            is_reduced = interface.has_reduced_precision or actual.dtype == np.float16
            tolerance = _REDUCED_TOLERANCE if is_reduced else _TOLERANCE
            # A value near zero is as far off as the terms that cancelled to make it.
            near_zero = tolerance * _typical_size(batch[name])
            if not np.allclose(actual, expected, tolerance, near_zero, equal_nan=True):
                return False
        elif not np.array_equal(actual, expected):
            return False
    return True


def _misfit(side: str, port: Port, reason: str) -> ValueError:
    return ValueError(f"{side} '{port.name}' has the shape {shape_text(port)}, whose {reason}")


def _depends_on_data(port: Port) -> bool:
    """The length of a string does not count. An extent that only a run knows has a '#'."""
    return port.has_data_dependent_shape and any("#" in str(extent) for extent in port.shape)


def _typical_size(array: Array) -> float:
    finite = array[np.isfinite(array)]
    return float(np.abs(finite).mean(dtype=np.float64)) if finite.size else 0.0
