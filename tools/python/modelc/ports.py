"""What a library says about its inputs, outputs and states."""

import ctypes as c
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelc import abi
from modelc.context import call
from modelc.library import Library
from modelc.tensors import numpy_type


@dataclass(frozen=True)
class Port:
    """An input, an output or a state."""

    name: str
    # None for a type that NumPy lacks, such as bfloat16. `object` for strings.
    dtype: "np.dtype[Any] | None"
    # A dynamic extent is a formula, such as "2*length". The axis of a string's bytes is left out.
    shape: tuple[int | str, ...]
    has_data_dependent_shape: bool
    is_string: bool = False
    # What the columns stand for, in the matrix of a ZipMap.
    labels: tuple[int | str, ...] | None = None
    # The extents that the axis of a string's bytes may have.
    _widths: range = field(default=range(0), repr=False, compare=False)


def buffer_type(port: Port, side: str) -> "np.dtype[Any]":
    """The type of what the library writes for an "output" or a "state"."""
    if port.dtype is None:
        raise TypeError(f"{side} '{port.name}' has a type that NumPy lacks")
    return np.dtype(np.uint8) if port.is_string else port.dtype


def buffer_rank(port: Port) -> int:
    return len(port.shape) + port.is_string


def port_named(name: str, ports: list[Port], side: str) -> Port:
    """`side` is "inputs", "outputs" or "states"."""
    for port in ports:
        if port.name == name:
            return port
    raise ValueError(f"the model's {side} are {[port.name for port in ports]}, not '{name}'")


def describe_ports(library: Library, side: int) -> list[Port]:
    return [_describe(library, side, index) for index in range(library.api.port_count(side))]


def _describe(library: Library, side: int, index: int) -> Port:
    port, axis = abi.Port(c.sizeof(abi.Port)), abi.Axis(c.sizeof(abi.Axis))
    call(library.api.describe_port, side, index, c.byref(port))
    shape = []
    for position in range(port.rank):
        call(library.api.describe_axis, side, index, position, c.byref(axis))
        shape.append(axis.extent if axis.extent >= 0 else axis.text.decode(errors="replace"))
    name, is_owned = port.name.decode(errors="surrogateescape"), bool(port.owned_by_context)
    if port.is_string:
        widths = range(axis.min, axis.max + 1)
        return Port(name, np.dtype(object), tuple(shape[:-1]), is_owned, True, None, widths)
    labels = library.labels.get(index) if side == abi.OUTPUT else None
    return Port(name, numpy_type(port.dtype), tuple(shape), is_owned, labels=labels)
