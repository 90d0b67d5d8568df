"""Exports the smallest of each torchvision family, with seeded weights, by both exporters."""

import sys
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torchvision
from torch import nn

from benchmarks.models import export_command
from benchmarks.models.images import image_data_sets
from benchmarks.models.reference import relative_l2
from benchmarks.models.seeded_weights import measure_batch_norms, randomize
from benchmarks.models.torch_case import export_with_both, torch_outputs

WITHOUT_AUXILIARY_HEADS = {"aux_logits": False, "init_weights": False}
NO_BACKBONE_WEIGHTS = {"weights_backbone": None}

# The image's size and the builder's options. 224 is for those whose pooling or windows need it.
ARCHITECTURES: dict[str, tuple[int, dict[str, Any]]] = {
    "alexnet": (224, {}),
    "convnext_tiny": (64, {}),
    "densenet121": (64, {}),
    "efficientnet_b0": (64, {}),
    "efficientnet_v2_s": (64, {}),
    "googlenet": (64, WITHOUT_AUXILIARY_HEADS),
    "inception_v3": (139, WITHOUT_AUXILIARY_HEADS),
    "maxvit_t": (224, {}),
    "mnasnet0_5": (64, {}),
    "mobilenet_v2": (64, {}),
    "mobilenet_v3_small": (64, {}),
    "regnet_y_400mf": (64, {}),
    "resnet18": (64, {}),
    "resnext50_32x4d": (64, {}),
    "shufflenet_v2_x0_5": (64, {}),
    "squeezenet1_1": (64, {}),
    "swin_t": (96, {}),
    "swin_v2_t": (96, {}),
    "vgg11": (224, {}),
    "vit_b_16": (64, {"image_size": 64}),
    "fcn_resnet50": (64, NO_BACKBONE_WEIGHTS),
    "deeplabv3_mobilenet_v3_large": (96, NO_BACKBONE_WEIGHTS),
    "lraspp_mobilenet_v3_large": (96, NO_BACKBONE_WEIGHTS),
    # The post-processing is unrolled over the classes, so a few show all that 91 would.
    "ssdlite320_mobilenet_v3_large": (
        320,
        {**NO_BACKBONE_WEIGHTS, "num_classes": 5, "detections_per_img": 50},
    ),
}

# How far apart the outputs for two images must be, for a match to say much about the early layers.
MIN_INPUT_EFFECT = 0.05


class TensorOutputs(nn.Module):
    """Unpacks the dictionaries that the segmentation and detection models return."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(image)
        if isinstance(result, list):
            return tuple(tensor for detections in result for tensor in detections.values())
        return tuple(result.values()) if isinstance(result, dict) else (result,)


def export(name: str, folder: Path, batch: int = 1) -> None:
    size, options = ARCHITECTURES[name]
    model = TensorOutputs(torchvision.models.get_model(name, weights=None, **options))
    randomize(model)
    measure_batch_norms(model, size)
    data_sets = image_data_sets(2, size, size, batch)
    effect = relative_l2(*(torch_outputs(model, inputs)[0] for inputs in data_sets))
    if effect < MIN_INPUT_EFFECT:
        sys.exit(f"error: {name}: another image changes the output by only {effect:.1e}")
    export_with_both(model, data_sets, folder)


def branchless_nms(
    boxes: torch.Tensor, scores: torch.Tensor, labels: torch.Tensor, threshold: float
) -> torch.Tensor:
    """Moves each class's boxes away from the others', so that one suppression does for all."""
    return torchvision.ops.nms(boxes + labels[:, None] * (boxes.max() + 1), scores, threshold)


def export_branchless_ssdlite(folder: Path) -> None:
    """torchvision's batched_nms branches on the number of boxes, which dynamo cannot follow."""
    with mock.patch.object(torchvision.ops.boxes, "batched_nms", branchless_nms):
        # Nor can it export a loop over a batch of one.
        export("ssdlite320_mobilenet_v3_large", folder, batch=2)


if __name__ == "__main__":
    recipes = {name: partial(export, name) for name in ARCHITECTURES}
    export_command.main({**recipes, "ssdlite320_branchless_nms": export_branchless_ssdlite})
