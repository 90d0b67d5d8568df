"""What a library takes and gives, read without creating its model, which may need a GPU."""

import json
from dataclasses import dataclass
from pathlib import Path

from modelc import abi
from modelc.library import open_library
from modelc.ports import Port, describe_ports
from modelc.tensors import Array

Tensors = dict[str, Array]

# These take one scale from a whole tensor, and so from every row of a batch.
_DYNAMIC_QUANTIZERS = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}


@dataclass(frozen=True)
class Interface:
    inputs: list[Port]
    outputs: list[Port]
    # The extents that each dynamic dimension may have.
    dimensions: dict[str, range]
    uses_gpu: bool
    has_reduced_precision: bool
    quantizes_dynamically: bool


def read_interface(path: Path) -> Interface:
    """Refuses a library that cannot answer independent callers."""
    library = open_library(path.absolute())
    if library.has_state:
        raise ValueError(
            f"{path} keeps state, so one caller's inputs would change the next one's results; "
            "compile it without --state"
        )
    inputs, outputs = describe_ports(library, abi.INPUT), describe_ports(library, abi.OUTPUT)
    for port in inputs + outputs:
        if port.dtype is None:
            raise ValueError(f"{path}: '{port.name}' has a type that NumPy lacks")
    graph = json.loads(library.api.graph_json())
    operators = {op.rpartition(".")[2] for kernel in graph["kernels"] for op in kernel["ops"]}
    return Interface(
        inputs,
        outputs,
        {each["name"]: range(each["min"], each["max"] + 1) for each in graph["dimensions"]},
        uses_gpu=graph["target"] == "cuda",
        has_reduced_precision=graph.get("precision", "fp32") != "fp32",
        quantizes_dynamically=not _DYNAMIC_QUANTIZERS.isdisjoint(operators),
    )


def shape_text(port: Port) -> str:
    return f"[{', '.join(map(str, port.shape))}]"
