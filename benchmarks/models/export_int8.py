"""Quantizes four of the suite's networks with ONNX Runtime's tools, as their users do.

    export_int8.py OUT_DIR [NAME ...]

The expected outputs are the float model's. The limit is a multiple of ONNX Runtime's distance from
them, with its sums kept from saturating.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from benchmarks.models import export_command, suite
from benchmarks.models.case import Case
from benchmarks.models.published_vision import Calibration
from benchmarks.models.reference import (
    Reference,
    Tensors,
    largest_error,
    read_tensors,
    write_tensors,
)

CALIBRATION_IMAGES = 8
MOST_DISTANCE = 1.5


def per_channel_qdq(source: Path, file: Path, inputs: Tensors) -> None:
    random = np.random.default_rng(0)
    samples = [
        {name: random.standard_normal(image.shape, np.float32) for name, image in inputs.items()}
        for _ in range(CALIBRATION_IMAGES)
    ]
    quantization.quantize_static(
        source,
        file,
        Calibration(samples),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        # Both peers are at their fastest with these on x86.
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


def dynamic(source: Path, file: Path, _inputs: Tensors) -> None:
    quantization.quantize_dynamic(source, file)


def quantized(name: str, quantize: Callable[[Path, Path, Tensors], None], folder: Path) -> None:
    (original,) = suite.load(folder.parents[1], [name])
    inputs, expected = (read_tensors(original.timed_data, kind) for kind in ("input", "output"))
    file = folder / quantize.__name__ / "model.onnx"
    file.parent.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        model = onnx.load(original.onnx_file)
        # The quantizer transposes some weights, and then trips over their recorded shapes.
        del model.graph.value_info[:]
        onnx.save(model, Path(temporary, "float.onnx"))
        quantize(Path(temporary, "float.onnx"), file, inputs)
    write_tensors(file.parent / "test_data_set_0", "input", inputs)
    write_tensors(file.parent / "test_data_set_0", "output", expected)
    distance = largest_error([*Reference(file).run(inputs).values()], [*expected.values()])
    note = f"ORT is {distance:.1e} from the float model"
    Case(limit=MOST_DISTANCE * distance, note=note).save(file.parent)


METHODS = {
    "resnet50": per_channel_qdq,
    "mobilenet_v2": per_channel_qdq,
    "minilm_l6": dynamic,
    "bert_base": dynamic,
}

if __name__ == "__main__":
    export_command.main({name: partial(quantized, name, how) for name, how in METHODS.items()})
