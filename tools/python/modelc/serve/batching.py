"""Runs the requests that Ray has collected, together where that changes no answer."""

import itertools
import logging
from collections.abc import Hashable, Iterator
from http import HTTPStatus
from typing import Protocol

from modelc import abi
from modelc.abi import ModelError, ModelTimeoutError
from modelc.serve.errors import RequestError
from modelc.serve.protocol import longest_string
from modelc.workers import rows
from modelc.workers.interface import Interface, Tensors

Outcome = Tensors | RequestError

# A checked batch runs a second time, request by request. The first ones find most models that
# mix their rows before any client has a wrong answer. The later ones are under 2% of the batches.
_FIRST_CHECKED = 16
_CHECK_PERIOD = 64
# Strings up to this length share a batch freely, though all are padded to the longest.
_SHORT_STRING = 255

logger = logging.getLogger("ray.serve")


class Runnable(Protocol):
    def run(self, inputs: Tensors, *, timeout: float | None = None) -> Tensors: ...


class Batcher:
    """For one thread at a time."""

    def __init__(
        self, model: Runnable, interface: Interface, most_rows: int, timeout: float | None = None
    ) -> None:
        self._model, self._interface, self._timeout = model, interface, timeout
        # The numbers of rows that a batch, and each request in it, may have. Empty if none is made.
        self._sizes = range(0)
        if most_rows > 1 and interface.quantizes_dynamically:
            logger.warning("Batching is off: the model would quantize all requests with one scale")
        elif most_rows > 1:
            allowed = rows.batch_sizes(interface)
            self._sizes = range(max(allowed.start, 1), min(allowed.stop, most_rows + 1))
        # Copies of one request, as a load test sends, show little. So their batches count apart.
        self._uniform_batches, self._varied_batches = itertools.count(), itertools.count()
        # An error after which only a new process can be trusted to run the model.
        self.fatal_error: ModelError | None = None

    def run(self, requests: list[Tensors]) -> list[Outcome]:
        """An outcome for each request, in order. No request's error reaches another."""
        outcomes: dict[int, Outcome] = {}
        for indices in self._batches_of(requests):
            batch = [requests[index] for index in indices]
            outcomes.update(zip(indices, self._run_batch(batch), strict=True))
        return [outcomes[index] for index in range(len(requests))]

    def _batches_of(self, requests: list[Tensors]) -> Iterator[list[int]]:
        unfinished: dict[Hashable, tuple[list[int], int]] = {}
        for index, request in enumerate(requests):
            count = _row_count(request)
            if count not in self._sizes or not rows.has_rows(request, count):
                yield [index]
                continue
            kind = _kind_of(request)
            indices, total = unfinished.get(kind, ([], 0))
            if indices and total + count not in self._sizes:
                yield indices
                indices, total = [], 0
            unfinished[kind] = ([*indices, index], total + count)
        for indices, _ in unfinished.values():
            yield indices

    def _run_batch(self, batch: list[Tensors]) -> list[Outcome]:
        together = self._run_once(rows.join_rows(batch)) if len(batch) > 1 and self._sizes else None
        if together is None or isinstance(together, RequestError):
            # Only separate runs can tell whose error it is.
            return [self._run_once(request) for request in batch]
        edges = [0, *itertools.accumulate(map(_row_count, batch))]
        is_divisible = rows.has_rows(together, edges[-1])
        if is_divisible and not self._is_check_due(batch):
            return [rows.slice_rows(together, *span) for span in itertools.pairwise(edges)]
        apart = [self._run_once(request) for request in batch]
        if not is_divisible or not all(
            isinstance(alone, RequestError) or rows.agrees(self._interface, together, start, alone)
            for start, alone in zip(edges, apart, strict=False)
        ):
            logger.warning("Batching is now off: a batch gave other results than its requests did")
            self._sizes = range(0)
        return apart

    def _is_check_due(self, batch: list[Tensors]) -> bool:
        is_uniform = all(rows.are_equal(batch[0], request) for request in batch[1:])
        number = next(self._uniform_batches if is_uniform else self._varied_batches)
        return number < _FIRST_CHECKED or number % _CHECK_PERIOD == 0

    def _run_once(self, inputs: Tensors) -> Outcome:
        try:
            return self._model.run(inputs, timeout=self._timeout)
        except ModelTimeoutError as error:
            return RequestError(str(error), HTTPStatus.GATEWAY_TIMEOUT)
        except ModelError as error:
            if error.status in (abi.INVALID_TENSOR, abi.INDEX_OUT_OF_RANGE):
                return RequestError(str(error))
            if error.status == abi.CUDA_FAILED:
                self.fatal_error = error
            return RequestError(str(error), HTTPStatus.INTERNAL_SERVER_ERROR)
        except (TypeError, ValueError) as error:
            return RequestError(str(error))
        except MemoryError as error:
            return RequestError(f"out of memory: {error}", HTTPStatus.INTERNAL_SERVER_ERROR)


def _row_count(request: Tensors) -> int:
    return next((len(array) for array in request.values() if array.ndim), 0)


def _kind_of(request: Tensors) -> Hashable:
    """Requests of one kind can be joined with no padding, but for at most doubling a string's."""
    return frozenset(
        (name, array.shape[1:], max(longest_string(array), _SHORT_STRING).bit_length())
        for name, array in request.items()
    )
