"""A tensor's elements as the Open Inference Protocol carries them: in JSON, or as raw bytes."""

import math
import struct
from typing import Any

import numpy as np

from modelc.serve.errors import RequestError
from modelc.tensors import Array

# Precedes each element of a BYTES tensor.
_LENGTH = struct.Struct("<I")
# By NumPy's kinds.
_PREFIXES = {"i": "INT", "u": "UINT", "f": "FP"}
_JSON_TYPES: dict[str, set[type]] = {
    "b": {bool},
    "i": {int},
    "u": {int},
    "f": {int, float},
    "O": {str},
}


def datatype_of(dtype: "np.dtype[Any]") -> str:
    if dtype.kind in _PREFIXES:
        return f"{_PREFIXES[dtype.kind]}{8 * dtype.itemsize}"
    return "BOOL" if dtype.kind == "b" else "BYTES"


def from_json(what: str, data: list[Any], dtype: "np.dtype[Any]", shape: list[int]) -> Array:
    """Takes flat or nested data. It changes no value, except to round to a float."""
    try:
        elements = np.array(data, object)
    except ValueError:
        raise RequestError(f"{what} has data that are nested unevenly") from None
    if elements.shape not in ((math.prod(shape),), tuple(shape)):
        raise RequestError(f"{what} has the shape {shape}, but data of {list(elements.shape)}")
    elements, allowed = elements.ravel(), _JSON_TYPES[dtype.kind]
    if not set(map(type, elements)) <= allowed:
        index = next(i for i, element in enumerate(elements) if type(element) not in allowed)
        raise RequestError(f"element {index} of {what} is not a value of {datatype_of(dtype)}")
    try:
        return _shaped(what, _cast(elements, dtype), shape)
    except (OverflowError, FloatingPointError):
        raise RequestError(f"{what} has a value that {datatype_of(dtype)} cannot hold") from None


def from_bytes(what: str, data: memoryview, dtype: "np.dtype[Any]", shape: list[int]) -> Array:
    count = math.prod(shape)
    if dtype.kind == "O":
        return _shaped(what, np.array(_split_strings(what, data, count), object), shape)
    if len(data) != count * dtype.itemsize:
        needed = f"{datatype_of(dtype)} of the shape {shape} takes {count * dtype.itemsize}"
        raise RequestError(f"{what} has {len(data)} bytes, but {needed}")
    elements = np.frombuffer(data, dtype.newbyteorder("<"))
    if dtype.kind == "b" and elements.view(np.uint8).max(initial=0) > 1:
        raise RequestError(f"{what} has a BOOL that is neither 0 nor 1")
    return _shaped(what, elements, shape)


def to_json(what: str, array: Array) -> list[Any]:
    elements: list[Any] = array.ravel().tolist()
    if array.dtype.kind == "O":
        try:
            "".join(elements).encode()
        except UnicodeEncodeError:
            raise RequestError(f"{what} is not UTF-8; ask for it as binary data") from None
    return elements


def to_bytes(array: Array) -> bytes:
    if array.dtype.kind != "O":
        return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    texts = (text.encode(errors="surrogateescape") for text in array.ravel())
    return b"".join(_LENGTH.pack(len(text)) + text for text in texts)


def _cast(elements: Array, dtype: "np.dtype[Any]") -> Array:
    if dtype.kind == "f":
        # A cast straight from objects would turn a number that is too large into infinity.
        with np.errstate(over="raise"):
            return elements.astype(np.float64).astype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if elements.min(initial=0) < limits.min or elements.max(initial=0) > limits.max:
            raise OverflowError
    return elements.astype(dtype)


def _shaped(what: str, elements: Array, shape: list[int]) -> Array:
    try:
        return elements.reshape(shape)
    except ValueError:
        # Only an empty tensor gets this far with such extents.
        raise RequestError(f"{what} has the shape {shape}, which is too large") from None


def _split_strings(what: str, data: memoryview, count: int) -> list[bytes]:
    texts: list[bytes] = []
    end = 0
    while len(texts) < count and end + _LENGTH.size <= len(data):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(data, end)[0]
        texts.append(bytes(data[start:end]))
    if len(texts) != count or end != len(data):
        form = f"{count} strings, each after its length in 4 bytes"
        raise RequestError(f"the {len(data)} bytes of {what} are not {form}")
    return texts
