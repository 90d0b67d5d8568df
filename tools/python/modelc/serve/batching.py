"""Runs the requests that Ray has collected, together where that changes no answer."""

import itertools
import logging
from collections.abc import Hashable, Iterator
from http import HTTPStatus
from typing import Protocol

from modelc.abi import ModelError, ModelTimeoutError
from modelc.serve.errors import RequestError
from modelc.serve.protocol import longest_string
from modelc.workers import rows
from modelc.workers.interface import Interface, Tensors

Outcome = Tensors | RequestError

# A checked batch runs a second time, request by request. The first ones find a model that mixes
# its rows before any client has a wrong answer, and the later ones cost under 2% of the batches.
_FIRST_CHECKED = 16
_CHECK_PERIOD = 64
# Strings up to this length share a batch freely, though all are padded to the longest.
_SHORT_STRING = 255
# The values of ModelcStatus that blame the inputs: an invalid tensor, an index out of range.
_BAD_INPUT = (2, 3)
_CUDA_FAILED = 7

logger = logging.getLogger("ray.serve")


class Runnable(Protocol):
    def run(self, inputs: Tensors, *, timeout: float | None = None) -> Tensors: ...


class Batcher:
    """For one thread at a time."""

    def __init__(
        self, model: Runnable, interface: Interface, most_rows: int, timeout: float | None = None
    ) -> None:
        self._model, self._interface, self._timeout = model, interface, timeout
        # The numbers of rows that a batch, and each request in it, may have.
        self._sizes = range(0)
        if most_rows > 1:
            allowed = rows.batch_sizes(interface)
            self._sizes = range(max(allowed.start, 1), min(allowed.stop, most_rows + 1))
        self._batch_numbers = itertools.count()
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
        if is_divisible and not self._is_check_due():
            return [rows.slice_rows(together, *span) for span in itertools.pairwise(edges)]
        apart = [self._run_once(request) for request in batch]
        if not is_divisible or not all(
            isinstance(alone, RequestError) or rows.agrees(self._interface, together, start, alone)
            for start, alone in zip(edges, apart, strict=False)
        ):
            logger.warning("Batching is now off: a batch gave other results than its requests did")
            self._sizes = range(0)
        return apart

    def _is_check_due(self) -> bool:
        number = next(self._batch_numbers)
        return number < _FIRST_CHECKED or number % _CHECK_PERIOD == 0

    def _run_once(self, inputs: Tensors) -> Outcome:
        try:
            return self._model.run(inputs, timeout=self._timeout)
        except ModelTimeoutError as error:
            return RequestError(str(error), HTTPStatus.GATEWAY_TIMEOUT)
        except ModelError as error:
            if error.status in _BAD_INPUT:
                return RequestError(str(error))
            if error.status == _CUDA_FAILED:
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
