"""Checks that planning a model takes time in proportion to its graph."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from benchmarks.commands import output_of
from benchmarks.report import print_header, print_row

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
    is_within = growth <= LARGEST_GROWTH and large <= MOST_SECONDS
    return [f"{small:.2f}", f"{large:.2f}", f"{growth:.1f}", "yes" if is_within else "NO"]


def run(modelc: Path, rounds: int) -> bool:
    print("`modelc compile --target=cuda --dry-run`, by the wall clock.")
    print(f"Medians of {rounds} alternating rounds.\n")
    print_header([*(f"{size:,} nodes, s" for size in SIZES), "Growth", "Within the limits"])
    passed = True
    for make, options in [(chain, ERF_ON_CPU), (diamonds, ERF_ON_CPU), (diamond_sequence, [])]:
        with tempfile.TemporaryDirectory(prefix="modelc-benchmark-") as folder:
            cells = measure(modelc, make, options, rounds, Path(folder))
        print_row([make.__name__, *cells])
        passed &= cells[-1] == "yes"
    return passed
