"""A converter's model with the inputs to run it on, and the case folder that holds them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from benchmarks.models.reference import Array, Reference, Tensors, write_tensors

LIGHTGBM_FILE, TREELITE_FILE = "lightgbm.txt", "treelite.bin"
# A score may be off by this much, and by this share of its size.
TOLERANCE = 1e-5


def zipmap_labels(model: onnx.ModelProto) -> dict[str, list[int | str]]:
    """By the name of the output."""
    return {
        node.output[0]: [*labels.ints, *(text.decode() for text in labels.strings)]
        for node in model.graph.node
        if node.op_type == "ZipMap"
        for labels in node.attribute
    }


@dataclass(frozen=True)
class Converted:
    model: onnx.ModelProto
    # In the order of the model's inputs.
    inputs: list[Array]
    # The same model for other engines, by the name of its file.
    files: dict[str, bytes] = field(default_factory=dict)
    # By name, the outputs that are taken from the fitted model instead of ONNX Runtime.
    exact: dict[str, Array] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        """The first data set has all the rows, and the second only the first row."""
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model, folder / "model.onnx")
        for name, contents in self.files.items():
            (folder / name).write_bytes(contents)
        reference = Reference(folder / "model.onnx")
        names = [port.name for port in self.model.graph.input]
        for index, rows in enumerate([slice(None), slice(1)]):
            inputs = {name: x[rows] for name, x in zip(names, self.inputs, strict=True)}
            outputs: Tensors = reference.run(inputs)
            for name, labels in zipmap_labels(self.model).items():
                matrix = [[row[label] for label in labels] for row in outputs[name]]
                outputs[name] = np.array(matrix, np.float32)
            outputs |= {name: values[rows] for name, values in self.exact.items()}
            write_tensors(folder / f"test_data_set_{index}", "input", inputs)
            write_tensors(folder / f"test_data_set_{index}", "output", outputs)
