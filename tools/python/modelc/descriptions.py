"""A model's ports and metadata in ONNX Runtime's terms, from its graph JSON."""

import re
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

_ONNX_TYPES = {"float32": "float", "float64": "double"}
# ONNX Runtime's version for a model that states none.
_NO_VERSION = 2**63 - 1


@dataclass(frozen=True)
class NodeArg:
    """An input or an output."""

    name: str
    # Such as "tensor(float)".
    type: str
    # A dynamic extent is the name of a dimension, or None.
    shape: list[int | str | None] = field(hash=False)


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = _NO_VERSION
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


def metadata_of(graph: Json) -> ModelMetadata:
    stated = graph.get("model", {})
    names = ("producer_name", "graph_name", "domain", "description", "graph_description")
    return ModelMetadata(
        **{name: stated.get(name, "") for name in names},
        version=_NO_VERSION if stated.get("version") is None else stated["version"],
        custom_metadata_map=graph.get("metadata", {}),
    )


def _is_named_by_compiler(port: Json, axis: int) -> bool:
    """It calls an axis that the model leaves unnamed INPUT_dimAXIS, spelled as in C."""
    identifier = re.sub(rb"\W", b"_", port["name"].encode()).decode()
    return re.fullmatch(f"_?{identifier}_dim{axis}_*", port["shape"][axis]) is not None


def node_args_of(graph: Json, side: str) -> list[NodeArg]:
    """`side` is "inputs" or "outputs"."""
    named = {dimension["name"] for dimension in graph["dimensions"]} - {
        extent
        for port in graph["inputs"]
        for axis, extent in enumerate(port["shape"])
        if isinstance(extent, str) and _is_named_by_compiler(port, axis)
    }
    return [_node_arg(port, named) for port in graph[side]]


def _node_arg(port: Json, named: set[str]) -> NodeArg:
    if "labels" in port:
        key = "string" if any(isinstance(label, str) for label in port["labels"]) else "int64"
        return NodeArg(port["name"], f"seq(map({key},tensor(float)))", [])
    shape = [n if isinstance(n, int) or n in named else None for n in port["shape"]]
    if port.get("is_string"):
        return NodeArg(port["name"], "tensor(string)", shape[:-1])
    element = _ONNX_TYPES.get(port["dtype"], port["dtype"].replace("_", ""))
    return NodeArg(port["name"], f"tensor({element})", shape)
