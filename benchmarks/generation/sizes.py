"""Checks that weights stay as small as they came."""

from functools import partial
from pathlib import Path

from benchmarks.commands import compile_model
from benchmarks.generation.feeds import GENERATING
from benchmarks.generation.files import Files
from benchmarks.models.suite import Model
from benchmarks.report import LimitError, Row, print_table

LARGEST_GROWTH = 1.1
OPTIONS = {"smollm2_int4": GENERATING, "smollm2_qdq": GENERATING, "minilm_fp16": []}


def measure(modelc: Path, model: Model, folder: Path) -> list[str]:
    library = compile_model(modelc, model, folder, *OPTIONS[model.name])
    names = filter(None, [library.path.name, library.graph.get("weights_file")])
    library_mb = sum((folder / name).stat().st_size for name in names) / 1e6
    growth = library_mb / model.weights_mb
    cells = [f"{model.weights_mb:.1f}", f"{library_mb:.1f}", f"{growth:.2f}"]
    if growth > LARGEST_GROWTH:
        raise LimitError(f"the limit is {LARGEST_GROWTH} times", [*cells, "NO"])
    return [*cells, "yes"]


def run(modelc: Path, files: Files) -> bool:
    models = files.models(list(OPTIONS))
    rows: dict[str, Row] = {model.name: partial(measure, modelc, model) for model in models}
    return print_table(["Model MB", "Library MB", "Over the model", "Within the limit"], rows)
