"""Limits for models that compute in few bits, or amplify rounding. ../README.md says why."""

import math
from pathlib import Path

import numpy as np
import onnx

from benchmarks.models.case import FP32_LIMIT, Case
from benchmarks.models.reference import Reference, Tensors, largest_error

FP16_ROUNDING = 2.0**-11
# The spread is itself a sample of the noise, and modelc's distance is another.
SPREAD_MARGIN = 2


def nudged(file: Path, seed: int = 0) -> bytes:
    """The model with each of its float32 constants moved to a neighbouring float32."""
    model, random = onnx.load(file), np.random.default_rng(seed)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            values = onnx.numpy_helper.to_array(tensor)
            towards = random.choice(np.array([-np.inf, np.inf], np.float32), values.shape)
            # Whole numbers are exact, and may be exponents or sizes.
            moved = np.where(values == np.round(values), values, np.nextafter(values, towards))
            tensor.CopyFrom(onnx.numpy_helper.from_array(moved, tensor.name))
    return bytes(model.SerializeToString())


def spread_case(file: Path, data_sets: list[Tensors]) -> Case:
    """Limited by how far ONNX Runtime is from itself when only its float32 rounding changes."""
    plain, *others = Reference(file), Reference(file, optimize=True), Reference(nudged(file))
    spreads = []
    for inputs in data_sets:
        expected = list(plain.run(inputs).values())
        spreads.append(max(largest_error(list(o.run(inputs).values()), expected) for o in others))
    return Case(
        limit=max(FP32_LIMIT, SPREAD_MARGIN * max(spreads)),
        # On a small input, often no value crosses a rounding boundary. That is the sharper test.
        best_limit=FP32_LIMIT if min(spreads) < FP32_LIMIT else None,
        note=f"ORT differs from itself by {min(spreads):.1e} to {max(spreads):.1e}",
    )


def fp16_case(file: Path) -> Case:
    """Limited by one independent rounding for each float16 tensor that the model computes."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(file)).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    computed = [node.output[0] for node in graph.node if node.op_type != "Constant"]
    count = sum(types.get(name) == onnx.TensorProto.FLOAT16 for name in computed)
    return Case(limit=FP16_ROUNDING * math.sqrt(count), note=f"{count} float16 roundings")
