"""Times 100 trees on the CPU, beside ONNX Runtime, lleaves and TL2cgen."""

import json
import os
import statistics
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tl2cgen
import treelite

from benchmarks.commands import CheckError, compile_model, output_of
from benchmarks.generation.rounds import Timing
from benchmarks.models.reference import Array, read_tensors
from benchmarks.models.suite import Model
from benchmarks.report import print_header, print_row
from benchmarks.tables.check import largest_error
from benchmarks.tables.converted import LIGHTGBM_FILE, TOLERANCE, TREELITE_FILE

PEERS = {"onnxruntime": "ORT", "lleaves": "lleaves", "tl2cgen": "TL2cgen"}
BATCH_SIZES = [256, 1]
# The least speed-up over ONNX Runtime at each batch size: of any model, and in the geometric mean.
AIMS = {256: (3, 5), 1: (2, 2)}
# TL2cgen's C code is cut into this many files, which bounds the C compiler's memory.
TL2CGEN_FILES = 25

# By batch size and thread count, and then by engine: the microseconds of a call in each round.
Times = dict[tuple[int, int], dict[str, list[float]]]


def tl2cgen_library(model: Model) -> Path:
    """Kept with the model, since the forest's takes minutes to compile."""
    library = model.folder / "tl2cgen.so"
    if not library.exists():
        print(f"Compiling {model.name} with TL2cgen", file=sys.stderr)
        trees = treelite.Model.deserialize(model.folder / TREELITE_FILE)
        staging = library.with_name("partial.so")
        settings = {"parallel_comp": TL2CGEN_FILES, "quantize": 1}
        with redirect_stdout(sys.stderr):
            tl2cgen.export_lib(trees, os.environ.get("CC", "gcc"), staging, params=settings)
        staging.rename(library)
    return library


def take_rounds(files: dict[str, Path], rows: Array, expected: Array, timing: Timing) -> Times:
    rows_file, scores_file = (files["modelc"].with_name(f"{x}.npy") for x in ("rows", "scores"))
    np.save(rows_file, rows)
    script, engines = Path(__file__).with_name("time_engine.py"), list(files)
    times: Times = defaultdict(lambda: defaultdict(list))
    for threads in timing.threads:
        settings = [rows_file, scores_file, threads, timing.seconds, *BATCH_SIZES]
        for _ in range(timing.rounds):
            for engine in engines:
                printed = output_of(sys.executable, "-P", script, engine, files[engine], *settings)
                off = np.mean(~(abs(np.load(scores_file) - expected) <= TOLERANCE))
                if off > 0:
                    raise CheckError(f"{off:.2%} of {engine}'s scores are off at {threads} threads")
                for size, taken in zip(BATCH_SIZES, json.loads(printed), strict=True):
                    times[size, threads][engine].append(taken)
            engines.reverse()
    return times


def measure(modelc: Path, model: Model, peers: list[str], timing: Timing) -> Times:
    with TemporaryDirectory(prefix="modelc-benchmark-") as folder:
        library = compile_model(modelc, model, Path(folder))
        largest_error(library, "cpu")
        files = {"modelc": library.path, "onnxruntime": model.onnx_file}
        if "lleaves" in peers and (model.folder / LIGHTGBM_FILE).exists():
            files["lleaves"] = model.folder / LIGHTGBM_FILE
        if "tl2cgen" in peers:
            files["tl2cgen"] = tl2cgen_library(model)
        (rows,) = read_tensors(model.timed_data, "input").values()
        _, probabilities = read_tensors(model.timed_data, "output").values()
        return take_rounds(files, rows, probabilities[:, 1], timing)


def print_comparison(times: dict[str, dict[str, list[float]]], peers: list[str]) -> list[float]:
    """One table, of times by model and engine. Returns the speed-ups over ONNX Runtime."""
    titles = [title for peer in peers for title in (f"{PEERS[peer]} µs", f"Over {PEERS[peer]}")]
    print_header(["modelc µs", *titles])
    speed_ups: dict[str, list[float]] = {peer: [] for peer in peers}
    for name, own in times.items():
        cells = [name, f"{statistics.median(own['modelc']):,.1f}"]
        for peer in peers:
            if peer not in own:
                cells += ["", ""]
                continue
            # A ratio within a round cancels slow drift in the machine's speed.
            ratios = [theirs / ours for theirs, ours in zip(own[peer], own["modelc"], strict=True)]
            speed_ups[peer].append(ratio := statistics.median(ratios))
            cells.append(f"{statistics.median(own[peer]):,.1f}")
            cells.append(f"**{ratio:.2f}** ({min(ratios):.2f}-{max(ratios):.2f})")
        print_row(cells)
    means = [f"**{statistics.geometric_mean(x):.2f}**" if x else "" for x in speed_ups.values()]
    print_row(["Geometric mean", "", *(cell for mean in means for cell in ("", mean))])
    return speed_ups["onnxruntime"]


def run(modelc: Path, models: list[Model], others: list[str], timing: Timing) -> bool:
    peers = ["onnxruntime", *others]
    print(
        f"Against {', '.join(f'{PEERS[peer]} {version(peer)}' for peer in peers)}; "
        f"medians of {timing.rounds} alternating rounds of {timing.seconds:g} s.\n"
        "A speed-up is the peer's time over modelc's, with its range over the rounds."
    )
    times, failures = {}, []
    for model in models:
        try:
            times[model.name] = measure(modelc, model, peers, timing)
        except CheckError as error:
            failures.append(f"{model.name}: {error}")
    for size in BATCH_SIZES if times else []:
        for threads in timing.threads:
            title = f"{size} row{'s' * (size > 1)}, {threads} thread{'s' * (threads > 1)}"
            print(f"\n### {title}\n")
            ratios = print_comparison({n: t[size, threads] for n, t in times.items()}, peers)
            least, mean = AIMS[size]
            if min(ratios) < least or statistics.geometric_mean(ratios) < mean:
                failures.append(f"{title}: the aim is {least} times ORT, and {mean} in the mean")
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    return not failures
