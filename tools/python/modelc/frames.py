"""A pandas or Polars DataFrame as the inputs of a model that has one for each column."""

import numbers
import re
import sys
from collections import defaultdict
from decimal import Decimal
from typing import Any

import numpy as np

from modelc.ports import Port
from modelc.tensors import Array


def is_frame(value: object) -> bool:
    """Whoever has a frame has imported its package."""
    packages = (sys.modules.get(name) for name in ("pandas", "polars"))
    return any(isinstance(value, getattr(package, "DataFrame", ())) for package in packages)


def columns_of(
    frame: Any, ports: list[Port], usage: str = "run({{'{}': array}})"
) -> dict[str, Array]:
    """An array for each port. `usage` shows, given its name, how to pass a matrix instead."""
    labels = _labels_for(ports, list(frame.columns), usage)
    return {
        port.name: column_for(port, frame, label) for port, label in zip(ports, labels, strict=True)
    }


def column_for(port: Port, frame: Any, label: Any) -> Array:
    """Of the port's type and rank."""
    values = _converted(f"column {label!r}", frame[label], port)
    return values.reshape(values.shape + (1,) * (len(port.shape) - values.ndim))


def _sanitized(label: object) -> str:
    """The name that skl2onnx gives to a column's input."""
    name = re.sub(r"[^\w+]", "_", str(label))
    return f"_{name}" if re.match("[0-9]", name) else name


def _labels_for(ports: list[Port], labels: list[Any], usage: str) -> list[Any]:
    exact, sanitized, found = defaultdict(list), defaultdict(list), []
    for label in labels:
        exact[label].append(label)
        sanitized[_sanitized(label)].append(label)
    for port in ports:
        matches = exact[port.name] or sanitized[port.name]
        if len(matches) > 1:
            raise ValueError(f"the input '{port.name}' could be any of the columns {matches}")
        if not matches:
            is_matrix = len(port.shape) == 2 and port.shape[1] != 1
            advice = f"; it takes a matrix, as in {usage.format(port.name)}" * is_matrix
            raise ValueError(f"none of the columns {labels} is the input '{port.name}'{advice}")
        found += matches
    return found


def _converted(what: str, column: Any, port: Port) -> Array:
    values: Array = column.to_numpy()
    if port.is_string:
        return values.astype(object, copy=False)
    if port.dtype is None or values.dtype == port.dtype:
        return values
    if values.dtype.kind == "O":
        values = _numbers_in(what, column, values, port)
    elif values.dtype.kind not in "biuf":
        raise TypeError(f"{what} has the type {column.dtype}, and the model takes {port.dtype}")
    converted, is_wrong = _cast(values, port.dtype)
    if is_wrong.any():
        row = np.argwhere(is_wrong)[0][0]
        value = values[is_wrong][0]
        held = "a missing value" if value != value else value
        raise ValueError(f"{what} has {held} in row {row}, which {port.dtype} cannot hold")
    return converted


def _numbers_in(what: str, column: Any, objects: Array, port: Port) -> Array:
    """The objects, with NaN for each that is missing."""
    is_missing = column.isna() if hasattr(column, "isna") else column.is_null()
    objects = np.where(is_missing.to_numpy(), np.nan, objects)
    for row, value in enumerate(objects):
        if not isinstance(value, numbers.Real | np.bool_ | Decimal):
            raise TypeError(f"{what} has {value!r} in row {row}, and the model takes {port.dtype}")
    return objects


def _cast(values: Array, dtype: "np.dtype[Any]") -> tuple[Array, Array]:
    """The values in that type, and which of them it changed. Rounding to a float does not count."""
    with np.errstate(all="ignore"):
        if dtype.kind == "f":
            converted = values.astype(dtype)
            return converted, np.isinf(converted) & (converted != values)
        if values.dtype.kind == "O":
            # Casting an object that is out of range raises an error that names no row.
            limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
            fits = (values >= limits.min) & (values <= limits.max)
            converted = np.where(fits, values, 0).astype(dtype)
        else:
            converted = values.astype(dtype)
        return converted, converted != values
