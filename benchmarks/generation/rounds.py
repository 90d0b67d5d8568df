"""Times engines in alternating rounds, each in a process of its own."""

import json
import math
import os
import re
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.commands import CheckError, Library, output_of
from benchmarks.generation.bandwidth import Bandwidth
from benchmarks.generation.feeds import Array
from benchmarks.generation.files import decoder_config
from benchmarks.generation.time_engine import STEPS
from benchmarks.models.suite import Model

# Quantizations differ, so this only shows that an engine computed the right thing.
LEAST_CORRELATION = 0.8
# How the graph JSON names what a product's schedule has packed.
PACKED = re.compile(r"\.(weights|scales|zero_points)\d*(#\d+)?$")
ITEM_BYTES = {"uint8": 1, "float16": 2, "bfloat16": 2, "float32": 4, "int32": 4}


@dataclass(frozen=True)
class Timing:
    threads: list[int]
    rounds: int
    seconds: float


@dataclass(frozen=True)
class Entrant:
    engine: str
    file: Path
    # Where to import the engine from, if the environment lacks it.
    site: Path | None = None


@dataclass
class Rounds:
    """Each list has a value for every round."""

    bandwidths: list[float] = field(default_factory=list)
    samples: dict[str, list[dict[str, float]]] = field(default_factory=dict)

    def rates(self, entrant: str, phase: str) -> Array:
        """Tokens a second. A phase is "prompt N" or "after N"."""
        return np.array([sample[phase] for sample in self.samples[entrant]])

    def shares(self, entrant: str, length: int, weights_bytes: float, model: Model) -> Array:
        """Of the bandwidth, when decoding after `length` tokens with the builder's `model`."""
        config = decoder_config(model.folder)
        heads = config["num_hidden_layers"] * config["num_key_value_heads"]
        position_bytes = 2 * heads * config["head_size"] * np.dtype(np.float32).itemsize
        step_bytes = weights_bytes + position_bytes * (length + STEPS / 2)
        shares: Array = self.rates(entrant, f"after {length}") * step_bytes / self.bandwidths
        return shares


class Race:
    """Every process's logits are compared with those of the first."""

    def __init__(self, tokens: Array, lengths: list[int], timing: Timing, folder: Path) -> None:
        self.lengths, self.timing = lengths, timing
        self.tokens_file, self.logits_file = folder / "tokens.npy", folder / "logits.npy"
        np.save(self.tokens_file, tokens)
        self.bandwidth = Bandwidth(folder)
        self.first_logits: Array | None = None

    def take_rounds(self, entrants: dict[str, Entrant], threads: int) -> Rounds:
        rounds, order = Rounds(samples={name: [] for name in entrants}), list(entrants)
        for _ in range(self.timing.rounds):
            rounds.bandwidths.append(self.bandwidth.bytes_per_second(threads))
            for name in order:
                rounds.samples[name].append(self._take_sample(entrants[name], threads))
                self._check_logits(name)
            order.reverse()
        return rounds

    def _take_sample(self, entrant: Entrant, threads: int) -> dict[str, float]:
        path = os.pathsep.join(map(str, filter(None, [entrant.site, os.environ["PYTHONPATH"]])))
        # NumPy's idle BLAS threads would compete for the cores.
        python = ["env", f"PYTHONPATH={path}", "OPENBLAS_NUM_THREADS=1", sys.executable, "-P"]
        script = Path(__file__).with_name("time_engine.py")
        files = [entrant.file, self.tokens_file, self.logits_file]
        settings = [threads, self.timing.seconds, *self.lengths]
        return dict(json.loads(output_of(*python, script, entrant.engine, *files, *settings)))

    def _check_logits(self, name: str) -> None:
        logits = np.load(self.logits_file)
        if self.first_logits is None:
            self.first_logits = logits
        pairs = zip(logits, self.first_logits, strict=True)
        correlation = np.mean([np.corrcoef(ours, theirs)[0, 1] for ours, theirs in pairs])
        if not correlation >= LEAST_CORRELATION:
            raise CheckError(f"{name}: its logits correlate with a peer's by {correlation:.2f}")


def streamed_bytes(library: Library) -> float:
    """The weights that a step reads whole: those of its products, but no table of embeddings."""
    sizes = {
        tensor["offset"]: math.prod(tensor["shape"]) * ITEM_BYTES[tensor["dtype"]]
        for tensor in library.graph["tensors"]
        if tensor["storage"] == "weights" and PACKED.search(tensor["name"])
    }
    return float(sum(sizes.values()))


def describe_bandwidth(rounds: Rounds) -> str:
    low, high = min(rounds.bandwidths) / 1e9, max(rounds.bandwidths) / 1e9
    return f"{statistics.median(rounds.bandwidths) / 1e9:.1f} GB/s ({low:.1f}-{high:.1f})"
