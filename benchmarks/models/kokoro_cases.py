"""Two ways to check Kokoro, whose waveform depends on the phases of an STFT's rounding errors."""

import math
import sys
from pathlib import Path

import numpy as np
import onnx

from benchmarks.models.case import Case
from benchmarks.models.distance import spectrogram_distance
from benchmarks.models.reference import Array, Reference, Tensors, record
from benchmarks.models.tolerance import SPREAD_MARGIN, nudged, spread_case

PHASES = "/decoder/decoder/generator/Where_1_output_0"
# Each phoneme's length in frames, before it is rounded.
DURATIONS = "/encoder/Div_output_0"
NUDGED_RUNS = 8
SPEEDS = np.arange(1, 6, 0.01, dtype=np.float32)


def traced(file: Path, name: str, data_sets: list[Tensors]) -> list[Tensors]:
    """The outputs for each data set, and the named tensor with them."""
    model = onnx.load(file)
    model.graph.output.append(onnx.ValueInfoProto(name=name))
    reference = Reference(bytes(model.SerializeToString()))
    return [reference.run(inputs) for inputs in data_sets]


def with_input(model: onnx.ModelProto, name: str, shape: list[int | str]) -> bytes:
    """Takes the named tensor as an input instead of computing it."""
    model.graph.node.remove(next(node for node in model.graph.node if name in node.output))
    port = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
    model.graph.input.append(port)
    return bytes(model.SerializeToString())


def duration_model(whole: bytes) -> Reference:
    model = onnx.load_from_string(whole)
    last = next(i for i, node in enumerate(model.graph.node) if DURATIONS in node.output)
    del model.graph.node[last + 1 :], model.graph.output[:]
    model.graph.output.append(onnx.ValueInfoProto(name=DURATIONS))
    return Reference(bytes(model.SerializeToString()))


def at_steady_speeds(file: Path, data_sets: list[Tensors]) -> list[Tensors]:
    """Gives each data set, whose speed is 1, the lowest speed at which no duration is within
    ONNX Runtime's own noise of being rounded the other way."""
    plain = duration_model(file.read_bytes())
    others = [duration_model(nudged(file, seed)) for seed in range(NUDGED_RUNS)]
    steady = []
    for inputs in data_sets:
        durations = plain.run(inputs)[DURATIONS]
        noise = np.max([abs(other.run(inputs)[DURATIONS] - durations) for other in others], 0)
        ends = [durations + sign * SPREAD_MARGIN * noise for sign in (-1, 1)]
        low, high = (np.maximum(np.round(end / SPEEDS[:, None]), 1) for end in ends)
        steady.append(inputs | {"speed": SPEEDS[(low == high).all(1)][[0]]})
    return steady


def exact_stft(signal: Array, step: Array, window: Array) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(signal.ravel(), len(window))[:: step.item()]
    bins = np.fft.rfft(frames.astype(np.float64) * window)
    return np.stack([bins.real, bins.imag], -1)[None].astype(np.float32)


def largest_distance(ours: list[Array], theirs: list[Array]) -> float:
    return max(spectrogram_distance(*pair) for pair in zip(ours, theirs, strict=True))


def require_sensitivity(expected: list[Array], limit: float) -> None:
    random = np.random.default_rng(0)
    wrong_sounds = {
        "silent": [0 * x for x in expected],
        "reversed": [np.flip(x) for x in expected],
        "late by 25 ms": [np.roll(x, 600) for x in expected],
        "hissing at -20 dB": [random.normal(x, x.std() / 10) for x in expected],
    }
    for fault, sounds in wrong_sounds.items():
        if largest_distance(sounds, expected) <= limit:
            sys.exit(f"error: a limit of {limit:.1f} dB would pass a sound that is {fault}")


def waveform_case(file: Path, data_sets: list[Tensors]) -> Case:
    """Limited by how far ONNX Runtime moves with an exact STFT, and with other rounding."""
    model = onnx.load(file)
    [stft] = [node for node in model.graph.node if node.op_type == "STFT"]
    (signal, step, window, _), [bins] = stft.input, stft.output
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    framing = [onnx.numpy_helper.to_array(constants[name]) for name in (step, window)]
    runs = traced(file, signal, data_sets)
    expected = [outputs["waveform"] for outputs in runs]
    with_bins = [
        inputs | {bins: exact_stft(outputs[signal], *framing)}
        for inputs, outputs in zip(data_sets, runs, strict=True)
    ]

    def moved_by(edited: bytes, data_sets: list[Tensors]) -> float:
        reference = Reference(edited)
        return largest_distance([reference.run(x)["waveform"] for x in data_sets], expected)

    shift = moved_by(with_input(model, bins, [1, "frames", 11, 2]), with_bins)
    spread = moved_by(nudged(file), data_sets)
    # The two causes are independent, so they add in squares.
    limit = math.hypot(shift, SPREAD_MARGIN * spread)
    require_sensitivity(expected, limit)
    note = f"ORT moves by {shift:.1f} dB with an exact STFT, and {spread:.1f} dB by rounding"
    return Case(limit=limit, is_waveform=True, note=note)


def give_phases(file: Path, data_sets: list[Tensors], folder: Path) -> None:
    """Writes a case that takes ONNX Runtime's phases, so that the samples can be compared."""
    runs = zip(data_sets, traced(file, PHASES, data_sets), strict=True)
    data_sets = [inputs | {PHASES: outputs[PHASES]} for inputs, outputs in runs]
    folder.mkdir()
    (folder / "model.onnx").write_bytes(with_input(onnx.load(file), PHASES, [1, 11, "frames"]))
    record(folder, data_sets)
    spread_case(folder / "model.onnx", data_sets).save(folder)
