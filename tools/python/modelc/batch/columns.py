"""A batch's columns as a model's inputs, by the rules for a data frame."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelc import frames
from modelc.ports import Port, port_named
from modelc.tensors import Array
from modelc.workers.interface import Tensors, shape_text

# For some inputs, the column that holds it, or those that make it up side by side.
Sources = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class _Column:
    """As much of a Polars column as `frames` uses. Unlike a pandas one, it may hold tensors."""

    values: Array

    @property
    def dtype(self) -> "np.dtype[Any]":
        return self.values.dtype

    def to_numpy(self) -> Array:
        return self.values

    def is_null(self) -> "_Column":
        return _Column(np.equal(self.values, np.array(None)))


@dataclass(frozen=True)
class _Frame:
    columns: list[str]
    read: Callable[[str], Array]

    def __getitem__(self, label: str) -> _Column:
        return _Column(_stacked(label, self.read(label)))


def checked_sources(sources: Sources, ports: list[Port]) -> dict[str, list[str]]:
    lists = {
        name: [each] if isinstance(each, str) else list(each) for name, each in sources.items()
    }
    for name, labels in lists.items():
        port = port_named(name, ports, "inputs")
        if not labels or (len(labels) > 1 and len(port.shape) != 2):
            raise ValueError(
                f"input '{name}' has the shape {shape_text(port)}, so it cannot be made of "
                f"{len(labels)} columns"
            )
    return lists


def inputs_from(
    labels: list[str],
    read: Callable[[str], Array],
    ports: list[Port],
    sources: dict[str, list[str]],
) -> Tensors:
    """Reads only the columns that the model takes."""
    frame, others = _Frame(labels, read), [port for port in ports if port.name not in sources]
    arrays = frames.columns_of(frame, others, "columns={{'{}': ['a', 'b']}}")
    for port in ports:
        if port.name in sources:
            arrays[port.name] = _joined(port, frame, sources[port.name])
    return {port.name: _unflattened(arrays[port.name], port) for port in ports}


def _joined(port: Port, frame: _Frame, labels: list[str]) -> Array:
    if missing := [label for label in labels if label not in frame.columns]:
        raise ValueError(
            f"input '{port.name}' needs {missing}, but the columns are {frame.columns}"
        )
    parts = [frames.column_for(port, frame, label) for label in labels]
    return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]


def _stacked(label: str, values: Array) -> Array:
    """Ray gives a column of lists as an array of arrays. This makes one tensor of it."""
    if values.dtype.kind != "O" or not any(isinstance(row, np.ndarray | list) for row in values):
        return values
    tensors = []
    for index, row in enumerate(values):
        if row is None:
            raise ValueError(f"column '{label}' has a missing value in row {index}")
        tensors.append(_stacked(label, np.asarray(row)))
        if tensors[-1].shape != tensors[0].shape:
            shapes = f"{list(tensors[0].shape)} and {list(tensors[-1].shape)}"
            raise ValueError(
                f"column '{label}' has rows of the shapes {shapes}; pad them, or set batch_size=1"
            )
    return np.stack(tensors)


def _unflattened(array: Array, port: Port) -> Array:
    """Parquet often holds a tensor as a flat list, which `frames` has given trailing axes of 1."""
    extents = [extent for extent in port.shape[1:] if isinstance(extent, int)]
    is_fixed = len(extents) == array.ndim - 1 > 0
    if is_fixed and array.shape[1] == math.prod(array.shape[1:]) == math.prod(extents):
        return array.reshape(len(array), *extents)
    return array
