"""Checks that modelc matches ONNX Runtime on a check's cases, and refuses the invalid ones."""

import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.commands import CheckError, Library, compile_model, output_of
from benchmarks.cpu import budget
from benchmarks.models.case import Case
from benchmarks.models.distance import distance
from benchmarks.models.generation import generate, next_token
from benchmarks.models.reference import Array, Tensors, read_tensors, write_tensors
from benchmarks.models.suite import Model
from benchmarks.report import Row, print_table

INVALID_MODEL = 3


def verified_errors(library: Library, case: Case, options: list[str]) -> list[float]:
    reports = library.verify(f"--rel-l2={case.limit}", *options)
    return [max(map(float, re.findall(r"relative L2 error ([^,]+),", text))) for text in reports]


def run_step(library: Library, options: list[str], inputs: Tensors) -> list[Array]:
    data = library.path.with_name("step")
    write_tensors(data, "input", inputs)
    output_of(library.modelc, "run", library.path, "--data", data, "--output-dir", data, *options)
    count = len(list(data.glob("output_*.npy")))
    return [np.load(data / f"output_{index}.npy") for index in range(count)]


def error_within_limit(case: Case, outputs: list[Array], data: Path) -> float:
    expected = list(read_tensors(data, "output").values())
    if (error := distance(case, outputs, expected)) > case.limit:
        ours, theirs = ([x.shape for x in side] for side in (outputs, expected))
        shapes = "" if ours == theirs else f"; the shapes are {ours} for ORT's {theirs}"
        raise CheckError(f"{data}: the error is {error:.1e}, beyond {case.limit:.1e}{shapes}")
    return error


def measured_errors(library: Library, case: Case, options: list[str]) -> list[float]:
    """For the distances that `modelc verify` does not have."""
    return [
        error_within_limit(case, run_step(library, options, read_tensors(data, "input")), data)
        for data in library.model.data_sets
    ]


def generated_errors(library: Library, case: Case, options: list[str]) -> list[float]:
    """Takes only the first step's inputs from the data sets: modelc continues from its own."""
    data_sets = library.model.data_sets
    first = read_tensors(data_sets[0], "input")
    steps = generate(partial(run_step, library, options), first, len(data_sets))
    errors = []
    for data, (_, outputs) in zip(data_sets, steps, strict=True):
        errors.append(error_within_limit(case, outputs, data))
        expected = list(read_tensors(data, "output").values())
        ours, theirs = next_token(outputs).item(), next_token(expected).item()
        if ours != theirs:
            raise CheckError(f"{data}: token {ours} for ORT's {theirs}")
    return errors


def checked_errors(library: Library, options: list[str]) -> list[float]:
    """Each data set's error. Fails unless they are all that the model's case asks."""
    case = Case.load(library.model.folder)
    if case.expect == "generate":
        errors = generated_errors(library, case, options)
    elif case.is_waveform or case.channel_axis is not None:
        errors = measured_errors(library, case, options)
    else:
        errors = verified_errors(library, case, options)
    if case.best_limit is not None and min(errors) > case.best_limit:
        raise CheckError(f"no data set is within {case.best_limit:.0e}: the errors are {errors}")
    return errors


def require_refusal(compile_it: Callable[[], Library]) -> None:
    try:
        compile_it()
    except CheckError as error:
        # Another reason with the same exit code, such as an unsupported operator, does not count.
        if error.exit_code != INVALID_MODEL or "bias" not in str(error).partition("\n")[2]:
            raise
    else:
        raise CheckError("compiled, although a Conv's bias has the wrong length")


def columns(has_budget: bool) -> list[str]:
    costs = budget.COLUMNS if has_budget else ["Compile s"]
    return ["Result", "Data sets", "Least error", "Largest error", "Limit", *costs, "Note"]


def check(modelc: Path, model: Model, target: str, has_budget: bool, folder: Path) -> list[str]:
    case = Case.load(model.folder)
    note = case.note.replace("|", "\\|")
    launcher = budget.LAUNCHER if has_budget else []
    compile_it = partial(
        compile_model, modelc, model, folder, f"--target={target}", launcher=launcher
    )
    blanks = [""] * (len(columns(has_budget)) - 2)
    if case.expect == "nothing":
        return ["NOT CHECKED", *blanks, note]
    if case.expect == "refusal":
        require_refusal(compile_it)
        return ["refused, rightly", *blanks, note]
    library = compile_it()
    errors = checked_errors(library, ["--simulate"] if target == "cuda" else [])
    figures = (min(errors), max(errors), case.limit)
    return [
        "same tokens" if case.expect == "generate" else "matches",
        str(len(errors)),
        *(f"{x:.2f} dB" if case.is_waveform else f"{x:.1e}" for x in figures),
        *(budget.cells(library) if has_budget else [f"{library.cost.seconds:.1f}"]),
        note,
    ]


def run(modelc: Path, models: list[Model], target: str, *, has_budget: bool) -> bool:
    where = "CUDA target under the simulator" if target == "cuda" else "CPU target"
    print(f"{where}, against ONNX Runtime (ORT) {version('onnxruntime')}; relative L2 errors.\n")
    rows: dict[str, Row] = {
        f"{m.folder.parent.name}/{m.name}": partial(check, modelc, m, target, has_budget)
        for m in models
    }
    return print_table(columns(has_budget), rows)
