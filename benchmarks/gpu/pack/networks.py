"""The suite's architectures in plain PyTorch, since the machine may lack torchvision and
transformers. They are only timed, so their weights are whatever they start as."""

from collections.abc import Callable

import torch
from torch import nn


def conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    """With its batch norm folded into a bias, as in the exported file."""
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups)


class Residual(nn.Module):
    def __init__(self, body: list[nn.Module], shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) + self.shortcut(x)


def classifier(layers: list[nn.Module], width: int) -> nn.Module:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000))


def resnet(depths: list[int], expansion: int) -> nn.Module:
    layers, width = [conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        inner = 64 << stage
        outer = inner * expansion
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            if expansion == 1:
                body = [conv(width, inner, 3, stride), nn.ReLU(), conv(inner, outer, 3)]
            else:
                body = [conv(width, inner, 1), nn.ReLU(), conv(inner, inner, 3, stride), nn.ReLU()]
                body.append(conv(inner, outer, 1))
            shortcut = nn.Identity() if width == outer else conv(width, outer, 1, stride)
            layers += [Residual(body, shortcut), nn.ReLU()]
            width = outer
    return classifier(layers, width)


def mobilenet_v2() -> nn.Module:
    layers, width = [conv(3, 32, 3, 2), nn.ReLU6(), conv(32, 32, 3, groups=32), nn.ReLU6()], 16
    layers.append(conv(32, width, 1))
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for outer, depth, first_stride in stages:
        for stride in [first_stride] + [1] * (depth - 1):
            inner = 6 * width
            body = [conv(width, inner, 1), nn.ReLU6(), conv(inner, inner, 3, stride, inner)]
            body += [nn.ReLU6(), conv(inner, outer, 1)]
            layers += [Residual(body, nn.Identity())] if width == outer else body
            width = outer
    return classifier([*layers, conv(width, 1280, 1), nn.ReLU6()], 1280)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.project, self.merge = (
            heads,
            nn.Linear(width, 3 * width),
            nn.Linear(width, width),
        )
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        q, k, v = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, mask)
        x = self.norms[0](x + self.merge(mixed.transpose(1, 2).flatten(2)))
        return self.norms[1](x + self.feed(x))


class MiniLm(nn.Module):
    def __init__(self, width: int = 384) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(30522, width), nn.Embedding(512, width)
        self.kinds, self.norm = nn.Embedding(2, width), nn.LayerNorm(width)
        self.layers = nn.ModuleList(EncoderLayer(width, 12) for _ in range(6))

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.words(ids) + self.places.weight[: ids.shape[1]] + self.kinds.weight[0])
        visible = mask[:, None, None, :].bool()
        for layer in self.layers:
            x = layer(x, visible)
        return x


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "resnet18": lambda: resnet([2, 2, 2, 2], 1),
    "resnet50": lambda: resnet([3, 4, 6, 3], 4),
    "mobilenet_v2": mobilenet_v2,
    "minilm_l6": MiniLm,
}
