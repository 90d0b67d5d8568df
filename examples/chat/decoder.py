"""Generates tokens with a library that keeps its key/value cache."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import modelc
import numpy as np
from numpy.typing import NDArray

# Sampling among only the likeliest tokens keeps a small model on its subject.
TOP_K = 40


class Decoder:
    def __init__(self, model: modelc.Model, context: int, temperature: float) -> None:
        self.model, self.context, self.temperature = model, context, temperature
        self.takes_positions = any(port.name == "position_ids" for port in model.inputs)
        self.random = np.random.default_rng()
        # The tokens in the cache. After Ctrl-C it may hold more, but never fewer.
        self.seen: list[int] = []

    def rewind_to(self, prompt: list[int]) -> list[int]:
        """Keeps what the cache shares with the prompt. Returns the rest, which is never empty."""
        pairs = zip(self.seen, prompt[:-1], strict=False)
        self.seen = [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        self.model.truncate_state(len(self.seen))
        return prompt[len(self.seen) :]

    def generate(self, tokens: list[int]) -> Iterator[int]:
        """Goes on until the context is full."""
        while len(self.seen) + len(tokens) <= self.context:
            tokens = [self._sample(self._feed(tokens))]
            yield tokens[0]

    def _feed(self, tokens: list[int]) -> NDArray[Any]:
        start, end = len(self.seen), len(self.seen) + len(tokens)
        inputs = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, end), np.int64)}
        if self.takes_positions:
            inputs["position_ids"] = np.arange(start, end)[None]
        logits: NDArray[Any] = self.model.run(inputs)["logits"][0, -1]
        self.seen += tokens
        return logits

    def _sample(self, logits: NDArray[Any]) -> int:
        if self.temperature == 0:
            return int(logits.argmax())
        likeliest = np.argpartition(logits, -TOP_K)[-TOP_K:]
        # With Gumbel noise, the largest is a draw from the softmax.
        scores = logits[likeliest] + self.temperature * self.random.gumbel(size=TOP_K)
        return int(likeliest[scores.argmax()])
