"""Makes random weights that behave enough like trained ones for a check to mean something."""

import torch
import torchvision
from torch import nn

from benchmarks.models.images import images


def randomize(model: nn.Module) -> None:
    """The defaults hide mistakes: biases of 0, scales of 1, and branches that start out silent."""
    normalized = any(isinstance(layer, nn.BatchNorm2d | nn.LayerNorm) for layer in model.modules())
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear" if normalized else "relu")
            if layer.bias is not None:
                nn.init.normal_(layer.bias, std=0.02)
        if isinstance(layer, nn.LayerNorm):
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, std=0.1)
        if isinstance(layer, nn.BatchNorm2d):
            # Around 0, a deep random network is chaotic, and amplifies rounding errors.
            nn.init.uniform_(layer.weight, 0.3, 0.7)
            nn.init.uniform_(layer.bias, 0.0, 0.8)
        if isinstance(layer, torchvision.models.convnext.CNBlock):
            nn.init.uniform_(layer.layer_scale, 0.1, 0.5)


def measure_batch_norms(model: nn.Module, size: int, count: int = 8) -> None:
    """Gives them the statistics of real activations, which then keep their scale."""
    norms = [layer for layer in model.eval().modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = None
    if norms:
        with torch.no_grad():
            model(images(count, size, size))
    model.eval()


def standardize(
    layer: nn.Conv2d | nn.Linear, model: nn.Module, image: torch.Tensor, mean: float, std: float
) -> None:
    """Rescales a layer of the model, so that each of its channels has these statistics."""
    seen: list[torch.Tensor] = []
    with torch.no_grad():
        with layer.register_forward_hook(lambda _layer, _inputs, output: seen.append(output)):
            model(image)
        channels = torch.cat([output.transpose(0, 1).flatten(1) for output in seen], 1)
        scale = std / channels.std(1)
        layer.weight.transpose(0, -1).mul_(scale)
        layer.bias.sub_(channels.mean(1)).mul_(scale).add_(mean)
