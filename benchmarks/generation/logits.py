"""Compares a decoder's logits with ONNX Runtime's, with the cache as ports and as state."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from benchmarks.commands import CheckError, Library, compile_model
from benchmarks.generation.engines import load_library
from benchmarks.generation.families import VOCABULARY
from benchmarks.generation.feeds import GENERATING, STATE, Array, passage_tokens
from benchmarks.generation.files import PRECISIONS, Files, decoder_config
from benchmarks.generation.teacher_forcing import (
    Batch,
    Decoder,
    Logits,
    logits_of,
    right_padded_pair,
    single,
)
from benchmarks.models.suite import Model
from benchmarks.report import LimitError, Row, print_table

FLOAT_LIMIT = 1e-4
MODES = {"Ports": [], "`--state`": STATE, "And `--last-token`": GENERATING}
THREADS = 2


def start_onnxruntime(proto: onnx.ModelProto, folder: Path) -> Decoder:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    # Otherwise it would quantize the activations of the QDQ form.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(folder)
    )
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    names = [port.name for port in session.get_outputs()]
    return Decoder(
        session.get_inputs(),
        lambda inputs: dict(zip(names, session.run(None, inputs), strict=True)),
    )


def references(model: Model) -> list[Decoder]:
    """The file as it is and, if it lets activations be quantized, at `accuracy_level` 1."""
    proto = onnx.load(model.onnx_file, load_external_data=False)
    decoders = [start_onnxruntime(proto, model.folder)]
    levels = [a for node in proto.graph.node for a in node.attribute if a.name == "accuracy_level"]
    for level in levels:
        level.i = 1
    return [*decoders, start_onnxruntime(proto, model.folder)] if levels else decoders


def library_logits(library: Library, batches: list[Batch]) -> Logits:
    try:
        loaded = load_library(library.path, THREADS)
        decoder = Decoder(loaded.inputs, loaded.run, loaded.reset_state if loaded.states else None)
        return logits_of(decoder, batches, library.model.folder)
    except RuntimeError as error:
        raise CheckError(str(error)) from error


def differences(found: Logits, expected: Logits) -> Array:
    return np.concatenate([row - expected[place] for place, row in found.items()])


def distance(found: Logits, expected: Logits, *, is_quantized: bool) -> float:
    """Relative. Quantization adds noise, whose one largest sample would say little."""
    norm = partial(np.linalg.norm, ord=2 if is_quantized else np.inf)
    scale = norm(np.concatenate([expected[place] for place in found]))
    return float(norm(differences(found, expected)) / scale)


def compare(modelc: Path, model: Model, batches: list[Batch], folder: Path) -> list[str]:
    expected = [logits_of(peer, batches, model.folder) for peer in references(model)]
    is_quantized = len(expected) > 1
    between = partial(distance, is_quantized=is_quantized)
    limit = between(*expected) if is_quantized else FLOAT_LIMIT
    cells, passed = [], True
    for options in MODES.values():
        logits = library_logits(compile_model(modelc, model, folder, *options), batches)
        nearest = min(expected, key=partial(between, logits))
        error = between(logits, nearest)
        cells.append(f"{error:.1e} ({np.abs(differences(logits, nearest)).max():.1e})")
        passed &= error <= limit
    cells.append(f"{limit:.1e}")
    if not passed:
        raise LimitError("the logits are off", [*cells, "NO"])
    return [*cells, "yes"]


def print_errors(modelc: Path, cases: dict[Model, list[Batch]]) -> bool:
    print("The relative error of the logits, and the largest absolute one.\n")
    rows: dict[str, Row] = {
        model.name: partial(compare, modelc, model, batches) for model, batches in cases.items()
    }
    return print_table([*MODES, "Limit", "Within the limit"], rows)


def check_smollm2(modelc: Path, files: Files) -> bool:
    models = files.models([f"smollm2_{form}" for form in ("fp32", "optimum", "int4", "qdq")])
    batch = single(passage_tokens(models[0].folder))
    return print_errors(modelc, {model: [batch] for model in models})


def family_batches(model: Model) -> list[Batch]:
    tokens = np.random.default_rng(0).permutation(VOCABULARY)
    # ONNX Runtime refuses padding if a cache evicts.
    if "sliding_window" in decoder_config(model.folder):
        return [single(tokens)]
    return [single(tokens), right_padded_pair(tokens)]


def check_families(modelc: Path, files: Files, families: list[str]) -> bool:
    models = files.models([f"{name}_{precision}" for name in families for precision in PRECISIONS])
    return print_errors(modelc, {model: family_batches(model) for model in models})
