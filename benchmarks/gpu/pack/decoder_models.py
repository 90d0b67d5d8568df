"""Makes a random Llama in the form that onnxruntime-genai's builder gives it for CUDA.

The builder is not on the machine. Each layer is written as nodes and at once computed with NumPy
in float32, which gives the expected logits and lets its wide weights go.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from benchmarks.generation.feeds import GENERATING
from benchmarks.gpu.pack.data_sets import DataSet, write_facts
from benchmarks.gpu.pack.device import Array

BLOCK, ZERO_POINT = 32, 8
# Of a uniform 4-bit integer.
DEVIATION = 4.6
EPSILON, ROTARY_BASE = 1e-5, 500_000
# A layer rounds about a dozen tensors to float16, and independent errors add in squares. The limit
# is twice what that gives for 16 layers.
LIMIT = 2 * 2.0**-11 * (12 * 16) ** 0.5


@dataclass(frozen=True)
class Sizes:
    layers: int
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    vocabulary: int
    # Decoding is timed for `steps` tokens after a prompt of each length.
    prompts: tuple[int, ...]
    steps: int
    head: int = 64


# Llama 3.2 1B.
BILLION = Sizes(16, 2048, 8192, 32, 8, 128_256, prompts=(16, 1000), steps=32)
TINY = Sizes(2, 128, 256, 2, 1, 512, prompts=(3, 20), steps=2)


@dataclass(frozen=True)
class Value:
    """A tensor of the graph, with a row of its expected contents for each token."""

    name: str
    rows: Array


@dataclass(frozen=True)
class Matrix:
    """The initializers that hold it, and its [N,K] values."""

    names: list[str]
    values: Array


class Decoder:
    def __init__(self, sizes: Sizes, is_int4: bool, length: int) -> None:
        self.sizes, self.is_int4, self.random = sizes, is_int4, np.random.default_rng(0)
        self.model = helper.make_model(
            helper.make_graph([], "decoder", [], []),
            ir_version=10,
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        )
        self.graph = self.model.graph
        # The weights that each step reads whole.
        self.streamed_bytes = 0
        angles = np.outer(range(length), ROTARY_BASE ** -np.linspace(0, 1, sizes.head // 2, False))
        self.cos, self.sin = np.cos(angles).astype("float16"), np.sin(angles).astype("float16")
        self.rotation = [self.constant(self.cos), self.constant(self.sin)]

        for name, axis in (("input_ids", "sequence"), ("attention_mask", "total_sequence")):
            shape = ["batch_size", f"{axis}_length"]
            self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, shape))
        one = self.constant(np.array([1]))
        counts = self.node("ReduceSum", ["attention_mask", one], keepdims=0)
        mask_shape = self.node("Shape", ["attention_mask"])
        total = self.node("Gather", [mask_shape, self.constant(np.array(1))])
        lengths = (self.node("Sub", [counts, one]), total)
        self.lengths = [self.node("Cast", [x], to=TensorProto.INT32) for x in lengths]

    def constant(self, array: Array) -> str:
        name = f"constant{len(self.graph.initializer)}"
        self.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return name

    def node(self, op: str, inputs: list[str], *more_outputs: str, **attributes: object) -> str:
        domain, _, op = op.rpartition(".")
        name = f"{op}{len(self.graph.node)}"
        outputs = [name, *more_outputs]
        self.graph.node.append(
            helper.make_node(op, inputs, outputs, name, None, domain, **attributes)
        )
        return name

    def matrix(self, n: int, k: int) -> Matrix:
        """Its products keep the scale of their inputs."""
        if not self.is_int4:
            uniform = self.random.random((k, n), np.float32) - 0.5
            weights = (uniform * (12 / k) ** 0.5).astype("float16")
            self.streamed_bytes += weights.nbytes
            return Matrix([self.constant(weights)], weights.astype("float32").T)
        packed = self.random.integers(0, 256, (n, k // BLOCK, BLOCK // 2), np.uint8)
        # Scales of either sign cancel the integers' mean of -0.5.
        normal = self.random.standard_normal((n, k // BLOCK), np.float32)
        scales = (normal / (DEVIATION * k**0.5)).astype("float16")
        self.streamed_bytes += packed.nbytes + scales.nbytes
        integers = np.stack([packed & 15, packed >> 4], -1).reshape(n, -1, BLOCK)
        values = (integers.astype("float32") - ZERO_POINT) * scales.astype("float32")[..., None]
        return Matrix([self.constant(packed), self.constant(scales)], values.reshape(n, k))

    def multiply(self, x: Value, matrix: Matrix) -> Value:
        (n, k), inputs = matrix.values.shape, [x.name, *matrix.names]
        if self.is_int4:
            name = self.node(
                "com.microsoft.MatMulNBits", inputs, K=k, N=n, bits=4, block_size=BLOCK
            )
        else:
            name = self.node("MatMul", inputs)
        return Value(name, x.rows @ matrix.values.T)

    def project(self, x: Value, width: int) -> Value:
        return self.multiply(x, self.matrix(width, x.rows.shape[1]))

    def embed(self, tokens: Array, head: Matrix) -> Value:
        """The embeddings are the head's weights."""
        if self.is_int4:
            shape = self.constant(np.array([self.sizes.vocabulary, self.sizes.hidden // 2]))
            inputs = [self.node("Reshape", [head.names[0], shape]), "input_ids", head.names[1]]
            op = "com.microsoft.GatherBlockQuantized"
            name = self.node(op, inputs, bits=4, block_size=BLOCK, gather_axis=0, quantize_axis=1)
        else:
            name = self.node("Gather", [self.constant(head.values.astype("float16")), "input_ids"])
        return Value(name, head.values[tokens])

    def normalize(self, x: Value, update: Value | None = None) -> tuple[Value, Value]:
        """Returns the RMS norm of x + update, and that sum."""
        gains = self.random.uniform(0.8, 1.2, self.sizes.hidden).astype("float16")
        if update:
            inputs = [x.name, update.name, self.constant(gains)]
            x = Value(f"{update.name}.sum", x.rows + update.rows)
            op = "com.microsoft.SkipSimplifiedLayerNormalization"
            name = self.node(op, inputs, "", "", x.name, epsilon=EPSILON)
        else:
            inputs = [x.name, self.constant(gains)]
            name = self.node("SimplifiedLayerNormalization", inputs, epsilon=EPSILON, axis=-1)
        return Value(
            name, x.rows / np.sqrt((x.rows**2).mean(1, keepdims=True) + EPSILON) * gains
        ), x

    def rotated(self, heads: Array) -> Array:
        a, b = np.split(heads, 2, -1)
        return np.concatenate([a * self.cos - b * self.sin, b * self.cos + a * self.sin], -1)

    def attend(self, qkv: Value, layer: int) -> Value:
        sizes, length = self.sizes, len(qkv.rows)
        past = [f"past_key_values.{layer}.{part}" for part in ("key", "value")]
        present = [f"present.{layer}.{part}" for part in ("key", "value")]
        sides = ((self.graph.input, past, "past"), (self.graph.output, present, "total"))
        for ports, names, axis in sides:
            shape = ["batch_size", sizes.kv_heads, f"{axis}_sequence_length", sizes.head]
            ports.extend(
                helper.make_tensor_value_info(x, TensorProto.FLOAT16, shape) for x in names
            )
        inputs = [qkv.name, "", "", *past, *self.lengths, *self.rotation]
        settings = {"num_heads": sizes.heads, "kv_num_heads": sizes.kv_heads, "do_rotary": 1}
        name = self.node("com.microsoft.GroupQueryAttention", inputs, *present, **settings)

        heads = qkv.rows.reshape(length, -1, sizes.head).swapaxes(0, 1)
        q, k, v = np.split(heads, [sizes.heads, sizes.heads + sizes.kv_heads])
        k, v = (x.repeat(sizes.heads // sizes.kv_heads, 0) for x in (self.rotated(k), v))
        scores = self.rotated(q) @ k.swapaxes(1, 2) / sizes.head**0.5
        weights = np.exp(scores) * np.tri(length, dtype="float32")
        mixed = weights @ v / weights.sum(2, keepdims=True)
        return Value(name, mixed.swapaxes(0, 1).reshape(length, -1))

    def feed_forward(self, x: Value) -> Value:
        gate, up = (self.project(x, self.sizes.intermediate) for _ in range(2))
        silu = self.node("Mul", [gate.name, self.node("Sigmoid", [gate.name])])
        rows = gate.rows / (1 + np.exp(-gate.rows)) * up.rows
        return self.project(Value(self.node("Mul", [silu, up.name]), rows), self.sizes.hidden)

    def logits(self, tokens: Array) -> Array:
        """Writes the whole graph."""
        sizes = self.sizes
        head = self.matrix(sizes.vocabulary, sizes.hidden)
        x, residual = self.normalize(self.embed(tokens, head))
        for layer in range(sizes.layers):
            qkv = self.project(x, (sizes.heads + 2 * sizes.kv_heads) * sizes.head)
            x, residual = self.normalize(
                residual, self.project(self.attend(qkv, layer), sizes.hidden)
            )
            x, residual = self.normalize(residual, self.feed_forward(x))
        logits = self.multiply(x, head)
        self.graph.node[-1].output[0] = "logits"
        shape = ["batch_size", "sequence_length", sizes.vocabulary]
        self.graph.output.append(
            helper.make_tensor_value_info("logits", TensorProto.FLOAT16, shape)
        )
        return logits.rows


def make(name: str, folder: Path) -> None:
    """A data set has a prompt and the tokens after it, and the logits from the prompt's end on."""
    sizes = TINY if name.startswith("tiny") else BILLION
    length = max(sizes.prompts) + sizes.steps
    decoder = Decoder(sizes, name.endswith("int4"), length)
    tokens = decoder.random.integers(0, sizes.vocabulary, length)
    logits = decoder.logits(tokens)
    for index, prompt in enumerate(sizes.prompts):
        end = prompt + sizes.steps
        data = DataSet([tokens[:prompt], tokens[prompt:end]], [logits[prompt - 1 : end]])
        data.save(folder / f"data_{index}")
    file = folder / "model.onnx"
    onnx.save(decoder.model, file, save_as_external_data=True, location="model.onnx.data")
    write_facts(
        folder,
        limit=LIMIT,
        options=GENERATING,
        streamed_bytes=decoder.streamed_bytes,
        position_bytes=2 * sizes.layers * sizes.kv_heads * sizes.head * np.float16().itemsize,
    )
