"""Exports a network. The expected outputs are PyTorch's, in float32 on the CPU."""

import importlib.util
import traceback
from pathlib import Path

import torch
from torch import nn

from benchmarks.gpu.pack import networks
from benchmarks.gpu.pack.data_sets import DataSet, write_facts
from benchmarks.models.export import TORCHSCRIPT, Inputs, padded_tokens


def write_model(name: str, module: nn.Module, inputs: Inputs, file: Path) -> str:
    """Returns the exporter's name. It is the suite's choice, unless that fails here."""
    is_dynamic, axes = name in networks.DYNAMIC_SIZES, {0: "batch", 1: "length"}
    if is_dynamic:
        # The exporter would fix a dimension whose example extent is 1.
        inputs = padded_tokens(2, 24)

    def write(**options: object) -> None:
        arguments = (module, tuple(inputs.values()), str(file))
        torch.onnx.export(*arguments, input_names=list(inputs), verbose=False, **options)

    if name not in {*TORCHSCRIPT, "tiny_resnet"} and importlib.util.find_spec("onnxscript"):
        try:
            write(dynamo=True, dynamic_shapes=((axes,) * len(inputs),) if is_dynamic else None)
        except Exception:  # The exporter raises errors of every kind.
            traceback.print_exc()
        else:
            return "dynamo"
    write(dynamo=False, dynamic_axes=dict.fromkeys(inputs, axes) if is_dynamic else None)
    return "torchscript"


def make(name: str, folder: Path) -> None:
    module, example = networks.example(name)
    data_sets = [padded_tokens(*size) for size in networks.DYNAMIC_SIZES.get(name, [])]
    for index, inputs in enumerate(data_sets or [example]):
        with torch.no_grad():
            expected = module(*inputs.values()).numpy()
        DataSet([x.numpy() for x in inputs.values()], [expected]).save(folder / f"data_{index}")
    write_facts(folder, exporter=write_model(name, module, example, folder / "model.onnx"))
