"""Checks labels and scores against ONNX Runtime's, and what the large model costs to compile."""

import json
from functools import partial
from importlib.metadata import version
from pathlib import Path

import onnx

from benchmarks.commands import CheckError, Library, compile_model
from benchmarks.cpu import budget
from benchmarks.models.suite import Model
from benchmarks.report import LimitError, Row, print_table
from benchmarks.tables.converted import TOLERANCE, zipmap_labels

MOST_SECONDS, MOST_GIB = 30, 2


def largest_error(library: Library, target: str) -> float:
    """Fails unless the labels are equal, and each score is within the tolerance."""
    options = ["--json", f"--rtol={TOLERANCE}", f"--atol={TOLERANCE}"]
    reports = library.verify(*options, *["--simulate"] * (target == "cuda"))
    data_sets = [data for report in reports for data in json.loads(report)["data_sets"]]
    outputs = [output for data in data_sets for output in data["outputs"]]
    return float(max(output.get("max_absolute_error") or 0 for output in outputs))


def match(modelc: Path, model: Model, target: str, folder: Path) -> list[str]:
    library = compile_model(modelc, model, folder, f"--target={target}")
    ours = {port["name"]: port["labels"] for port in library.graph["outputs"] if "labels" in port}
    if ours != (theirs := zipmap_labels(onnx.load(model.onnx_file))):
        raise CheckError(f"the graph JSON has the labels {ours}, and the model {theirs}")
    return ["matches", f"{largest_error(library, target):.1e}", f"{library.cost.seconds:.1f}"]


def cost(modelc: Path, model: Model, target: str, folder: Path) -> list[str]:
    library = compile_model(modelc, model, folder, f"--target={target}", launcher=budget.LAUNCHER)
    seconds, gib = budget.seconds_of(library.cost), library.cost.peak_bytes / budget.GIB
    cells = [f"{seconds:.1f}", f"{gib:.2f}", f"{model.weights_mb:.0f}"]
    cells += [f"{largest_error(library, target):.1e}"]
    if seconds > MOST_SECONDS or gib > MOST_GIB:
        raise LimitError(f"it takes over {MOST_SECONDS} s or {MOST_GIB} GiB to compile", cells)
    return cells


def run_matches(modelc: Path, models: list[Model], target: str) -> bool:
    where = "CUDA target under the simulator" if target == "cuda" else "CPU target"
    print(f"{where}, against ONNX Runtime {version('onnxruntime')}; absolute errors.\n")
    rows: dict[str, Row] = {model.name: partial(match, modelc, model, target) for model in models}
    return print_table(["Result", "Largest error", "Compile s"], rows)


def run_costs(modelc: Path, models: list[Model], target: str) -> bool:
    print(f"Compiling 5,000 full trees of depth 10 with `--target={target}`.\n")
    rows: dict[str, Row] = {model.name: partial(cost, modelc, model, target) for model in models}
    return print_table(["Compile s", "Compile GiB", "Model MB", "Largest error"], rows)
