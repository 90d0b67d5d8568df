"""Runs a decoder over a prompt and further tokens that are given, one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.generation.feeds import Array, Tensors, present_name, step_inputs, zero_cache

PROMPT, STEPS = 21, 30
# The second prompt of a batch is shorter by this much.
PADDING = 8
# By batch, sequence and position.
Logits = dict[tuple[int, int, int], Array]


@dataclass(frozen=True)
class Decoder:
    inputs: list[Any]
    run: Callable[[Tensors], Tensors]
    # None if the cache is among the inputs.
    reset_state: Callable[[], None] | None = None


@dataclass(frozen=True)
class Batch:
    tokens: Array
    mask: Array


def single(tokens: Array) -> Batch:
    return Batch(tokens[None, : PROMPT + STEPS], np.ones((1, PROMPT + STEPS), np.int64))


def right_padded_pair(tokens: Array) -> Batch:
    mask = np.ones((2, PROMPT + STEPS), np.int64)
    mask[1, PROMPT - PADDING : PROMPT] = 0
    return Batch(tokens[: mask.size].reshape(mask.shape), mask)


def steps(decoder: Decoder, batch: Batch, folder: Path) -> Iterator[tuple[int, Array]]:
    """Yields the number of positions so far, and the logits of the last of them."""
    if decoder.reset_state:
        decoder.reset_state()
    names = {port.name for port in decoder.inputs}
    cache = zero_cache(decoder.inputs, folder, len(batch.tokens), 0)
    for start, end in pairwise([0, *range(PROMPT, PROMPT + STEPS + 1)]):
        inputs = step_inputs(names, batch.tokens[:, start:end], batch.mask[:, :end])
        outputs = decoder.run(inputs | cache)
        cache = {name: outputs[present_name(name)] for name in cache}
        yield end, outputs["logits"]


def logits_of(decoder: Decoder, batches: list[Batch], folder: Path) -> Logits:
    """Leaves out padding, and the positions that the decoder does not compute."""
    rows = {}
    for index, batch in enumerate(batches):
        for end, logits in steps(decoder, batch, folder):
            start = end - logits.shape[1]
            for sequence, offset in np.argwhere(batch.mask[:, start:end]):
                rows[index, sequence, start + offset] = logits[sequence, offset]
    return rows
