"""Checks that planning a model takes time in proportion to its graph."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks.commands import output_of
from benchmarks.report import LimitError, Row, print_table

SIZES = (10_000, 100_000)
LARGEST_GROWTH, MOST_SECONDS = 12, 25
PORTS = "g (float[8,8] x, float[8,8] k) => (y) <float one = {1}>"
ERF_ON_CPU = ["--place=op:Erf=cpu"]


def chain(size: int) -> list[str]:
    """Each pass finds something to do, and every hundredth node goes to the other device."""
    steps = ["Relu({})", "Transpose({})", "Transpose({})", "Mul({}, one)", "Add({}, x)"]
    steps += ["Identity({})", "Softmax({})", "Sub({}, k)", "MatMul({}, k)", "Tanh({})"]
    names = ["x", *(f"t{i}" for i in range(size - 1)), "y"]
    return [
        f"{names[i + 1]} = {('Erf({})' if i % 100 == 50 else steps[i % 10]).format(names[i])}"
        for i in range(size)
    ]


def diamonds(size: int) -> list[str]:
    """Diamonds side by side, one arm of each on the other device, and a tree that adds them up."""
    nodes, level = [], []
    for i in range(size // 5):
        nodes += [f"a{i} = LeakyRelu<alpha={i}.5>(x)", f"b{i} = Erf(a{i})"]
        nodes += [f"c{i} = MatMul(a{i}, k)", f"d{i} = Mul(b{i}, c{i})"]
        level.append(f"d{i}")
    for i in range(len(level) - 1):
        nodes.append(f"s{i} = Add({level[2 * i]}, {level[2 * i + 1]})")
        level.append(f"s{i}")
    return [*nodes, f"y = Neg({level[-1]})"]


def diamond_sequence(size: int) -> list[str]:
    """Each diamond reads the one before, all in one partition."""
    names = ["x", *(f"t{i}" for i in range(size // 4 - 1)), "y"]
    nodes = []
    for i, (before, after) in enumerate(pairwise(names)):
        nodes += [f"a{i} = Tanh({before})", f"b{i} = Softmax({before})"]
        nodes += [f"c{i} = Mul(a{i}, b{i})", f"{after} = Add(c{i}, {before})"]
    return nodes


def seconds(modelc: Path, model: Path, options: Sequence[str]) -> float:
    start = time.perf_counter()
    output_of(modelc, "compile", model, "--target=cuda", "--dry-run", *options)
    return time.perf_counter() - start


def measure(
    modelc: Path,
    make: Callable[[int], list[str]],
    options: Sequence[str],
    rounds: int,
    folder: Path,
) -> list[str]:
    models = [folder / f"{size}.onnxtxt" for size in SIZES]
    for model, size in zip(models, SIZES, strict=True):
        model.write_text("\n".join([PORTS, "{", *make(size), "}"]))
    times = [[seconds(modelc, model, options) for model in models] for _ in range(rounds)]
    growth = statistics.median(large / small for small, large in times)
    small, large = (statistics.median(column) for column in zip(*times, strict=True))
    cells = [f"{small:.2f}", f"{large:.2f}", f"{growth:.1f}"]
    if growth > LARGEST_GROWTH or large > MOST_SECONDS:
        limits = f"the limits are {LARGEST_GROWTH} times and {MOST_SECONDS} s"
        raise LimitError(limits, [*cells, "NO"])
    return [*cells, "yes"]


def run(modelc: Path, rounds: int) -> bool:
    print("`modelc compile --target=cuda --dry-run`, by the wall clock.")
    print(f"Medians of {rounds} alternating rounds.\n")
    rows: dict[str, Row] = {
        make.__name__: partial(measure, modelc, make, options, rounds)
        for make, options in [(chain, ERF_ON_CPU), (diamonds, ERF_ON_CPU), (diamond_sequence, [])]
    }
    columns = [*(f"{size:,} nodes, s" for size in SIZES), "Growth", "Within the limits"]
    return print_table(columns, rows)
