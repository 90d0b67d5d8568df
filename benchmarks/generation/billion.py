"""Checks that a model of a billion parameters compiles cheaply and decodes near the bandwidth."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.commands import Library, compile_model
from benchmarks.generation.feeds import CAPACITY, GENERATING
from benchmarks.generation.files import Files
from benchmarks.generation.rounds import Entrant, Race, Timing, describe_bandwidth, streamed_bytes
from benchmarks.report import LimitError, Row, print_table

MOST_SECONDS, MOST_MEMORY, LEAST_SHARE = 60, 2, 0.8
LENGTH = 16


def compile_cost(library: Library, _: Path) -> list[str]:
    seconds, peak_mb = library.cost.seconds, library.cost.peak_bytes / 1e6
    size_mb = library.model.weights_mb
    cells = [f"{size_mb:,.0f}", f"{seconds:.1f}", f"{peak_mb:,.0f}", f"{peak_mb / size_mb:.2f}"]
    if seconds > MOST_SECONDS or peak_mb > MOST_MEMORY * size_mb:
        limits = f"the limits are {MOST_SECONDS} s and {MOST_MEMORY} times the model"
        raise LimitError(limits, [*cells, "NO"])
    return [*cells, "yes"]


def decoding(library: Library, race: Race, threads: int, _: Path) -> list[str]:
    entrants = {
        "ORT": Entrant("onnxruntime", library.model.onnx_file),
        "modelc": Entrant("modelc", library.path),
    }
    rounds = race.take_rounds(entrants, threads)
    share = np.median(rounds.shares("modelc", LENGTH, streamed_bytes(library), library.model))
    cells = [f"{np.median(rounds.rates(name, f'after {LENGTH}')):.1f}" for name in entrants]
    cells += [describe_bandwidth(rounds), f"{share:.0%}"]
    if share < LEAST_SHARE:
        raise LimitError(f"decoding reaches under {LEAST_SHARE:.0%}", [*cells, "NO"])
    return [*cells, "yes"]


def run(modelc: Path, files: Files, timing: Timing, folder: Path) -> bool:
    library = compile_model(modelc, files.model("random_1b"), folder, *GENERATING)
    columns = ["Model MB", "Compile s", "Compile MB", "Over the model", "Within the limits"]
    passed = print_table(columns, {"random_1b": partial(compile_cost, library)})

    print(f"\nDecoding after {LENGTH} tokens. `/N` is at N threads.\n")
    race = Race(np.arange(CAPACITY), [LENGTH], timing, folder)
    rows: dict[str, Row] = {
        f"random_1b /{threads}": partial(decoding, library, race, threads)
        for threads in timing.threads
    }
    columns = ["ORT, tokens/s", "modelc, tokens/s", "Bandwidth", "modelc's share", "Met"]
    return print_table(columns, rows) and passed
