"""The models that the pack can make, and the libraries that it compiles from them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.gpu.kernel_families import FAMILIES

NETWORKS = ["resnet50", "bert_base", "resnet18", "mobilenet_v2", "efficientnet_b0", "vit_b_16"]
NETWORKS += ["minilm_l6", "distilgpt2", "whisper_tiny_encoder", "lstm", "resnet50_batch8", "mlp"]
NETWORKS += ["pointwise", "minilm_l6_dynamic", "bert_base_dynamic", "resnet50_qdq"]
DECODERS = ["llama_1b_int4", "llama_1b"]
PRODUCTS = ["products_transformer", "products_convolution", "products_large", "products_float32"]
# Small enough for the simulator.
TINY_NETWORKS = ["tiny_resnet", "tiny_bert", "tiny_bert_dynamic", "tiny_resnet_qdq"]
TINY_DECODERS = ["tiny_llama_int4", "tiny_llama"]
TINY_PRODUCTS = ["tiny_products", "tiny_products_float32"]
TINY = [*TINY_NETWORKS, *TINY_DECODERS, *TINY_PRODUCTS]

MEASURED = [*FAMILIES, *NETWORKS, *DECODERS, *PRODUCTS]
REHEARSED = ["pointwise_stream", "matmul_split", "nonzero", *TINY]
EVERY_MODEL = [*MEASURED, *TINY]


def is_network(model: str) -> bool:
    return model in NETWORKS + TINY_NETWORKS


def is_decoder(model: str) -> bool:
    return model in DECODERS + TINY_DECODERS


def is_products(model: str) -> bool:
    return model in PRODUCTS + TINY_PRODUCTS


@dataclass(frozen=True)
class Case:
    """One library."""

    model: str
    precision: str
    variant: Literal["", "dependent", "tuned", "cpu"] = ""

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.model, self.precision, self.variant]))


@dataclass(frozen=True)
class Workplace:
    """What every job is told."""

    # The prefix of an installed modelc.
    compiler: str
    # It has the name of the results' files.
    folder: str
    architecture: str
    is_rehearsal: bool

    @property
    def modelc(self) -> Path:
        return Path(self.compiler, "bin/modelc")

    @property
    def results_file(self) -> Path:
        return Path(self.folder, f"{Path(self.folder).name}.json")

    def model_folder(self, model: str) -> Path:
        return Path(self.folder, "models", model)

    def tuning_file(self, case: Case) -> Path:
        return Path(self.folder, "tunings", f"{case.model}-{case.precision}", "tuning.json")

    def library(self, case: Case) -> Path:
        return Path(self.folder, "libraries", case.name, "model.so")
