"""time_engine.py ENGINE FILE TOKENS.npy LOGITS.npy THREADS SECONDS LENGTH...

For each length, times a prompt of that many tokens and the decoding after it. Prints as JSON their
rates in tokens a second, and saves the logits of the steps after the last prompt.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cpu.time_engine import median_seconds
from benchmarks.generation.engines import Engine, LlamaCpp, Modelc, OnnxRuntime
from benchmarks.generation.feeds import Array

STEPS = 32
ENGINES: dict[str, Callable[[Path, int], Engine]] = {
    "modelc": Modelc,
    "onnxruntime": OnnxRuntime,
    "llama.cpp": partial(LlamaCpp, flash_attention=False),
    "llama.cpp-flash": partial(LlamaCpp, flash_attention=True),
}


def read_prompt(engine: Engine, tokens: Array, length: int) -> None:
    engine.rewind(0)
    engine.feed(tokens[:length], 0)


def decode(engine: Engine, tokens: Array, length: int, kept: list[Array] | None = None) -> None:
    """The tokens are given, so that no sampling is timed and all engines see the same."""
    engine.rewind(length)
    for position in range(length, length + STEPS):
        logits = engine.feed(tokens[position : position + 1], position)
        if kept is not None:
            kept.append(logits.copy())


def rate(count: int, run: Callable[[], None], seconds: float) -> float:
    run()  # Warm up.
    return count / median_seconds(run, seconds, 1)


def main(
    name: str, file: str, tokens_file: str, logits: str, threads: str, seconds: str, *lengths: str
) -> None:
    engine, tokens = ENGINES[name](Path(file), int(threads)), np.load(tokens_file)
    share = float(seconds) / (2 * len(lengths))
    rates = {}
    for length in map(int, lengths):
        rates[f"prompt {length}"] = rate(
            length, partial(read_prompt, engine, tokens, length), share
        )
        rates[f"after {length}"] = rate(STEPS, partial(decode, engine, tokens, length), share)
    kept: list[Array] = []
    decode(engine, tokens, int(lengths[-1]), kept)
    np.save(logits, kept)
    print(json.dumps(rates))


if __name__ == "__main__":
    if len(sys.argv) < 8:
        sys.exit(__doc__)
    main(*sys.argv[1:])
