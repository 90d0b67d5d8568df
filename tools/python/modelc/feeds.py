"""Between what ONNX Runtime's callers pass and expect, and a model's tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from modelc.ports import Port
from modelc.tensors import is_foreign, is_on_gpu


def _tensor_for(port: Port, value: Any) -> Any:
    """What has no element type of its own takes the port's. An array is never cast."""
    if value is None:
        raise TypeError(f"input '{port.name}' is None")
    if port.is_string or port.dtype is None or isinstance(value, np.ndarray | np.generic):
        return value
    try:
        if is_foreign(value):
            # As an array it may be strided.
            return value if is_on_gpu(value) else np.from_dlpack(value)
        return np.asarray(value, None if hasattr(value, "__array__") else port.dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"input '{port.name}' is no tensor of {port.dtype}: {error}") from None


def inputs_from(feed: Mapping[str, Any], ports: Mapping[str, Port]) -> dict[str, Any]:
    if feed.keys() != ports.keys():
        if missing := [name for name in ports if name not in feed]:
            raise ValueError(f"the inputs {missing} are missing from the feed, which has {[*feed]}")
        unknown = next(name for name in feed if name not in ports)
        raise ValueError(
            f"the model's inputs are {[*ports]}, not '{unknown}'; "
            "one that has an initializer is a constant without the compile option keep_input"
        )
    return {
        name: value if type(value) is np.ndarray else _tensor_for(ports[name], value)
        for name, value in feed.items()
    }


def result_from(port: Port, tensor: Any) -> Any:
    """A ZipMap's matrix becomes a list of dicts."""
    if port.labels is None:
        return tensor
    return [dict(zip(port.labels, row, strict=True)) for row in tensor.tolist()]
