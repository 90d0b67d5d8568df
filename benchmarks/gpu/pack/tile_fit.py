"""Fits the tile model's constants to the times that `modelc tune` measured.

Those include a launch and a wait, so each product has an offset of its own. The fit thus rests on
the differences between the tilings of one product, which is all that the compiler uses.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from benchmarks.gpu.pack.device import Array
from benchmarks.gpu.pack.tile_model import CONSTANTS, Gpu, Tilings

# The table has six digits.
MIRROR_TOLERANCE = 1e-5
# Beyond this relative error a time counts less and less, so that a disturbed one cannot lead.
USUAL_ERROR = 0.03
# The pull towards today's values. It holds a constant on which the times say nothing.
PULL = 0.05
# Of the constants' logarithms.
STEPS = (0.4, 0.1, 0.025, 0.005)
# A constant is settled if doubling it and halving it both add this much to the loss.
LEAST_RISE = 0.05


@dataclass(frozen=True)
class Score:
    # The median of the predictions' relative errors.
    error: float
    # The time of the tiling that the model picks over the best time, as a geometric mean.
    regret: float


@dataclass(frozen=True)
class Fit:
    constants: dict[str, float]
    unsettled: list[str]
    before: Score
    after: Score


def mirror_mismatches(candidates: list[dict[str, Any]], gpu: Gpu) -> list[dict[str, Any]]:
    """The candidates for which today's constants do not give the compiler's cost."""
    costs = Tilings(candidates).costs(CONSTANTS, gpu)
    pairs = zip(candidates, costs, strict=True)
    return [row for row, cost in pairs if abs(cost / row["cost"] - 1) > MIRROR_TOLERANCE]


def constants_at(logarithms: Array) -> dict[str, float]:
    """Those are of the ratios to today's values."""
    pairs = zip(CONSTANTS.items(), np.exp(logarithms), strict=True)
    return {name: float(value * ratio) for (name, value), ratio in pairs}


class Measurements:
    def __init__(self, candidates: list[dict[str, Any]], gpu: Gpu, megahertz: float) -> None:
        self.tilings, self.gpu = Tilings(candidates), gpu
        self.cycles = np.array([row["microseconds"] * megahertz for row in candidates])
        keys = np.array([row["key"] for row in candidates])
        self.products = [np.flatnonzero(keys == key) for key in np.unique(keys)]

    def errors(self, logarithms: Array) -> Array:
        excess = self.cycles - self.tilings.cycles(constants_at(logarithms), self.gpu)
        for rows in self.products:
            excess[rows] -= np.median(excess[rows])
        relative: Array = excess / self.cycles
        return relative

    def loss(self, logarithms: Array) -> float:
        """It grows with the square of a small error, and in proportion to a large one."""
        squares = (self.errors(logarithms) / USUAL_ERROR) ** 2
        return float((squares / np.sqrt(1 + squares)).sum() + ((PULL * logarithms) ** 2).sum())

    def score(self, logarithms: Array) -> Score:
        costs = self.tilings.costs(constants_at(logarithms), self.gpu)
        picked = [self.cycles[rows[costs[rows].argmin()]] for rows in self.products]
        regrets = np.divide(picked, [self.cycles[rows].min() for rows in self.products])
        error = np.median(abs(self.errors(logarithms)))
        return Score(float(error), float(np.exp(np.log(regrets).mean())))


def minimize(data: Measurements) -> Array:
    """By a pattern search, since the model's maxima have corners at which slopes mislead."""
    axes = np.concatenate([np.eye(len(CONSTANTS)), -np.eye(len(CONSTANTS))])
    directions = [*axes, *(a + b for a, b in combinations(axes, 2) if (a + b).any())]
    point: Array = np.zeros(len(CONSTANTS))
    for step in STEPS:
        while True:
            best = min((point + step * direction for direction in directions), key=data.loss)
            if not data.loss(best) < data.loss(point):
                break
            point = best
    return point


def fit(candidates: list[dict[str, Any]], gpu: Gpu, megahertz: float) -> Fit:
    data = Measurements(candidates, gpu, megahertz)
    point, moves = minimize(data), np.log(2) * np.eye(len(CONSTANTS))
    enough = data.loss(point) + LEAST_RISE * max(data.loss(point), len(candidates) / 10)
    unsettled = [
        name
        for name, move in zip(CONSTANTS, moves, strict=True)
        if min(data.loss(point + move), data.loss(point - move)) < enough
    ]
    return Fit(constants_at(point), unsettled, data.score(0 * point), data.score(point))
