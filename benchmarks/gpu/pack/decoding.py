"""Checks a decoder's logits, and times its steps beside a copy."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.gpu.pack.data_sets import DataSet, checked_error
from benchmarks.gpu.pack.device import Array
from benchmarks.gpu.pack.library import BLANK, GpuTensor, Library
from benchmarks.gpu.pack.timing import Effort, Engine, copier, take_rounds


class Conversation:
    """A prompt and the tokens after it. They are given, so that no sampling is timed."""

    def __init__(self, library: Library, data: DataSet) -> None:
        self.library, (self.prompt, self.tokens) = library, data.inputs
        self.mask = np.ones((1, len(self.prompt) + len(self.tokens)), np.int64)
        device, first = library.device, self.tokens[None, :1]
        logits = np.full((1, 1, data.outputs[0].shape[1]), BLANK, np.float16)
        # Every step has the same buffers, as it would behind a sampler on the GPU.
        self.token, self.logits = (GpuTensor(device.upload(x), x) for x in (first, logits))
        self.all_tokens, mask = device.upload(self.tokens), device.upload(self.mask)
        self.steps = [
            library.starter([self.token, GpuTensor(mask, self.mask[:, : end + 1])], [self.logits])
            for end in range(len(self.prompt), self.mask.size)
        ]

    def feed(self, tokens: Array) -> Array:
        mask = self.mask[:, : self.library.state_length() + len(tokens)]
        return self.library.run_from_host([tokens[None], mask])[0][0, 0, :]

    def read_prompt(self) -> Array:
        self.library.truncate_state(0)
        return self.feed(self.prompt)

    def decode_from_host(self) -> list[Array]:
        self.library.truncate_state(len(self.prompt))
        return [self.feed(token) for token in self.tokens[:, None]]

    def decode_on_gpu(self) -> None:
        self.library.truncate_state(len(self.prompt))
        size, copy = self.tokens.itemsize, self.library.device.queue_copy
        for index, start in enumerate(self.steps):
            copy(self.token.address, self.all_tokens + index * size, size)
            start()

    def check(self, expected: Array, limit: float) -> float:
        check = partial(checked_error, f"after {len(self.prompt)} tokens", limit=limit)
        error = check([self.read_prompt(), *self.decode_from_host()], list(expected))
        self.decode_on_gpu()
        (last,) = self.library.results([self.logits])
        return max(error, check([last[0, 0]], [expected[-1]]))


def time_decoding(
    library: Library, data_sets: list[DataSet], facts: dict[str, Any], effort: Effort
) -> list[dict[str, Any]]:
    device, rows = library.device, []
    copy = copier(device, effort.copy_bytes)
    for data in data_sets:
        talk, (expected,) = Conversation(library, data), data.outputs
        error = talk.check(expected, facts["limit"])
        runs = {
            "prompt": talk.read_prompt,
            "host": talk.decode_from_host,
            "gpu": talk.decode_on_gpu,
        }
        engines = {name: Engine(run, device.stream) for name, run in runs.items()}
        times = take_rounds(device, engines | {"copy": copy}, effort)
        error = max(error, talk.check(expected, facts["limit"]))
        length, steps = len(talk.prompt), len(talk.tokens)
        step_bytes = facts["streamed_bytes"] + facts["position_bytes"] * (length + steps / 2)
        sizes = {"length": length, "steps": steps, "step_bytes": step_bytes}
        rows.append(sizes | {"copy_bytes": 2 * effort.copy_bytes, "error": error, "times": times})
    return rows
