"""The networks as PyTorch modules with seeded weights: the suite's, and tiny ones to rehearse."""

import importlib.util
from collections.abc import Callable

import torch
import transformers
from torch import nn

from benchmarks.models import export
from benchmarks.models.export import Example, FirstOutput

# The (batch, length) of each data set. The first is the static model's size.
DYNAMIC_SIZES = export.DYNAMIC_SIZES | {
    "bert_base_dynamic": [(1, 128), (1, 256), (1, 257), (1, 384), (1, 512)],
    "tiny_bert_dynamic": [(1, 16), (2, 5)],
}


def classifier(config: transformers.PreTrainedConfig, size: int = 224, batch: int = 1) -> Example:
    """Stands in for export.vision, and likewise keeps rounding errors from blowing up."""
    config.num_labels = 1000
    model = transformers.AutoModelForImageClassification.from_config(config)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.3, 0.7)
            nn.init.uniform_(layer.bias, 0.0, 0.8)
            layer.momentum = None
    with torch.no_grad():
        model.train()(torch.randn(8, 3, size, size))
    return FirstOutput(model, ["pixel_values"]), {"image": torch.randn(batch, 3, size, size)}


def tiny_resnet() -> Example:
    config = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[64], depths=[1])
    return classifier(config, size=32)


def tiny_bert() -> Example:
    sizes = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 128}
    config = transformers.BertConfig(vocab_size=1000, num_hidden_layers=1, **sizes)
    return export.text(transformers.BertModel(config, add_pooling_layer=False), length=16)


RESNET18 = {"layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]}
EFFICIENTNET_B0 = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280}
WITHOUT_TORCHVISION: dict[str, Callable[[], Example]] = {
    "resnet18": lambda: classifier(transformers.ResNetConfig(**RESNET18)),
    "resnet50": lambda: classifier(transformers.ResNetConfig()),
    "resnet50_batch8": lambda: classifier(transformers.ResNetConfig(), batch=8),
    "mobilenet_v2": lambda: classifier(transformers.MobileNetV2Config(tf_padding=False)),
    "efficientnet_b0": lambda: classifier(transformers.EfficientNetConfig(**EFFICIENTNET_B0)),
    "vit_b_16": lambda: classifier(transformers.ViTConfig()),
}


def example(name: str) -> Example:
    """The same weights in every process."""
    makers = export.SUITE | {"tiny_resnet": tiny_resnet, "tiny_bert": tiny_bert}
    if not importlib.util.find_spec("torchvision"):
        makers |= WITHOUT_TORCHVISION
    torch.manual_seed(0)
    module, inputs = makers[name.removesuffix("_dynamic")]()
    return module.eval(), inputs
