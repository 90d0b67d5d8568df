"""Each engine as a decoder of one sequence. None is imported until it is used."""

import ctypes
import sys
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from benchmarks.generation.feeds import CAPACITY, Array, present_name, step_inputs, zero_cache

MASK = np.ones((1, CAPACITY), np.int64)


class Engine(Protocol):
    def feed(self, tokens: Array, start: int) -> Array:
        """Appends to the `start` positions in the cache. Returns the last token's logits."""

    def rewind(self, length: int) -> None:
        """Keeps that many positions."""


def load_library(file: Path, threads: int) -> Any:
    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/python"))
    import modelc

    return modelc.load(file, threads)


class Modelc:
    def __init__(self, file: Path, threads: int) -> None:
        self.model = load_library(file, threads)
        self.names = {port.name for port in self.model.inputs}

    def feed(self, tokens: Array, start: int) -> Array:
        inputs = step_inputs(self.names, tokens[None], MASK[:, : start + len(tokens)])
        logits: Array = self.model.run(inputs)["logits"][0, -1]
        return logits

    def rewind(self, length: int) -> None:
        self.model.truncate_state(length)


class OnnxRuntime:
    """Past and present share one buffer, as in onnxruntime-genai, so no step copies the cache."""

    def __init__(self, file: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self.names = {port.name for port in self.session.get_inputs()}
        self.binding = self.session.io_binding()
        self.cache = zero_cache(self.session.get_inputs(), file.parent, 1, CAPACITY)
        for name, array in self.cache.items():
            buffer = onnxruntime.OrtValue.ortvalue_from_numpy(array)
            self.binding.bind_ortvalue_input(name, buffer)
            self.binding.bind_ortvalue_output(present_name(name), buffer)
        _, positions, self.vocabulary = self.session.get_outputs()[0].shape
        self.is_pruned = positions == 1

    def feed(self, tokens: Array, start: int) -> Array:
        inputs = step_inputs(self.names, tokens[None], MASK[:, : start + len(tokens)])
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        logits = np.empty((1, 1 if self.is_pruned else len(tokens), self.vocabulary), np.float32)
        self.binding.bind_output("logits", "cpu", 0, logits.dtype, logits.shape, logits.ctypes.data)
        self.session.run_with_iobinding(self.binding)
        return logits[0, -1, :]

    def rewind(self, length: int) -> None:
        """The mask alone says how much of the buffer counts."""


class LlamaCpp:
    """Calls the C interface, since the package's own `eval` does more than decode."""

    def __init__(self, file: Path, threads: int, *, flash_attention: bool) -> None:
        import llama_cpp

        self.api = api = llama_cpp
        api.llama_backend_init()
        model = api.llama_model_load_from_file(bytes(file), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_ctx = options.n_batch = CAPACITY
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = flash_attention
        self.context = model and api.llama_init_from_model(model, options)
        if not self.context:
            sys.exit(f"error: llama.cpp cannot load {file}")
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def feed(self, tokens: Array, start: int) -> Array:
        numbers = (ctypes.c_int32 * len(tokens))(*tokens.tolist())
        batch = self.api.llama_batch_get_one(numbers, len(numbers))
        if status := self.api.llama_decode(self.context, batch):
            sys.exit(f"error: llama_decode returned {status} at position {start}")
        logits = self.api.llama_get_logits_ith(self.context, -1)
        return np.ctypeslib.as_array(logits, (self.vocabulary,))

    def rewind(self, length: int) -> None:
        self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), 0, length, -1)
