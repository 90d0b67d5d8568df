"""Makes models of independent matrix products, whose tuning gives the tile model its data."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from benchmarks.gpu.pack.data_sets import write_facts

# M, N and K. Within a model M and K tell them apart, since `tune` names a kernel by its input.
TRANSFORMER = [(128, 2304, 768), (256, 768, 768), (197, 3072, 768), (128, 768, 3072)]
TRANSFORMER += [(128, 384, 1536), (197, 768, 3072), (384, 2304, 768), (16, 4096, 2048)]
CONVOLUTION = [(3136, 64, 576), (3136, 256, 64), (784, 128, 1152), (784, 512, 128)]
CONVOLUTION += [(196, 256, 2304), (196, 1024, 256), (49, 512, 4608), (49, 2048, 512)]
LARGE = [(1024, 1024, 1024), (1500, 1536, 384), (512, 768, 3072), (2048, 2048, 2048)]
SHAPES = {
    "products_transformer": ("float16", TRANSFORMER),
    "products_convolution": ("float16", CONVOLUTION),
    "products_large": ("float16", LARGE),
    "products_float32": ("float32", TRANSFORMER[::2] + CONVOLUTION[::2]),
    "tiny_products": ("float16", [(48, 64, 256), (64, 1024, 768)]),
    "tiny_products_float32": ("float32", [(48, 64, 64)]),
}


def product_of(name: str, kernel: str) -> list[int]:
    """The bits of an element, M, N and K, for a kernel as `tune` describes it."""
    dtype, shapes = SHAPES[name]
    for m, n, k in shapes:
        if f"{dtype}[{m},{k}] to " in kernel:
            return [8 * np.dtype(dtype).itemsize, m, n, k]
    raise ValueError(f"{name} has no product that is '{kernel}'")


def make(name: str, folder: Path) -> None:
    (dtype, shapes), random = SHAPES[name], np.random.default_rng(0)
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph([], name, [], [])
    for index, (m, n, k) in enumerate(shapes):
        x, w, y = (f"{tensor}{index}" for tensor in "xwy")
        weights = (random.uniform(-1, 1, (k, n)) / k**0.5).astype(dtype)
        graph.initializer.append(onnx.numpy_helper.from_array(weights, w))
        graph.input.append(helper.make_tensor_value_info(x, element, [m, k]))
        graph.output.append(helper.make_tensor_value_info(y, element, [m, n]))
        graph.node.append(helper.make_node("MatMul", [x, w], [y]))
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
    onnx.save(model, folder / "model.onnx")
    write_facts(folder)
