"""export.py OUT_DIR [NAME ...]: makes the model files of the generation benchmark."""

from functools import partial
from pathlib import Path

import huggingface_hub  # type: ignore[import-not-found]
import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16

from benchmarks.generation import files
from benchmarks.generation.billion_weights import write_billion
from benchmarks.generation.families import FAMILIES
from benchmarks.generation.gguf_file import write_q4_0
from benchmarks.generation.random_models import build_random
from benchmarks.generation.run_builder import build
from benchmarks.models import export_command
from benchmarks.models.published_files import run_exporter
from benchmarks.models.published_text import MINILM

# The builder's QDQ form cannot gather from quantized weights, so the embeddings stay float32.
QDQ = ["use_qdq=true", "shared_embeddings=false"]
# What --last-token does for modelc.
PRUNED = ["prune_lm_head=true"]


def smollm2(precision: str, options: list[str], folder: Path) -> None:
    build(files.SMOLLM2, precision, folder, *options)


def smollm2_optimum(folder: Path) -> None:
    options = [f"--model={files.SMOLLM2}", "--task=text-generation-with-past"]
    run_exporter("-m", "optimum.exporters.onnx", *options, folder)


def minilm_fp16(folder: Path) -> None:
    model = onnx.load(huggingface_hub.hf_hub_download(MINILM, "onnx/model.onnx"))
    onnx.save(convert_float_to_float16(model, keep_io_types=True), folder / "model.onnx")


RECIPES: dict[str, export_command.Recipe] = {
    "smollm2_int4": partial(smollm2, "int4", []),
    "smollm2_int4_pruned": partial(smollm2, "int4", PRUNED),
    "smollm2_qdq": partial(smollm2, "int4", QDQ),
    "smollm2_fp32": partial(smollm2, "fp32", []),
    "smollm2_fp32_pruned": partial(smollm2, "fp32", PRUNED),
    "smollm2_optimum": smollm2_optimum,
    "smollm2_q4_0": partial(write_q4_0, files.SMOLLM2),
    "minilm_fp16": minilm_fp16,
    "random_1b": write_billion,
}
RECIPES |= {
    f"{name}_{precision}": partial(build_random, family, precision)
    for name, family in FAMILIES.items()
    for precision in files.PRECISIONS
}

if __name__ == "__main__":
    export_command.main(RECIPES)
