"""What a decoder is compiled with, and what it is fed."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.generation.files import decoder_config

Array = NDArray[Any]
Tensors = dict[str, Array]

# The positions that every engine's cache has room for.
CAPACITY = 1280
# A cache that evicts has room for this many beyond its window, so it evicts only on some steps.
WINDOW_SLACK = 3
STATE = ["--state", "past_key_values.*=present.*"]
LAST_TOKEN = ["--last-token", "logits"]
# How the timed libraries are compiled.
GENERATING = [*STATE, *LAST_TOKEN, "--dim", f"past_sequence_length=0..{CAPACITY}"]
PASSAGE = (
    "The ferry leaves at noon, unless the fog is still over the harbour. On such days the crew "
    "drink tea in the ticket office, and the passengers walk up to the lighthouse, where the "
    "keeper shows them the old lens and explains how it was turned by clockwork before the island "
    "had power. By three the wind has usually cleared the water, and everyone hurries back down. "
)


def passage_tokens(folder: Path) -> Array:
    """Enough to fill a cache, by the tokenizer in `folder`."""
    from tokenizers import Tokenizer

    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PASSAGE).ids
    return np.resize(tokens, CAPACITY)


def step_inputs(names: Collection[str], tokens: Array, mask: Array) -> Tensors:
    """All but the cache. `mask` covers the earlier tokens too."""
    inputs = {"input_ids": tokens, "attention_mask": mask}
    if "position_ids" in names:
        inputs["position_ids"] = mask.cumsum(1)[:, -tokens.shape[1] :] - 1
    return inputs


def zero_cache(ports: list[Any], folder: Path, batch: int, length: int) -> Tensors:
    """Takes ONNX Runtime's or modelc's inputs."""
    config, cache = decoder_config(folder), {}
    window = config.get("sliding_window", {"layers": []})
    for port in (port for port in ports if port.name.startswith("past_key_values.")):
        _, heads, _, head_size = port.shape
        evicts = int(port.name.split(".")[1]) in window["layers"]
        positions = window["window_size"] + WINDOW_SLACK if evicts else length
        # The builder leaves the head size symbolic.
        shape = (batch, heads, positions, config.get("head_size", head_size))
        cache[port.name] = np.zeros(shape, np.float32)
    return cache


def present_name(past: str) -> str:
    return past.replace("past_key_values.", "present.")
