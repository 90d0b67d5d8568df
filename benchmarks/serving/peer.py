"""ONNX Runtime, as the model that a replica runs."""

from pathlib import Path

import onnxruntime

from benchmarks.serving.clients import Array


class OnnxRuntimeModel:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._names = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: dict[str, Array], *, timeout: float | None = None) -> dict[str, Array]:
        return dict(zip(self._names, self._session.run(None, inputs), strict=True))
