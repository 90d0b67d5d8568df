"""make_model.py MODEL.onnx INPUTS.raw writes MLPerf Tiny's keyword spotter, DS-CNN, in int8.

It has that network's layers and the form that a converter gives its TensorFlow Lite file. The
weights are seeded, not trained, and the inputs are noise.
"""

import sys
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

# 49 frames of 10 cepstral coefficients; ten words, silence and anything else.
FRAMES, COEFFICIENTS, CHANNELS, CLASSES = 49, 10, 64, 12
INPUT_SCALE = 1 / 128
SAMPLES = 16

Array = NDArray[Any]


def make_features(random: np.random.Generator) -> Array:
    """Each sample has a spectrum of its own."""
    means = random.uniform(-0.7, 0.7, (SAMPLES, 1, 1, COEFFICIENTS))
    return means + random.uniform(-0.25, 0.25, (SAMPLES, 1, FRAMES, COEFFICIENTS))


class Network:
    """Adds layers in QDQ form, and calibrates each on what the last one gave for some samples."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}
        self.samples = make_features(self.random)
        self.scale = INPUT_SCALE
        shape = self.constant(np.array([1, 1, FRAMES, COEFFICIENTS]))
        image = self.node("Reshape", "features", shape)
        self.last = self.node("DequantizeLinear", image, *self.parameters(INPUT_SCALE, 0))

    def constant(self, values: Array) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants[name] = values
        return name

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def parameters(self, scale: float, zero_point: int) -> list[str]:
        return [self.constant(np.array(scale, "f")), self.constant(np.array(zero_point, "i1"))]

    def quantized(self, values: Array, scales: Array, dtype: str) -> str:
        """With a scale for each output channel."""
        numbers = np.rint(values.T / scales).T.astype(dtype)
        inputs = numbers, scales.astype("f"), np.zeros(len(scales), dtype)
        return self.node("DequantizeLinear", *map(self.constant, inputs), axis=0)

    def requantize(self, name: str) -> None:
        low, high = min(self.samples.min(), 0), self.samples.max()
        self.scale = (high - low) / 255
        parameters = self.parameters(self.scale, round(-128 - low / self.scale))
        stored = self.node("QuantizeLinear", name, *parameters)
        self.last = self.node("DequantizeLinear", stored, *parameters)

    def layer(self, op: str, shape: tuple[int, ...], **attributes: Any) -> None:
        weights = self.random.normal(size=shape)
        evaluator = ReferenceEvaluator(helper.make_node(op, ["x", "w"], ["y"], **attributes))
        sums = np.array(evaluator.run(None, {"x": self.samples, "w": weights}))[0].swapaxes(1, -1)
        # As a BatchNormalization leaves them once it is folded in.
        mean, deviation = (f(sums.reshape(-1, shape[0]), axis=0) for f in (np.mean, np.std))
        weights, bias = (weights.T / deviation).T, -mean / deviation
        self.samples = (sums / deviation + bias).swapaxes(1, -1)

        scales = np.abs(weights).reshape(shape[0], -1).max(axis=1) / 127
        operands = (
            self.quantized(weights, scales, "i1"),
            self.quantized(bias, scales * self.scale, "i4"),
        )
        result = self.node(op, self.last, *operands, **attributes)
        if op == "Conv":
            self.samples, result = np.maximum(self.samples, 0), self.node("Relu", result)
        self.requantize(result)

    def pool(self) -> None:
        pooled = self.node("AveragePool", self.last, kernel_shape=self.samples.shape[2:])
        self.samples = self.samples.mean(axis=(2, 3))
        self.requantize(self.node("Flatten", pooled))


def make_model() -> onnx.ModelProto:
    net = Network()
    net.layer("Conv", (CHANNELS, 1, 10, 4), strides=[2, 2], pads=[4, 1, 5, 1])
    for _ in range(4):
        net.layer("Conv", (CHANNELS, 1, 3, 3), group=CHANNELS, pads=[1, 1, 1, 1])
        net.layer("Conv", (CHANNELS, CHANNELS, 1, 1))
    net.pool()
    net.layer("Gemm", (CLASSES, CHANNELS), transB=1)
    net.node("QuantizeLinear", net.node("Softmax", net.last), *net.parameters(1 / 256, -128))
    net.nodes[-1].output[0] = "scores"

    int8 = onnx.TensorProto.INT8
    graph = helper.make_graph(
        net.nodes,
        "ds_cnn",
        [helper.make_tensor_value_info("features", int8, [1, FRAMES, COEFFICIENTS, 1])],
        [helper.make_tensor_value_info("scores", int8, [1, CLASSES])],
        [numpy_helper.from_array(values, name) for name, values in net.constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    onnx.save(make_model(), sys.argv[1])
    np.rint(make_features(np.random.default_rng(1)) / INPUT_SCALE).astype("i1").tofile(sys.argv[2])
