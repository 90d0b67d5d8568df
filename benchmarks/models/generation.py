"""Greedy generation with a model that maps tokens and a cache to logits and a longer cache."""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.models.reference import Array, Tensors


def next_token(outputs: list[Array]) -> Array:
    token: Array = outputs[0][:, -1:].argmax(-1)
    return token


def next_inputs(inputs: Tensors, outputs: list[Array]) -> Tensors:
    names = [name for name in inputs if name.startswith("past_")]
    # Attention weights may follow the cache.
    changes = dict(zip(names, outputs[1 : 1 + len(names)], strict=True))
    if "use_cache_branch" in inputs:
        # A merged decoder computes the encoder's cache once, and then returns placeholders for it.
        if inputs["use_cache_branch"].item():
            changes = {name: x for name, x in changes.items() if ".encoder." not in name}
        changes["use_cache_branch"] = np.array([True])
    return inputs | changes | {"input_ids": next_token(outputs)}


def generate(
    step: Callable[[Tensors], list[Array]], inputs: Tensors, steps: int
) -> Iterator[tuple[Tensors, list[Array]]]:
    """Yields each step's inputs and outputs. The outputs make the next inputs."""
    for _ in range(steps):
        outputs = step(inputs)
        yield inputs, outputs
        inputs = next_inputs(inputs, outputs)
