"""Between arrays of strings and a library's form of them: UTF-8 along one more axis, padded with
zeros."""

from typing import Any

import numpy as np

from modelc.ports import Port
from modelc.tensors import Array

# Strings are padded to a multiple of this many bytes, so that runs on short strings of different
# lengths have the same shapes and share one prepared run.
_WIDTH_STEP = 16


def encode(port: Port, value: Any) -> Array:
    """Takes any array or nested list of strings. What is in the library's form is left alone."""
    # NumPy would turn a list's None into "None" if it could choose the type.
    array = value if isinstance(value, np.ndarray) else np.array(value, object)
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "OUST":
        raise TypeError(f"'{port.name}' takes strings, not {array.dtype}")
    if array.ndim != len(port.shape):
        shapes = f"{list(port.shape)}, not {list(array.shape)}"
        raise ValueError(f"'{port.name}' takes strings of the shape {shapes}")
    texts = _utf8_of_all(port.name, array.ravel().tolist())
    width = _width(port, max(map(len, texts), default=0))
    if width == 0:
        return np.empty((*array.shape, 0), np.uint8)
    return np.array(texts, f"S{width}").view(np.uint8).reshape(*array.shape, width)


def decode(padded: Array) -> Array:
    """A new array of `str` objects."""
    shape, width = padded.shape[:-1], padded.shape[-1]
    if padded.size == 0:
        return np.full(shape, "", object)
    texts = padded.view(f"S{width}").ravel().tolist()
    return np.array([text.decode("utf-8", "surrogateescape") for text in texts], object).reshape(
        shape
    )


def _width(port: Port, longest: int) -> int:
    least, most = port._widths[0], port._widths[-1]
    if longest > most:
        raise ValueError(f"'{port.name}' takes strings of at most {most} bytes, not {longest}")
    return min(max(longest + -longest % _WIDTH_STEP, _WIDTH_STEP, least), most)


def _utf8_of_all(name: str, items: list[Any]) -> list[bytes]:
    try:
        # Encodes and checks them all at once. A NUL in one of them makes a part too many.
        texts = "\0".join(items).encode().split(b"\0")
        if len(texts) == len(items):
            return texts
    except (TypeError, UnicodeEncodeError):
        pass
    return [_utf8(f"element {index} of '{name}'", item) for index, item in enumerate(items)]


def _utf8(what: str, item: Any) -> bytes:
    if not isinstance(item, str | bytes):
        advice = "replace a missing value with the text that the model knows it by"
        raise TypeError(f"{what} is {item!r}, not a string; {advice}")
    try:
        text = item.encode(errors="surrogateescape") if isinstance(item, str) else item
    except UnicodeEncodeError:
        raise ValueError(f"{what} has a lone surrogate, which UTF-8 cannot hold") from None
    if b"\0" in text:
        raise ValueError(f"{what} has a NUL character, which a model would take for its end")
    return text
