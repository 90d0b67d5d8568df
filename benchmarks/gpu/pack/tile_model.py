"""Mirrors the cost model of targets/cuda/schedules/tiling.cpp, for products of static size."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.gpu.pack.device import Array

# By their names in tiling.cpp.
CONSTANTS = {
    "cachedBytesPerCycle": 32.0,
    "sumsPerCycle": 8.0,
    "latencyCycles": 800.0,
    "cyclesToCombineSplits": 3200.0,
    "scalarProductsPerCycle": 64.0,
    "tensorBytesPerCycle": 2048.0,
}
FLOPS_WORTH_SPREADING, LEAST_SHARE, COST_OF_TOO_FEW_BLOCKS = 1e8, 0.48, 1 << 20
MOST_RESIDENT_WARPS = 16
# From gpu_limits.cpp: the multiprocessors of an architecture's usual GPU, and their shared KiB.
USUAL_GPUS = {70: (80, 96), 75: (40, 64), 80: (108, 164), 86: (84, 100), 87: (16, 164)}
USUAL_GPUS |= {89: (142, 100), 90: (132, 228), 100: (148, 228), 110: (20, 228), 120: (170, 100)}

SCHEDULE = re.compile(r"(\d+)x(\d+)x(\d+)(?:, (\d+) warps, (\d+) stages)?(?:, split-K (\d+))?")


@dataclass(frozen=True)
class Gpu:
    processors: int
    shared_bytes: int


def usual_gpu(architecture: str) -> Gpu:
    known = max(number for number in USUAL_GPUS if number <= int(architecture.removeprefix("sm_")))
    return Gpu(USUAL_GPUS[known][0], USUAL_GPUS[known][1] << 10)


def numbers_of(candidate: dict[str, Any]) -> list[int]:
    if not (schedule := SCHEDULE.search(candidate["schedule"])):
        raise ValueError(f"cannot read the schedule '{candidate['schedule']}'")
    return [*candidate["product"], *(int(number or 0) for number in schedule.groups())]


class Tilings:
    """Rows of `tune --candidates`, with their products. Each member has an element for each."""

    def __init__(self, candidates: list[dict[str, Any]]) -> None:
        numbers = np.array([numbers_of(candidate) for candidate in candidates], float)
        bits, m, n, k, rows, columns, self.k_tile, self.warps, self.stages, splits = numbers.T
        self.element_bytes, self.splits = bits / 8, np.maximum(splits, 1)
        self.flops, self.sums = 2 * m * n * k, rows * columns
        self.blocks = np.ceil(m / rows) * np.ceil(n / columns) * self.splits
        self.k_tiles = np.ceil(k / (self.k_tile * self.splits))
        self.stage_bytes = (rows + columns) * self.k_tile * self.element_bytes

    def cycles(self, constants: dict[str, float], gpu: Gpu) -> Array:
        """cyclesOf."""
        has_mma, latency = self.stages > 0, constants["latencyCycles"]
        tensor_rate = constants["tensorBytesPerCycle"] / self.element_bytes
        rate = np.where(has_mma, tensor_rate, constants["scalarProductsPerCycle"])
        loading = self.stage_bytes / constants["cachedBytesPerCycle"]
        storing = self.sums / constants["sumsPerCycle"]
        busy = self.k_tiles * np.maximum(self.sums * self.k_tile / rate, loading) + storing

        waiting = latency * (1 + self.k_tiles / np.where(has_mma, self.stages - 1, 1))
        shared_bytes = np.clip(self.stages, 1, self.k_tiles) * self.stage_bytes
        most_resident = MOST_RESIDENT_WARPS // np.maximum(self.warps, 4)
        resident = np.clip(gpu.shared_bytes // shared_bytes, 1, most_resident)

        blocks = np.ceil(self.blocks / gpu.processors)
        cycles = np.maximum(blocks * busy + latency, np.ceil(blocks / resident) * (busy + waiting))
        combining = constants["cyclesToCombineSplits"] + self.splits * storing
        total: Array = cycles + np.where(self.splits > 1, combining, 0)
        return total

    def costs(self, constants: dict[str, float], gpu: Gpu) -> Array:
        """What `candidates` ranks them by."""
        has_few_blocks = self.blocks <= LEAST_SHARE * gpu.processors
        is_penalized = has_few_blocks & (self.flops >= FLOPS_WORTH_SPREADING)
        return self.cycles(constants, gpu) * np.where(is_penalized, COST_OF_TOO_FEW_BLOCKS, 1)
