"""The messages of the Open Inference Protocol (KServe v2), with the binary tensor extension."""

import json
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from modelc.ports import Port
from modelc.serve import wire
from modelc.serve.errors import RequestError, too_large
from modelc.tensors import Array
from modelc.workers.interface import Interface, Tensors, shape_text

Json = dict[str, Any]
T = TypeVar("T")

# A server has one model, with one version.
VERSION = "1"
# Parameters of Triton's extensions. Ignoring one would answer a question that was not asked.
_UNSUPPORTED = ("classification", "sequence_id", "shared_memory_region")
_TYPE_NAMES = {
    bool: "true or false",
    int: "an integer",
    str: "a string",
    list: "an array",
    dict: "an object",
}
# A dynamic axis of a library is never longer.
_MOST_EXTENT = 2**31 - 1


@dataclass(frozen=True)
class InferenceRequest:
    id: str | None
    inputs: Tensors
    # The outputs to send, and for each whether as binary data.
    outputs: dict[str, bool]


def model_metadata(name: str, interface: Interface) -> Json:
    return {
        "name": name,
        "versions": [VERSION],
        "platform": "modelc",
        "inputs": [_port_metadata(port) for port in interface.inputs],
        "outputs": [_port_metadata(port) for port in interface.outputs],
    }


def decode_request(
    header: bytes, binary: memoryview, interface: Interface, most_bytes: int
) -> InferenceRequest:
    """`header` is the body's JSON, and `binary` what follows it."""
    try:
        request = json.loads(header)
    except (ValueError, RecursionError) as error:
        raise RequestError(f"the request is not valid JSON: {error}") from None
    if type(request) is not dict:
        raise RequestError("the request must be a JSON object")
    return InferenceRequest(
        _optional("the request", request, "id", str),
        _decode_inputs(request, binary, interface.inputs, most_bytes),
        _requested_outputs(request, interface.outputs),
    )


def encode_response(
    model_name: str, request: InferenceRequest, results: Tensors
) -> tuple[Json, list[bytes]]:
    """The JSON, and the binary data that follow it."""
    outputs, binary = [], []
    for name, is_binary in request.outputs.items():
        array = results[name]
        output: Json = {
            "name": name,
            "datatype": wire.datatype_of(array.dtype),
            "shape": array.shape,
        }
        if is_binary:
            binary.append(wire.to_bytes(array))
            output["parameters"] = {"binary_data_size": len(binary[-1])}
        else:
            output["data"] = wire.to_json(f"output '{name}'", array)
        outputs.append(output)
    echo = {} if request.id is None else {"id": request.id}
    return {"model_name": model_name, "model_version": VERSION, **echo, "outputs": outputs}, binary


def longest_string(array: Array) -> int:
    return max(map(len, array.ravel()), default=0) if array.dtype.kind == "O" else 0


def _port_metadata(port: Port) -> Json:
    labels = {} if port.labels is None else {"labels": port.labels}
    return {
        "name": port.name,
        "datatype": wire.datatype_of(np.dtype(port.dtype)),
        "shape": [extent if isinstance(extent, int) else -1 for extent in port.shape],
        **labels,
    }


def _optional(what: str, fields: Json, key: str, kind: type[T]) -> T | None:
    value = fields.get(key)
    if value is None or type(value) is kind:
        return value
    raise RequestError(f"'{key}' of {what} must be {_TYPE_NAMES[kind]}")


def _required(what: str, fields: Json, key: str, kind: type[T]) -> T:
    value = _optional(what, fields, key, kind)
    if value is None:
        raise RequestError(f"{what} lacks '{key}'")
    return value


def _parameter(what: str, fields: Json, key: str, kind: type[T]) -> T | None:
    parameters = _optional(what, fields, "parameters", dict) or {}
    for unsupported in _UNSUPPORTED:
        if parameters.get(unsupported):
            raise RequestError(f"the parameter '{unsupported}' of {what} is not supported")
    return _optional(what, parameters, key, kind)


def _by_name(side: str, entries: list[Any], ports: list[Port]) -> dict[str, Json]:
    names, found = [port.name for port in ports], {}
    for entry in entries:
        if type(entry) is not dict:
            raise RequestError(f"each {side} must be a JSON object")
        name = _required(f"an {side}", entry, "name", str)
        if name not in names:
            raise RequestError(f"the model has no {side} '{name}'; it has {names}")
        if name in found:
            raise RequestError(f"the request has {side} '{name}' twice")
        found[name] = entry
    return found


def _decode_inputs(
    request: Json, binary: memoryview, ports: list[Port], most_bytes: int
) -> Tensors:
    entries = _by_name("input", _required("the request", request, "inputs", list), ports)
    if missing := [port.name for port in ports if port.name not in entries]:
        raise RequestError(f"the request lacks the inputs {missing}")
    port_named, inputs = {port.name: port for port in ports}, {}
    for name, entry in entries.items():
        what, port = f"input '{name}'", port_named[name]
        dtype, shape = _checked_type(what, entry, port), _checked_shape(what, entry, port)
        size = _parameter(what, entry, "binary_data_size", int)
        if size is None:
            array = wire.from_json(what, _required(what, entry, "data", list), dtype, shape)
        elif entry.get("data"):
            raise RequestError(f"{what} has both 'data' and 'binary_data_size'")
        elif not 0 <= size <= len(binary):
            left = f"the body has {len(binary)} bytes left for it"
            raise RequestError(f"{what} has a 'binary_data_size' of {size}, but {left}")
        else:
            array, binary = wire.from_bytes(what, binary[:size], dtype, shape), binary[size:]
        # A library pads each string to the longest, so a small body could fill the memory.
        if array.size * longest_string(array) > most_bytes:
            raise too_large(f"{what}, with each string padded to the longest,", most_bytes)
        inputs[name] = array
    if binary:
        raise RequestError(f"the body ends with {len(binary)} bytes that belong to no input")
    return inputs


def _checked_type(what: str, entry: Json, port: Port) -> "np.dtype[Any]":
    dtype = np.dtype(port.dtype)
    given, expected = _required(what, entry, "datatype", str), wire.datatype_of(dtype)
    if given != expected:
        raise RequestError(f"{what} has the datatype {given}, but the model takes {expected}")
    return dtype


def _checked_shape(what: str, entry: Json, port: Port) -> list[int]:
    """The library itself checks the bounds of dynamic axes, and that they agree."""
    shape: list[int] = _required(what, entry, "shape", list)
    if not all(type(extent) is int and 0 <= extent <= _MOST_EXTENT for extent in shape):
        raise RequestError(f"the shape of {what} must hold integers from 0 to {_MOST_EXTENT}")
    if len(shape) != len(port.shape) or any(
        isinstance(expected, int) and given != expected
        for given, expected in zip(shape, port.shape, strict=True)
    ):
        raise RequestError(f"{what} has the shape {shape}, but the model takes {shape_text(port)}")
    return shape


def _requested_outputs(request: Json, ports: list[Port]) -> dict[str, bool]:
    by_default = bool(_parameter("the request", request, "binary_data_output", bool))
    entries = _by_name("output", _optional("the request", request, "outputs", list) or [], ports)
    outputs = {}
    for name, entry in (entries or {port.name: {} for port in ports}).items():
        is_binary = _parameter(f"output '{name}'", entry, "binary_data", bool)
        outputs[name] = by_default if is_binary is None else is_binary
    return outputs
