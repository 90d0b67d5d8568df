"""ONNX Runtime as the reference: its outputs, and the data sets that hold them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]


class Reference:
    """By default without graph optimizations, so that it runs the operators as they are written."""

    def __init__(
        self, model: Path | bytes, *, optimize: bool = False, profile: Path | None = None
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        # Keeps the fused 8-bit kernels from saturating on x86 processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        if not optimize:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if profile:
            options.enable_profiling, options.profile_file_prefix = True, str(profile)
            # The profile would leave out the shapes of packed weights.
            options.add_session_config_entry("session.disable_prepacking", "1")
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, inputs: Tensors) -> Tensors:
        names = [port.name for port in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, inputs), strict=True))

    def record(self, inputs: Tensors, folder: Path, index: int) -> Tensors:
        """Runs the model and writes folder/test_data_set_INDEX."""
        inputs = {port.name: inputs[port.name] for port in self.session.get_inputs()}
        outputs = self.run(inputs)
        write_tensors(folder / f"test_data_set_{index}", "input", inputs)
        write_tensors(folder / f"test_data_set_{index}", "output", outputs)
        return outputs


def record(folder: Path, data_sets: list[Tensors]) -> None:
    """Writes the data sets of folder/model.onnx."""
    reference = Reference(folder / "model.onnx")
    for index, inputs in enumerate(data_sets):
        reference.record(inputs, folder, index)


def write_tensors(data: Path, kind: str, tensors: Tensors) -> None:
    data.mkdir(exist_ok=True)
    for index, (name, array) in enumerate(tensors.items()):
        tensor = onnx.numpy_helper.from_array(array, name)
        onnx.save_tensor(tensor, str(data / f"{kind}_{index}.pb"))


def read_tensors(data: Path, kind: str) -> Tensors:
    count = len(list(data.glob(f"{kind}_*.pb")))
    tensors = [onnx.load_tensor(str(data / f"{kind}_{index}.pb")) for index in range(count)]
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def relative_l2(actual: Array, expected: Array) -> float:
    """Infinite if the shapes differ or either side has a NaN."""
    if actual.shape != expected.shape:
        return float("inf")
    exact = expected.astype(np.float64)
    error = np.linalg.norm(actual - exact) / max(float(np.linalg.norm(exact)), 1e-30)
    return float("inf") if np.isnan(error) else float(error)


def largest_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    return max(relative_l2(a, e) for a, e in zip(actual, expected, strict=True))
