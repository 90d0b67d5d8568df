"""Checks that passes, partitioning and fusion take time in proportion to the graph."""

import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.commands import CheckError
from benchmarks.report import Row, print_table

SIZES = (10_000, 100_000)
LARGEST_GROWTH = 15
OTHER_STAGES = {"import", "schedule", "plan memory", "total"}
PORTS = "g (float[8,8] x, float[8,8] k) => (y) <float one = {1}>"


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


def milliseconds(modelc: Path, model: Path) -> float:
    options = ["--target=cuda", "--place=op:Erf=cpu", "--dry-run", "--time-passes"]
    run = subprocess.run(
        [modelc, "compile", model, *options], capture_output=True, text=True, check=False
    )
    if run.returncode != 0:
        raise CheckError(run.stderr)
    rows = (line.split(" ms  ") for line in run.stderr.splitlines())
    return sum(float(time) for time, stage in rows if stage not in OTHER_STAGES)


def measure(modelc: Path, make: Callable[[int], list[str]], rounds: int, folder: Path) -> list[str]:
    models = [folder / f"{size}.onnxtxt" for size in SIZES]
    for model, size in zip(models, SIZES, strict=True):
        model.write_text("\n".join([PORTS, "{", *make(size), "}"]))
    times = [[milliseconds(modelc, model) for model in models] for _ in range(rounds)]
    growth = statistics.median(large / small for small, large in times)
    medians = [f"{statistics.median(column):,.0f}" for column in zip(*times, strict=True)]
    if growth > LARGEST_GROWTH:
        raise CheckError(f"{' and '.join(medians)} ms: it grew {growth:.1f} times")
    return [*medians, f"{growth:.1f}"]


def run(modelc: Path, rounds: int) -> bool:
    print(f"Passes, partitioning and fusion; medians of {rounds} alternating rounds.\n")
    rows: dict[str, Row] = {
        make.__name__: partial(measure, modelc, make, rounds) for make in (chain, diamonds)
    }
    return print_table([*(f"{size:,} nodes, ms" for size in SIZES), "Growth"], rows)
