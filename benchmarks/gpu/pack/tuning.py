"""Runs `modelc tune` on a case, and fits the tile model to what it has measured."""

import csv
import json
import shlex
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from benchmarks.gpu.pack.build import need_model, options_of, run_modelc
from benchmarks.gpu.pack.cases import Case, Workplace, is_products
from benchmarks.gpu.pack.jobs import Result, SkipError
from benchmarks.gpu.pack.product_models import product_of
from benchmarks.gpu.pack.tile_fit import fit, mirror_mismatches
from benchmarks.gpu.pack.tile_model import usual_gpu
from benchmarks.gpu.pack.turns import SECONDS_SHARED, Turns

SECONDS, REHEARSED_SECONDS = 150, 10
# The job's lock is inherited, and goes to the other jobs for as long as nvcc runs.
YIELDING_NVCC = """#!/bin/sh
{python} -S -c 'import fcntl; fcntl.flock({lock}, fcntl.LOCK_UN)'
{nvcc} "$@"
status=$?
{python} -S -c 'import fcntl; fcntl.flock({lock}, fcntl.LOCK_EX)'
exit $status
"""


def write_yielding_nvcc(file: Path, lock: int) -> None:
    """A trial spends most of its time in nvcc, so several tunings can take turns at the GPU."""
    python, nvcc = shlex.quote(sys.executable), shlex.quote(shutil.which("nvcc") or "nvcc")
    file.write_text(YIELDING_NVCC.format(python=python, nvcc=nvcc, lock=lock))
    file.chmod(0o755)


def tune(case: Case, place: Workplace, turns: Turns) -> Result:
    """Returns the candidates that were timed, and how many there are in all."""
    model, file = need_model(case.model, place) / "model.onnx", place.tuning_file(case)
    # With an earlier file, it would go on past the candidates that the model ranks first.
    for stale in (file.parent, place.library(Case(case.model, case.precision, "tuned")).parent):
        shutil.rmtree(stale, ignore_errors=True)
    file.parent.mkdir(parents=True)
    nvcc = file.with_name("nvcc")
    write_yielding_nvcc(nvcc, turns.lock)
    options = [*options_of(case, place), f"--nvcc={nvcc}", "--candidates", "-o", str(file)]
    options += (
        [f"--seconds={REHEARSED_SECONDS}", "--simulate"]
        if place.is_rehearsal
        else [f"--seconds={SECONDS}"]
    )
    turns.wait_until_alone(SECONDS_SHARED)
    printed = run_modelc(place, "tune", model, *options, inherited=[turns.lock])
    return summarize(case, printed, place.architecture)


def summarize(case: Case, printed: str, architecture: str) -> Result:
    lines = (line for line in printed.splitlines() if "\t" in line)
    rows: list[dict[str, Any]] = [
        {name: row[name] for name in ("key", "kernel", "schedule", "status")}
        | {name: float(row[name] or 0) for name in ("calls", "cost", "microseconds")}
        for row in csv.DictReader(lines, delimiter="\t")
    ]
    result: Result = {"offered": len(rows)}
    faults = [
        "{schedule} changes the results of {kernel}".format_map(row)
        for row in rows
        if row["status"] == "changes results"
    ]
    if is_products(case.model):
        rows = [row | {"product": product_of(case.model, row["kernel"])} for row in rows]
        mismatches = mirror_mismatches(rows, usual_gpu(architecture))
        result["is_mirrored"] = not mismatches
        message = (
            "tile_model.py does not give tiling.cpp's cost of {cost:g} to {schedule} of {kernel}"
        )
        faults += map(message.format_map, mismatches[:1])
    result["candidates"] = [row for row in rows if row["microseconds"]]
    return result | ({"failure": "\n".join(faults)} if faults else {})


def fit_tile_model(place: Workplace) -> Result:
    """To the candidates of every model of products that has been tuned, in this run or another."""
    earlier = json.loads(place.results_file.read_text())
    results = [entry.get("result", {}) for entry in earlier["steps"]["tune"].values()]
    candidates = [row for x in results if x.get("is_mirrored") for row in x["candidates"]]
    if not candidates:
        raise SkipError("no tuning has left times to fit")
    gpu = replace(usual_gpu(place.architecture), processors=earlier["facts"]["multiprocessors"])
    megahertz = earlier["facts"]["megahertz"]
    return asdict(fit(candidates, gpu, megahertz)) | {
        "samples": len(candidates),
        "megahertz": megahertz,
    }
