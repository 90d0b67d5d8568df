"""Quantizes a network into the QDQ form, with the settings and limit of models/export_int8.py."""

from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from benchmarks.gpu.pack.data_sets import read_data_sets, write_facts
from benchmarks.models.reference import Reference, Tensors, largest_error

CALIBRATION_IMAGES = 4
MOST_DISTANCE = 1.5


class RandomImages(quantization.CalibrationDataReader):
    def __init__(self, shape: tuple[int, ...]) -> None:
        random = np.random.default_rng(0)
        self.images = iter(random.standard_normal((CALIBRATION_IMAGES, *shape), np.float32))

    def get_next(self) -> Tensors | None:
        return next(({"image": image} for image in self.images), None)


def make(original: Path, folder: Path) -> None:
    (data,), file = read_data_sets(original), folder / "model.onnx"
    model = onnx.load(original / "model.onnx")
    # The quantizer transposes some weights, and then trips over their recorded shapes.
    del model.graph.value_info[:]
    onnx.save(model, folder / "float.onnx")
    quantization.quantize_static(
        folder / "float.onnx",
        file,
        RandomImages(data.inputs[0].shape),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    data.save(folder / "data_0")
    theirs = Reference(file).run({"image": data.inputs[0]})
    write_facts(folder, limit=MOST_DISTANCE * largest_error([*theirs.values()], data.outputs))
