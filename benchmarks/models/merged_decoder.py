"""Optimum's decoder_model_merged.onnx, whose If has a branch for an empty cache and a full one."""

import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.models.case import Case
from benchmarks.models.generation import generate, next_token
from benchmarks.models.published_files import run_exporter
from benchmarks.models.reference import Array, Reference, Tensors

# Each step's data set holds the encoder's whole cache, which is 20 MB for Whisper.
STEPS = 5


def export(name: str, task: str, encoder_inputs: Tensors, folder: Path) -> Array:
    """Writes folder/model.onnx with Optimum's own command. Returns what the encoder computes."""
    folder.mkdir()
    with tempfile.TemporaryDirectory(dir=folder) as exported:
        options = [f"--model={name}", f"--task={task}-with-past"]
        run_exporter("-m", "optimum.exporters.onnx", *options, exported)
        Path(exported, "decoder_model_merged.onnx").rename(folder / "model.onnx")
        encoder = Reference(Path(exported, "encoder_model.onnx"))
        return encoder.run(encoder_inputs)["last_hidden_state"]


def record(folder: Path, prompt: Tensors, decode: Callable[[list[int]], str]) -> None:
    """Starts as transformers.js does: both caches have a length of 0."""
    reference, indices = Reference(folder / "model.onnx"), count()
    empty_cache = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        for port in reference.session.get_inputs()
        if port.name.startswith("past_")
    }

    def step(inputs: Tensors) -> list[Array]:
        return list(reference.record(inputs, folder, next(indices)).values())

    first = prompt | empty_cache | {"use_cache_branch": np.array([False])}
    tokens = [next_token(outputs).item() for _, outputs in generate(step, first, STEPS)]
    Case("generate", note=repr(decode(tokens))).save(folder)
