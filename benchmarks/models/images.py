"""Seeded images for the vision models."""

import torch

from benchmarks.models.reference import Tensors


def images(count: int, height: int, width: int) -> torch.Tensor:
    """Has detail at several scales. White noise would look the same to a network after pooling."""
    layers = [torch.randn(count, 3, cells, cells) for cells in (1, 4, 16, 64)]
    resized = [torch.nn.functional.interpolate(x, (height, width), mode="bilinear") for x in layers]
    return torch.stack(resized).sum(0) * 0.6


def image_data_sets(count: int, height: int, width: int, batch: int = 1) -> list[Tensors]:
    return [{"image": images(batch, height, width).numpy()} for _ in range(count)]
