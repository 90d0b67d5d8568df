"""NVIDIA's client, many times over. Each sends a request as soon as it has its last answer."""

import asyncio
import itertools
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import tritonclient.http.aio as triton
from numpy.typing import NDArray
from tritonclient.utils import InferenceServerException

from benchmarks.commands import CheckError

Array = NDArray[Any]

# The default of `modelc verify`, for the relative L2 error.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Round:
    requests_per_second: float
    median_ms: float
    p99_ms: float
    # Requests that got a 5xx, as those do that a replica had when it died.
    lost: int


async def apply_load(
    url: str, model: str, x: Array, expected: Array, clients: int, seconds: float
) -> Round:
    """A request is one row of `x`. Every answer is checked, once the clock has stopped."""
    rows = itertools.cycle(range(len(x)))
    latencies: list[float] = []
    answers: list[tuple[int, Array]] = []
    lost: list[int] = []

    async def keep_asking() -> None:
        async with triton.InferenceServerClient(url) as client:
            while (sent := time.perf_counter()) < start + seconds:
                row = next(rows)
                tensor = triton.InferInput("x", [1, x.shape[1]], "FP32")
                tensor.set_data_from_numpy(x[row : row + 1])
                try:
                    result = await client.infer(model, [tensor])
                except InferenceServerException as error:
                    if not error.status().startswith("5"):
                        raise CheckError(f"{model} refused row {row}: {error}") from None
                    lost.append(row)
                    continue
                latencies.append(time.perf_counter() - sent)
                answers.append((row, result.as_numpy("y")))

    start = time.perf_counter()
    await asyncio.gather(*(keep_asking() for _ in range(clients)))
    elapsed = time.perf_counter() - start
    for row, y in answers:
        if not np.linalg.norm(y - expected[row]) <= TOLERANCE * np.linalg.norm(expected[row]):
            raise CheckError(f"{model} gave {y} for row {row}, not {expected[row]}")
    median, p99 = 1000 * np.percentile(latencies, [50, 99])
    return Round(len(latencies) / elapsed, median, p99, len(lost))
