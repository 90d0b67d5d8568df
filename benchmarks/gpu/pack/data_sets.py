"""A model's inputs and expected outputs on disk, and how near a result must come to them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import CheckError
from benchmarks.gpu.kernel_families import LIMITS
from benchmarks.gpu.pack.device import Array


@dataclass(frozen=True)
class DataSet:
    inputs: list[Array]
    outputs: list[Array]

    @property
    def label(self) -> str:
        """The shapes of the inputs."""
        shapes = ("x".join(map(str, array.shape)) for array in self.inputs if array.ndim)
        return ", ".join(list(dict.fromkeys(shapes))[:2])

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for kind, arrays in (("input", self.inputs), ("output", self.outputs)):
            for index, array in enumerate(arrays):
                np.save(folder / f"{kind}_{index}.npy", array)


def read_arrays(folder: Path, kind: str) -> list[Array]:
    count = len(list(folder.glob(f"{kind}_*.npy")))
    return [np.load(folder / f"{kind}_{index}.npy") for index in range(count)]


def read_data_sets(model: Path) -> list[DataSet]:
    folders = [model / f"data_{index}" for index in range(len(list(model.glob("data_*"))))]
    return [DataSet(read_arrays(data, "input"), read_arrays(data, "output")) for data in folders]


def write_facts(model: Path, **facts: object) -> None:
    (model / "facts.json").write_text(json.dumps(facts))


def read_facts(model: Path) -> dict[str, Any]:
    return dict(json.loads((model / "facts.json").read_text()))


def limit_of(model: Path, precision: str) -> float:
    return float(max(LIMITS[precision], read_facts(model).get("limit", 0)))


def error_of(actual: Array, expected: Array) -> float:
    """The relative L2 error; infinite for a wrong shape, a NaN or a wrong integer."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return np.inf
    if expected.dtype.kind != "f" or not expected.any():
        return 0 if np.array_equal(actual, expected) else np.inf
    wide = expected.astype("float64")
    error = float(np.linalg.norm(actual - wide) / np.linalg.norm(wide))
    return np.inf if np.isnan(error) else error


def checked_error(
    what: str, actual: Sequence[Array], expected: Sequence[Array], limit: float
) -> float:
    """The largest over the outputs. Raises CheckError beyond the limit."""
    error = max(error_of(*pair) for pair in zip(actual, expected, strict=True))
    if error > limit:
        raise CheckError(f"{what}: the relative L2 error is {error:.1e}, over {limit:.1e}")
    return error
