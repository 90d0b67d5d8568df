"""Tunes each network, and times it with and without its tuning file."""

import math
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.check_models import checked_errors
from benchmarks.commands import Library, compile_model, output_of
from benchmarks.cpu.time_engine import median_seconds
from benchmarks.models.reference import read_tensors
from benchmarks.models.suite import Model
from benchmarks.report import LimitError, Row, print_table

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/python"))
import modelc as runtime

# Long enough to leave behind the other library's caches and spinning workers, and short enough that
# the machine's speed is the same for both.
TURN_SECONDS = 0.02
FEWEST_PAIRS = 20
# Where a library lies in memory changes its time by about this much.
LEAST_LOSS = 0.01


@dataclass(frozen=True)
class Budget:
    threads: list[int]
    tuning_seconds: float
    timing_seconds: float


def alternate(runs: list[Callable[[], object]], seconds: float) -> list[list[float]]:
    """Each run's time in each of its turns. They take turns at going first."""
    times: list[list[float]] = [[] for _ in runs]
    turns = list(zip(runs, times, strict=True))
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline or len(times[0]) < FEWEST_PAIRS:
        for run, own in turns:
            run()
            own.append(median_seconds(run, TURN_SECONDS, 1))
        turns.reverse()
    return times


def interval_of_median(samples: list[float]) -> tuple[float, float]:
    """With 95% confidence, whatever their distribution."""
    ordered = sorted(samples)
    rank = math.floor(len(ordered) / 2 - math.sqrt(len(ordered)))
    return ordered[rank], ordered[-1 - rank]


def schedules_of(library: Library) -> list[list[str | None]]:
    return [[v.get("schedule") for v in kernel["variants"]] for kernel in library.graph["kernels"]]


class Gains:
    def __init__(self, modelc: Path, budget: Budget) -> None:
        self.modelc = modelc
        self.budget = budget
        self.by_threads: dict[int, list[float]] = defaultdict(list)

    def tune(self, model: Model, threads: int, folder: Path) -> Library:
        file = folder / "tuning.json"
        limits = [f"--seconds={self.budget.tuning_seconds}", f"--threads={threads}"]
        data = ["--data", model.timed_data]
        output_of(self.modelc, "tune", model.onnx_file, "-o", file, *limits, *data)
        library = compile_model(self.modelc, model, folder, f"--tuning={file}")
        checked_errors(library, [])
        return library

    def measure(self, model: Model, folder: Path) -> list[str]:
        plain = compile_model(self.modelc, model, folder)
        inputs = read_tensors(model.timed_data, "input")
        cells, losses = [], []
        for threads in self.budget.threads:
            tuned = self.tune(model, threads, folder / str(threads))
            runs = [runtime.load(one.path, threads).bind(inputs) for one in (plain, tuned)]
            before, after = alternate(list(runs), self.budget.timing_seconds)
            ratios = [old / new for old, new in zip(before, after, strict=True)]
            gain, (low, high) = statistics.median(ratios), interval_of_median(ratios)
            self.by_threads[threads].append(gain)
            pairs = zip(schedules_of(plain), schedules_of(tuned), strict=True)
            changed = sum(old != new for old, new in pairs)
            cells += [
                f"{1000 * statistics.median(before):.4g}",
                f"**{gain:.3f}** ({low:.3f}-{high:.3f})",
                f"{changed} of {len(plain.graph['kernels'])}",
            ]
            if changed and high < 1 - LEAST_LOSS:
                losses.append(f"tuning made it slower at {threads} threads")
        if losses:
            raise LimitError("; ".join(losses), cells)
        return cells


def run(modelc: Path, models: list[Model], budget: Budget) -> bool:
    print(
        f"Each network is tuned for {budget.tuning_seconds:g} s, and then takes turns with its "
        f"untuned library for at least {budget.timing_seconds:g} s.\n"
        "A gain is the median of the untuned time over the tuned, with its 95% interval.\n"
        "`/N` is at N threads.\n"
    )
    headings = ["Untuned ms", "Gain", "Kernels changed"]
    gains = Gains(modelc, budget)
    rows: dict[str, Row] = {model.name: partial(gains.measure, model) for model in models}
    passed = print_table([f"{h} /{n}" for n in budget.threads for h in headings], rows)
    print()
    for threads, own in gains.by_threads.items():
        print(
            f"- Gain /{threads}, on {len(own)} networks: geometric mean "
            f"{statistics.geometric_mean(own):.3f}, least {min(own):.3f}."
        )
    return passed
