"""Times engines with CUDA events, in rounds in which they take turns."""

import ctypes as c
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.gpu.pack.data_sets import DataSet
from benchmarks.gpu.pack.device import Device

MOST_RUNS_PER_ROUND = 200


@dataclass(frozen=True)
class Effort:
    rounds: int
    # torch.compile records its CUDA graph in the second run, and replays it from the third.
    warm_up_runs: int
    fewest_runs_per_round: int
    round_ms: float
    # A copy that measures the bandwidth reads this much, and writes as much.
    copy_bytes: int


MEASURING = Effort(11, 5, 3, round_ms=10, copy_bytes=1 << 30)
REHEARSING = Effort(2, 1, 1, round_ms=1, copy_bytes=1 << 20)


@dataclass(frozen=True)
class Engine:
    """`run` queues its work on `stream`, or has finished it when it returns."""

    run: Callable[[], object]
    stream: c.c_void_p


def ms_per_run(device: Device, engine: Engine, runs: int) -> float:
    start = device.record(engine.stream)
    for _ in range(runs):
        engine.run()
    return device.milliseconds_between(start, device.record(engine.stream)) / runs


def take_rounds(device: Device, engines: dict[str, Engine], effort: Effort) -> dict[str, Any]:
    """Each engine's milliseconds for a run: the median over the rounds, and their range."""
    runs, fewest = {}, effort.fewest_runs_per_round
    for name, engine in engines.items():
        ms_per_run(device, engine, effort.warm_up_runs)
        wanted = effort.round_ms / max(ms_per_run(device, engine, fewest), 1e-6)
        runs[name] = min(max(round(wanted), fewest), MOST_RUNS_PER_ROUND)
    times: dict[str, list[float]] = {name: [] for name in engines}
    order = list(engines)
    for _ in range(effort.rounds):
        for name in order:
            times[name].append(ms_per_run(device, engines[name], runs[name]))
        order.reverse()
    return {name: summary(samples) for name, samples in times.items()}


def summary(milliseconds: list[float]) -> dict[str, float]:
    median = statistics.median(milliseconds)
    return {"ms": median, "least": min(milliseconds), "most": max(milliseconds)}


def copier(device: Device, size: int) -> Engine:
    """Reads `size` bytes and writes as many. They are not zeros, which can move faster."""
    noise = np.random.default_rng(0).integers(0, 256, 1 << 20, np.uint8)
    source, target = device.upload(np.resize(noise, size)), device.allocate(size)
    return Engine(partial(device.queue_copy, target, source, size), device.stream)


def with_rows(data: DataSet, rows: int) -> DataSet:
    """Repeats the rows of a model that treats each on its own."""
    sides = (data.inputs, data.outputs)
    return DataSet(*([np.resize(x, (rows, *x.shape[1:])) for x in side] for side in sides))
