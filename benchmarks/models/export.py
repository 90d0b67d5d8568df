#!/usr/bin/env python3
"""Export the benchmark suite, each model as an ONNX test case.

    export.py OUT_DIR [NAME ...]

Writes OUT_DIR/NAME/model.onnx and OUT_DIR/NAME/test_data_set_0/{input,output}_N.pb; a model with
dynamic dimensions gets one data set per size. A model that is already there is left alone.
The architectures are the public ones; the weights are seeded random numbers, so nothing is
downloaded. The expected output is PyTorch's, and ONNX Runtime must agree with it.

torchvision and ONNX Runtime are imported where they are used, since the GPU pack runs without them.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from torch import nn

Inputs = dict[str, torch.Tensor]
Example = tuple[nn.Module, Inputs]


class FirstOutput(nn.Module):
    """Calls a transformers model by keyword and keeps its main output."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)), return_dict=False)[0]


class LstmTagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(64, 128, num_layers=2), nn.Linear(128, 16)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(x)[0])


class PointwiseChain(nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        h = x * 0.5 + bias
        return torch.relu(torch.sigmoid(h) * y + torch.tanh(h)) * 1.5 - x


def vision(name: str, size: int = 224, batch: int = 1, **options: object) -> Example:
    import torchvision

    model = torchvision.models.get_model(name, weights=None, **options)
    # Make it behave like a trained network: measured batch-norm statistics, so that activations
    # keep their scale, and damped residual branches, so that rounding errors do not blow up.
    for layer in model.modules():
        if isinstance(layer, torchvision.models.resnet.Bottleneck):
            nn.init.constant_(layer.bn3.weight, 0.2)
        if (
            isinstance(layer, torchvision.models.mobilenetv2.InvertedResidual)
            and layer.use_res_connect
        ):
            nn.init.constant_(layer.conv[-1].weight, 0.2)
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
        if isinstance(layer, nn.Linear) and not layer.weight.any():
            nn.init.normal_(layer.weight, std=0.02)
    with torch.no_grad():
        model.train()(torch.randn(8, 3, size, size))
    return model, {"image": torch.randn(batch, 3, size, size)}


def text(model: nn.Module, length: int = 128) -> Example:
    mask = torch.ones(1, length, dtype=torch.int64)
    mask[:, -length // 8 :] = 0
    inputs = {"input_ids": torch.randint(0, 1000, (1, length)), "attention_mask": mask}
    return FirstOutput(model, list(inputs)), inputs


def bert(**options: int) -> Example:
    return text(transformers.BertModel(transformers.BertConfig(**options), add_pooling_layer=False))


def minilm() -> Example:
    return bert(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)


def padded_tokens(batch: int, length: int) -> Inputs:
    """Sentences of different lengths, so that every row has a mask of its own."""
    kept = torch.tensor([[max(1, length - length // 8 - 2 * row)] for row in range(batch)])
    mask = (torch.arange(length) < kept).to(torch.int64)
    return {"input_ids": torch.randint(0, 1000, (batch, length)), "attention_mask": mask}


def whisper_encoder() -> Example:
    encoder = transformers.WhisperModel(transformers.WhisperConfig()).encoder
    return FirstOutput(encoder, ["input_features"]), {"input_features": torch.randn(1, 80, 3000)}


def mlp() -> Example:
    layers = [nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*layers, nn.Softmax(-1)), {"x": torch.randn(1, 64)}


def pointwise() -> Example:
    x, y, bias = torch.randn(1024, 1024), torch.randn(1024, 1024), torch.randn(1024)
    return PointwiseChain(), {"x": x, "y": y, "bias": bias}


SUITE: dict[str, Callable[[], Example]] = {
    "resnet18": lambda: vision("resnet18"),
    "resnet50": lambda: vision("resnet50"),
    "resnet50_batch8": lambda: vision("resnet50", batch=8),
    "mobilenet_v2": lambda: vision("mobilenet_v2"),
    "efficientnet_b0": lambda: vision("efficientnet_b0"),
    "vit_b_16": lambda: vision("vit_b_16"),
    "minilm_l6": minilm,
    "minilm_l6_dynamic": minilm,
    "bert_base": bert,
    "distilgpt2": lambda: text(
        transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6, use_cache=False))
    ),
    "whisper_tiny_encoder": whisper_encoder,
    "lstm": lambda: (LstmTagger(), {"x": torch.randn(32, 1, 64)}),
    "mlp": mlp,
    "pointwise": pointwise,
}

# These use the older exporter. The newer one mixes up the ResNets' folded biases (onnxscript
# 0.5.6), and unrolls the LSTM instead of writing the operator.
TORCHSCRIPT = {"resnet18", "resnet50", "resnet50_batch8", "lstm"}

# The (batch, length) of each data set. The first is the static model's size, for comparing times;
# the others have extents of 1, and extents that no vector width or tile divides.
DYNAMIC_SIZES = {"minilm_l6_dynamic": [(1, 128), (1, 1), (3, 1), (1, 7), (2, 33), (5, 19), (4, 64)]}


def write_model(name: str, model: nn.Module, inputs: Inputs, path: Path) -> None:
    dynamic_shapes = None
    if name in DYNAMIC_SIZES:
        # The exporter would fix a dimension whose example extent is 1.
        inputs = padded_tokens(2, 24)
        dynamic_shapes = (tuple({0: "batch", 1: "length"} for _ in inputs),)
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        str(path),
        input_names=list(inputs),
        dynamo=name not in TORCHSCRIPT,
        dynamic_shapes=dynamic_shapes,
        verbose=False,
    )


def write_data_set(model: nn.Module, inputs: Inputs, session: Any, folder: Path) -> None:
    with torch.no_grad():
        expected = model.eval()(*inputs.values()).numpy()
    feeds = {i.name: inputs[i.name].numpy() for i in session.get_inputs()}
    error = np.linalg.norm(session.run(None, feeds)[0] - expected) / np.linalg.norm(expected)
    if not error < 2e-5:
        sys.exit(f"{folder}: the export differs from PyTorch by {error:.1e}")
    folder.mkdir()
    results = {session.get_outputs()[0].name: expected}
    for kind, tensors in (("input", feeds), ("output", results)):
        for index, (name, array) in enumerate(tensors.items()):
            tensor = onnx.numpy_helper.from_array(array, name)
            onnx.save_tensor(tensor, str(folder / f"{kind}_{index}.pb"))


def export(name: str, suite: Path) -> None:
    """Writes suite/name by rename, so that a folder which exists is complete and checked."""
    import onnxruntime

    staging = suite / f"{name}.partial"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    torch.manual_seed(0)
    model, inputs = SUITE[name]()
    write_model(name, model.eval(), inputs, staging / "model.onnx")
    session = onnxruntime.InferenceSession(str(staging / "model.onnx"))
    data_sets = [padded_tokens(*size) for size in DYNAMIC_SIZES.get(name, [])] or [inputs]
    for index, data in enumerate(data_sets):
        write_data_set(model, data, session, staging / f"test_data_set_{index}")
    staging.rename(suite / name)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for model_name in sys.argv[2:] or SUITE:
        if model_name not in SUITE:
            sys.exit(f"error: the suite has no '{model_name}'; it has {', '.join(SUITE)}")
        if not Path(sys.argv[1], model_name).exists():
            export(model_name, Path(sys.argv[1]))
            print("exported", model_name, flush=True)
