"""How much of a model's matrix products and convolutions the tuned CPU schedules compute.

The graph JSON says which kernels compute a node. ONNX Runtime's profile gives the node's shapes,
so that sizes which depend on the data are known, and a branch that does not run is not counted.
"""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.commands import Library
from benchmarks.models.reference import Reference, read_tensors

Shape = list[int]
# The others are "map", "reduce" and "rows", which are the schedules for any loop nest.
TUNED_KERNEL = re.compile(r"((int8_)?(matmul|conv|winograd)|attention|windows)_\d+")


@dataclass(frozen=True)
class Work:
    # Of the multiplications. None if the model has no products.
    share: float | None
    # Names of nodes, the largest first.
    untuned: list[str]


def multiplications(op: str, inputs: list[Shape], output: Shape) -> int:
    """Zero unless it is a product. The quantized and fused operators go by their plain names."""
    if "Conv" in op:
        weights = next(shape for shape in inputs[1:] if len(shape) > 2)
        return math.prod(inputs[0] if op == "ConvTranspose" else output) * math.prod(weights[1:])
    if "MatMul" in op or "Gemm" in op:
        return math.prod(output) * inputs[0][-1]
    if "LSTM" in op:
        return math.prod(output) * 4 * (inputs[0][-1] + output[-1])
    if "Attention" in op:
        # The three projections, the scores and their mix.
        return math.prod(output) * (3 * inputs[0][-1] + 2 * inputs[0][-2])
    return 0


def multiplications_by_node(library: Library) -> Counter[str]:
    """Summed over the data sets."""
    reference = Reference(library.model.onnx_file, profile=library.path.with_suffix(""))
    for data in library.model.data_sets:
        reference.run(read_tensors(data, "input"))

    counts: Counter[str] = Counter()
    for event in json.loads(Path(reference.session.end_profiling()).read_text()):
        if event["name"].endswith("_kernel_time") and event["args"]["output_type_shape"]:
            inputs, outputs = (
                [shape for tensor in event["args"][key] for shape in tensor.values()]
                for key in ("input_type_shape", "output_type_shape")
            )
            node = event["name"].removesuffix("_kernel_time")
            counts[node] += multiplications(event["args"]["op_name"], inputs, outputs[0])
    return +counts


def tuned_nodes(graph: dict[str, Any]) -> set[str]:
    """By their own names. The graph JSON puts that of an If, a Loop or a Scan before them."""
    owners = {
        node
        for part in [*graph["partitions"], *graph["kernels"]]
        for node, op in zip(part["nodes"], part["ops"], strict=True)
        if op in ("If", "Loop", "Scan")
    }
    kernels = [kernel for kernel in graph["kernels"] if TUNED_KERNEL.fullmatch(kernel["name"])]
    nodes = {node for kernel in kernels for node in kernel["nodes"]}
    return nodes | {node.removeprefix(f"{owner}/") for node in nodes for owner in owners}


def tuned_work(library: Library) -> Work:
    tuned = tuned_nodes(library.graph)
    counts = multiplications_by_node(library)
    share = sum(counts[node] for node in tuned) / counts.total() if counts else None
    return Work(share, [node for node, _ in counts.most_common() if node not in tuned])
