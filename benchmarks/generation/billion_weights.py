"""A random int4 model with the shape of Llama 3.2 1B.

Quantizing that many weights would take minutes and gigabytes. So the builder converts a narrow
model, whose graph is then widened and given random packed weights.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.generation.families import Family
from benchmarks.generation.random_models import build_random

# No other axis has one of these extents.
HIDDEN, INTERMEDIATE, VOCABULARY = 160, 224, 416
WIDENED = {HIDDEN: 2048, INTERMEDIATE: 8192, VOCABULARY: 128_256}
NARROW = {
    "hidden_size": HIDDEN,
    "intermediate_size": INTERMEDIATE,
    "vocab_size": VOCABULARY,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 64,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}
BLOCK = 32
# Of a uniform 4-bit integer.
DEVIATION = 4.6


def replace(tensor: onnx.TensorProto, value: object) -> None:
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(value), tensor.name))


def widen_product(
    node: onnx.NodeProto, weights: dict[str, onnx.TensorProto], random: np.random.Generator
) -> None:
    sizes = {attribute.name: attribute for attribute in node.attribute}
    for size in (sizes["K"], sizes["N"]):
        size.i = WIDENED.get(size.i, size.i)
    k, n = sizes["K"].i, sizes["N"].i
    packed = random.integers(0, 256, (n, k // BLOCK, BLOCK // 2), np.uint8)
    # The builder's scales have either sign, which here cancels the integers' mean of -0.5.
    scales = random.standard_normal((n, k // BLOCK), np.float32) / (DEVIATION * k**0.5)
    replace(weights[node.input[1]], packed)
    replace(weights[node.input[2]], scales)


def widen(graph: onnx.GraphProto) -> None:
    random = np.random.default_rng(0)
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for tensor in weights.values():
        if tensor.dims == [HIDDEN]:
            replace(tensor, np.ones(WIDENED[HIDDEN], np.float32))
    for node in graph.node:
        if node.op_type == "MatMulNBits":
            widen_product(node, weights, random)
        elif node.op_type == "Constant":
            # The shape in which the embedding reads the head's weights.
            value = node.attribute[0].t
            if numpy_helper.to_array(value).tolist() == [VOCABULARY, HIDDEN // 2]:
                replace(value, [WIDENED[VOCABULARY], WIDENED[HIDDEN] // 2])
    graph.output[0].type.tensor_type.shape.dim[-1].dim_value = WIDENED[VOCABULARY]
    del graph.value_info[:]


def write_billion(folder: Path) -> None:
    build_random(Family("llama", NARROW), "int4", folder)
    model = onnx.load(folder / "model.onnx")
    widen(model.graph)
    # Saving would append to it.
    (folder / "model.onnx.data").unlink()
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
