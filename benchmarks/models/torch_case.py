"""Exports a PyTorch module as a case, after checking the export against PyTorch."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from benchmarks.models.case import FP32_LIMIT, Case
from benchmarks.models.reference import Array, Reference, Tensors, largest_error


def torch_outputs(model: nn.Module, inputs: Tensors) -> list[Array]:
    with torch.no_grad():
        outputs = model(*map(torch.from_numpy, inputs.values()))
    return [output.numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]


def write_model(model: nn.Module, example: Tensors, folder: Path, **options: Any) -> None:
    folder.mkdir()
    inputs = tuple(map(torch.from_numpy, example.values()))
    file = str(folder / "model.onnx")
    torch.onnx.export(
        model.eval(), inputs, file, input_names=list(example), verbose=False, **options
    )


def wrong_biases(file: Path) -> Iterator[str]:
    graph = onnx.load(file, load_external_data=False).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Conv" and len(node.input) == 3:
            weights, bias = shapes.get(node.input[1]), shapes.get(node.input[2])
            if weights and bias and bias != weights[:1]:
                yield f"{node.name} has {weights[0]} filters and {bias[0]} biases"


def record(model: nn.Module, data_sets: list[Tensors], folder: Path) -> Case:
    """Writes the data sets of folder/model.onnx. The case has a note if the export is faulty."""
    if fault := next(wrong_biases(folder / "model.onnx"), None):
        return Case("refusal", note=f"Invalid export: {fault}")
    reference = Reference(folder / "model.onnx")
    errors = []
    for index, inputs in enumerate(data_sets):
        outputs = reference.record(inputs, folder, index)
        errors.append(largest_error(list(outputs.values()), torch_outputs(model, inputs)))
    if max(errors) > FP32_LIMIT:
        return Case(note=f"The export differs from PyTorch by {max(errors):.1e}")
    return Case()


def export_with_both(model: nn.Module, data_sets: list[Tensors], folder: Path) -> None:
    """Writes a case for each of PyTorch's exporters."""

    def export(variant: str, **options: bool) -> Case:
        try:
            write_model(model, data_sets[0], folder / variant, **options)
        except Exception as error:  # The exporters raise errors of every kind.
            cause = type(error.__cause__ or error).__name__
            print(f"{folder / variant}: {error}", file=sys.stderr)
            case = Case("nothing", note=f"PyTorch cannot export it: {cause}")
        else:
            case = record(model, data_sets, folder / variant)
        case.save(folder / variant)
        return case

    export("torchscript", dynamo=False)
    case = export("dynamo", dynamo=True)
    # The faults come from the exporter's optimizer. Without it, there is a sound file to check too.
    if case.expect != "nothing" and case.note:
        export("dynamo_unoptimized", dynamo=True, optimize=False)
