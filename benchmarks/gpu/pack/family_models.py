"""Makes the model of a kernel family. The expected outputs are the interpreter's."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from benchmarks.commands import output_of
from benchmarks.gpu.kernel_families import Family
from benchmarks.gpu.pack.data_sets import DataSet, write_facts
from benchmarks.gpu.pack.device import Array

HEADER = '<ir_version: 10, opset_import: ["" : 20, "com.microsoft" : 1]>'


def seeded(port: onnx.ValueInfoProto, size: int, random: np.random.Generator) -> Array:
    tensor = port.type.tensor_type
    shape = [size if axis.dim_param else axis.dim_value for axis in tensor.shape.dim]
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    if dtype.kind == "f":
        return np.asarray(random.uniform(-1, 1, shape), dtype)
    return np.asarray(random.integers(0, 256 if dtype.itemsize == 1 else 100, shape)).astype(dtype)


def make(family: Family, modelc: Path, folder: Path) -> None:
    model = onnx.parser.parse_model(f"{HEADER} g {family.graph}")
    random, file = np.random.default_rng(0), folder / "model.onnx"
    weights = [port for port in model.graph.input if port.name.startswith("w")]
    ports = [port for port in model.graph.input if port not in weights]
    for port in weights:
        weight = onnx.numpy_helper.from_array(seeded(port, 0, random), port.name)
        model.graph.initializer.append(weight)
    onnx.save(model, file)
    for index, size in enumerate(family.sizes):
        data = folder / f"data_{index}"
        DataSet([seeded(port, size, random) for port in ports], []).save(data)
        inputs = [f"--input={port.name}={data}/input_{i}.npy" for i, port in enumerate(ports)]
        output_of(modelc, "run", file, *inputs, "--output-dir", data)
    write_facts(
        folder, limit=family.limit, options=family.options, bandwidth_rows=family.bandwidth_rows
    )
